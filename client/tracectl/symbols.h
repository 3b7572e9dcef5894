/* Names addresses in programs and libraries, from their symbol tables or installed debug files. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct symbols;

struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);

/*
 * The demangled name of the function at `address`, which counts as in the file, to g_free().
 * nullptr if it has none, or if the file is gone or has another build id by now. That id may be
 * empty, or a file_stamp.
 */
char *symbols_name(struct symbols *symbols, const char *path, GBytes *build_id, uint64_t address);
/* Visits each function's start, in order, with its name demangled but without its parameters. */
void symbols_each(struct symbols *symbols, const char *path, GBytes *build_id,
		  void (*visit)(uint64_t address, const char *name, void *data), void *data);
