#include "client/tracectl/table.h"

#include "proto/text/append.h"
#include "proto/text/terminal.h"

/* One endless name must not push every other row off the screen. */
enum {
	ALIGNED_WIDTH_MAX = 48
};

struct cell {
	size_t size, width;
};

struct table {
	const char *alignments;
	size_t columns;
	size_t *widths;
	GArray *cells;
	GString *text; /* of one cell after the other */
};

struct table *table_new(const char *alignments, const char *headings)
{
	g_auto(GStrv) names = g_strsplit(headings, "\t", -1);
	struct table *table = g_new(struct table, 1);

	table->alignments = alignments;
	table->columns = strlen(alignments);
	table->widths = g_new0(size_t, table->columns);
	table->cells = g_array_new(FALSE, FALSE, sizeof(struct cell));
	table->text = g_string_new(nullptr);
	for (char **name = names; *name; name++)
		table_add_text(table, *name);
	return table;
}

void table_add_text(struct table *table, const char *text)
{
	size_t *widest = &table->widths[table->cells->len % table->columns];
	size_t start = table->text->len;
	size_t width = terminal_append(table->text, (struct text){ text, strlen(text) });
	struct cell cell = { table->text->len - start, width };

	if (width <= ALIGNED_WIDTH_MAX)
		*widest = MAX(*widest, width);
	g_array_append_val(table->cells, cell);
}

void table_add(struct table *table, const char *format, ...)
{
	g_autofree char *text = nullptr;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	table_add_text(table, text);
}

void table_finish(struct table *table, GString *out)
{
	const char *text = table->text->str;

	for (unsigned i = 0; i < table->cells->len; i++) {
		const struct cell *cell = &g_array_index(table->cells, struct cell, i);
		size_t column = i % table->columns;
		size_t padding = MAX(table->widths[column], cell->width) - cell->width;
		size_t before = table->alignments[column] == 'r' ? padding : 0;

		append_spaces(out, before);
		append_bytes(out, text, cell->size);
		append_spaces(out, padding - before + 2);
		text += cell->size;
		if (column + 1 < table->columns)
			continue;

		while (out->len > 0 && out->str[out->len - 1] == ' ')
			out->len--;
		APPEND_LITERAL(out, "\n");
	}
	g_string_free(table->text, TRUE);
	g_array_unref(table->cells);
	g_free(table->widths);
	g_free(table);
}
