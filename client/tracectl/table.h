/* Text in aligned columns, whoever wrote it. */
#pragma once

#include <glib.h>

struct table;

/* `alignments` has an 'l' or an 'r' for each column. `headings` are separated by tabs. */
struct table *table_new(const char *alignments, const char *headings);
/* Fills the next cell, row by row. */
void table_add_text(struct table *table, const char *text);
void table_add(struct table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Appends the table to `out`, and frees it. */
void table_finish(struct table *table, GString *out);
