/* Prints the censuses of collected heaps. */
#pragma once

#include "client/tracectl/arguments.h"
#include "proto/heap/collected.h"

/* heap_tables.c: for people. */
void heap_print_tables(const struct arguments *arguments, const struct collected *collected);
/* As in "heap main of server[812]". To g_free(). */
char *heap_title(const struct census *census);

/* heap_records.c: one of the tables as CSV or JSON. */
void heap_print_records(const struct arguments *arguments, const struct collected *collected);

static inline const char *heap_name(const struct census *census)
{
	return census->name ? census->name : "(unannounced)";
}
