/* Reads the files that a command names, with its filters, and says what went wrong. */
#pragma once

#include "client/tracectl/arguments.h"
#include "proto/read/read.h"

/* The command line's FILTERS. Borrows from `arguments`. */
struct read_options input_options(const struct arguments *arguments);
/* The same, and reading sets `at_ns` anew if --at needs the trace's own wall clock. */
struct read_options input_options_placing_at(struct arguments *arguments);

/*
 * `paths` ends with nullptr, and "-" is standard input. Shows progress on a terminal, and prints
 * warnings and any error. `*ret` needs clearing whatever the result.
 */
int input_read(char *const *paths, const struct read_options *options, struct sink *sink,
	       struct read_result *ret);
/* Raises the limit on descriptors as far as it goes. */
void allow_many_files(void);
