#include "client/tracectl/table.h"

#include <string.h>

#include "proto/text/terminal.h"

/* One endless name must not push every other row off the screen. */
enum {
	ALIGNED_WIDTH_MAX = 48
};

struct cell {
	GString *text;
	size_t width;
};

struct table {
	const char *alignments;
	size_t columns;
	size_t *widths;
	GArray *cells;
};

struct table *table_new(const char *alignments, const char *headings)
{
	g_auto(GStrv) names = g_strsplit(headings, "\t", -1);
	struct table *table = g_new(struct table, 1);

	table->alignments = alignments;
	table->columns = strlen(alignments);
	table->widths = g_new0(size_t, table->columns);
	table->cells = g_array_new(FALSE, FALSE, sizeof(struct cell));
	for (char **name = names; *name; name++)
		table_add(table, "%s", *name);
	return table;
}

void table_add(struct table *table, const char *format, ...)
{
	size_t *widest = &table->widths[table->cells->len % table->columns];
	struct cell cell = { g_string_new(NULL), 0 };
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	cell.width = terminal_append(cell.text, (struct text){ text, strlen(text) });
	if (cell.width <= ALIGNED_WIDTH_MAX)
		*widest = MAX(*widest, cell.width);
	g_array_append_val(table->cells, cell);
}

void table_finish(struct table *table, GString *out)
{
	for (unsigned i = 0; i < table->cells->len; i++) {
		struct cell *cell = &g_array_index(table->cells, struct cell, i);
		size_t column = i % table->columns;
		int padding = (int)(MAX(table->widths[column], cell->width) - cell->width);
		int before = table->alignments[column] == 'r' ? padding : 0;

		g_string_append_printf(out, "%*s%s%*s  ", before, "", cell->text->str,
				       padding - before, "");
		g_string_free(cell->text, TRUE);
		if (column + 1 < table->columns)
			continue;

		while (out->len > 0 && out->str[out->len - 1] == ' ')
			g_string_truncate(out, out->len - 1);
		g_string_append_c(out, '\n');
	}
	g_array_unref(table->cells);
	g_free(table->widths);
	g_free(table);
}
