/* Copies a recording of malloc into a file, adding function names, heap size and flame graphs. */
#pragma once

#include "proto/heap/malloc.h"
#include "proto/output/format.h"

struct malloc_annotator {
	struct sink sink;
	struct malloc_profile *profile;
};

/* As `name` in struct malloc_observer. */
typedef char *malloc_namer(void *context, const struct malloc_module *module, uint64_t address);

/* Borrows `file`. Without a namer, the sink copies nothing and only adds the flame graphs. */
struct malloc_annotator *malloc_annotator_new(struct format *file, malloc_namer *namer,
					      void *context);
/* Adds what is still due, so it comes before format_finish(). */
void malloc_annotator_free(struct malloc_annotator *public);
