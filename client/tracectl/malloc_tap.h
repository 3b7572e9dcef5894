/*
 * For `record --heap`: a thread between the daemon and the file, which adds what takes the user's
 * rights to find out. It works while the command runs, so little is left to do at the end.
 */
#pragma once

#include "client/tracectl/output.h"

struct malloc_tap;

/* Signals must be caught already. The daemon is to write to `*ret_inlet`, which needs closing. */
struct malloc_tap *malloc_tap_start(const struct arguments *arguments, const struct output *file,
				    struct output *ret_inlet);
/*
 * Once the daemon has written all, completes the file, says what it holds or what went wrong, and
 * frees the tap. `ret_size` is nullptr to give up without a word.
 */
int malloc_tap_finish(struct malloc_tap *tap, uint64_t *ret_size);
