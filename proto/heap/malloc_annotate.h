/* Copies the daemon's recording of malloc, adding function names, heap size and flame graphs. */
#pragma once

#include "proto/heap/malloc.h"
#include "proto/read/read.h"

struct malloc_annotator {
	struct read_stream *stream; /* for the caller to feed and to finish */
	struct malloc_profile *profile;
};

/* The function that a return address is in, to g_free(), or nullptr if it has no name. */
typedef char *malloc_namer(void *context, const struct malloc_module *module, uint64_t address);

/* Borrows `copy`, and appends whole packets to its output. */
struct malloc_annotator *malloc_annotator_new(struct encoder *copy, malloc_namer *namer,
					      void *context);
void malloc_annotator_free(struct malloc_annotator *public);
