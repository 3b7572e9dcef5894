#include "client/tracectl/report_path.h"

#include "client/tracectl/report_group.h"
#include "client/tracectl/report_text.h"
#include "proto/text/append.h"

void call_path_init(struct call_path *path)
{
	*path = (struct call_path){ g_string_new(nullptr), g_string_new(nullptr),
				    g_array_new(false, true, sizeof(size_t)) };
}

void call_path_free(struct call_path *path)
{
	g_string_free(path->text, true);
	g_string_free(path->frame, true);
	g_array_unref(path->ends);
}

/* The format has no quoting, so whatever its readers would take for syntax is changed. */
static void append_frame(GString *out, GString *frame)
{
	char *space;

	g_string_replace(frame, ";", "\\x3b", 0);
	/* A second number at the end of a line makes it a differential one. */
	space = strrchr(frame->str, ' ');
	if (space && space[1 + strspn(space + 1, "0123456789.")] == '\0')
		*space = '_';

	if (out->len > 0)
		APPEND_LITERAL(out, ";");
	if (frame->len == 0 || frame->str[0] == '#' || frame->str[0] == ' ')
		APPEND_LITERAL(out, "_");
	append_bytes(out, frame->str, frame->len);
}

void call_path_enter(struct call_path *path, const struct row *row, unsigned grouping)
{
	g_string_truncate(path->frame, 0);
	g_string_truncate(path->text,
			  row->parent ? g_array_index(path->ends, size_t, row->depth - 1) : 0);
	if (row->name) {
		append_span_name(path->frame, row->name, WIDTH_UNLIMITED);
		append_frame(path->text, path->frame);
	} else if (grouping) {
		g_autofree char *title = group_title(row->group, grouping, true);

		append_fitted(path->frame, title, WIDTH_UNLIMITED);
		append_frame(path->text, path->frame);
	}
	g_array_index(g_array_set_size(path->ends, row->depth + 1), size_t, row->depth) =
		path->text->len;
}
