#include "client/tracectl/report_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "proto/text/digits.h"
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

struct phrase phrase_time(double ns)
{
	static const struct unit {
		const char *name;
		double next; /* how many of it make the next */
	} units[] = { { "ns", 1000 }, { "us", 1000 }, { "ms", 1000 }, { "s", 60 },
		      { "m", 60 },    { "h", 24 },    { "d", 0 } };
	const struct unit *unit = units;
	double value = ns;

	for (; value >= 999.5 && unit->next > 0; unit++)
		value /= unit->next;
	return phrase_new("%.*f%s",
			  unit == units || value >= 99.95 ? 0
			  : value >= 9.995                ? 1
							  : 2,
			  value, unit->name);
}

struct phrase phrase_share(uint64_t part, uint64_t whole)
{
	return phrase_new("%.1f%%", whole > 0 ? 100 * (double)part / (double)whole : 0);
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
	char digits[DIGITS_MAX + 4];

	return (int)(put_uint(digits, number) - digits);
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
	g_autoptr(GString) scratch = g_string_new(NULL);

	return append_part(scratch, text, text + strlen(text));
}

int append_fitted(GString *out, const char *text, int width)
{
	const char *end = text + strlen(text), *head_end = text, *tail = end;
	int room = width - GAP_WIDTH, taken = 0;

	if (width_of(out, text, end) <= width)
		return append_part(out, text, end);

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

static void append_member(GString *title, const char *name, const char *unnamed, int32_t id,
			  bool with_id)
{
	g_string_append(title, *name ? name : unnamed);
	if (with_id)
		g_string_append_printf(title, "[%d]", id);
	g_string_append_c(title, ' ');
}

char *group_title(const struct group *group, unsigned grouping, bool ids)
{
	GString *title = g_string_new(NULL);

	if (grouping & GROUP_BY_PROCESS)
		append_member(title, group->thread->process->name, "process", group->pid, ids);
	if (grouping & GROUP_BY_THREAD && group->tid == 0)
		g_string_append(title, "(no thread) ");
	else if (grouping & GROUP_BY_THREAD)
		append_member(title, group->thread->name, "thread", group->tid, ids);
	if (grouping & GROUP_BY_CONTEXT && group->context == 0)
		g_string_append(title, "(no context)");
	else if (grouping & GROUP_BY_CONTEXT)
		g_string_append_printf(title, "context %" PRIu64, group->context);
	return g_strchomp(g_string_free(title, false));
}

void print_line(GString *line)
{
	g_string_append_c(line, '\n');
	fwrite(line->str, 1, line->len, stdout);
	g_string_truncate(line, 0);
}
