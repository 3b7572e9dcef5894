#include "client/tracectl/report_text.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "proto/text/append.h"
#include "proto/text/terminal.h"

enum {
	GAP_WIDTH = sizeof("..") - 1,
	CATEGORY_WIDTH_MIN = 6,
	NAME_WIDTH_MIN = 20, /* on a narrower terminal, lines wrap */
};

int output_width(void)
{
	struct winsize size;

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
									       : WIDTH_UNLIMITED;
}

struct phrase phrase_percentile(const struct row *row, unsigned percent)
{
	return row_is_timed(row) ? phrase_time((double)row_percentile(row, percent))
				 : (struct phrase){ "-" };
}

struct phrase phrase_total(const struct row *row)
{
	return row_is_timed(row) ? phrase_time((double)row->total_ns) : (struct phrase){ "-" };
}

int digits_in(uint64_t number)
{
	return (int)strlen(phrase_count(number).text);
}

void append_cell(GString *out, const char *text, int width)
{
	size_t size = strlen(text);

	append_spaces(out, MAX((size_t)width, size) - size);
	append_bytes(out, text, size);
	APPEND_LITERAL(out, "  ");
}

static int append_part(GString *out, const char *from, const char *to)
{
	return (int)terminal_append(out, (struct text){ from, (size_t)(to - from) });
}

/* `scratch` is left as it was. */
static int width_of(GString *scratch, const char *from, const char *to)
{
	size_t size = scratch->len;
	int width = append_part(scratch, from, to);

	g_string_truncate(scratch, size);
	return width;
}

int text_width(const char *text)
{
	g_autoptr(GString) scratch = g_string_new(nullptr);

	return append_part(scratch, text, text + strlen(text));
}

int append_fitted(GString *out, const char *text, int width)
{
	const char *end = text + strlen(text), *head_end = text, *tail = end;
	size_t start = out->len;
	int room = width - GAP_WIDTH, taken = append_part(out, text, end);

	if (taken <= width)
		return taken;

	g_string_truncate(out, start);
	taken = 0;
	while (taken + width_of(out, head_end, g_utf8_next_char(head_end)) <= (room + 1) / 2) {
		taken += append_part(out, head_end, g_utf8_next_char(head_end));
		head_end = g_utf8_next_char(head_end);
	}
	for (int left = room - taken; tail > head_end; tail = g_utf8_prev_char(tail)) {
		left -= width_of(out, g_utf8_prev_char(tail), tail);
		if (left < 0)
			break;
	}
	g_string_append(out, "..");
	return taken + GAP_WIDTH + append_part(out, tail, end);
}

int append_span_name(GString *out, const struct span_name *name, int width)
{
	const char *text = name->name.bytes;
	int taken = 0;

	width = MAX(width, NAME_WIDTH_MIN);
	if (name->category.size > 0) {
		int spare = width - 1 - width_of(out, text, text + name->name.size);

		taken = append_fitted(out, name->category.bytes, MAX(spare, CATEGORY_WIDTH_MIN)) +
			1;
		g_string_append_c(out, '/');
	}
	return taken + append_fitted(out, text, width - taken);
}

void print_line(GString *line)
{
	g_string_append_c(line, '\n');
	fwrite(line->str, 1, line->len, stdout);
	g_string_truncate(line, 0);
}
