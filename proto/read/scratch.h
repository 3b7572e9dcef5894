/* A nameless temporary file, made on first use, for what does not fit in memory. */
#pragma once

#include "proto/read/remarks.h"

struct scratch {
	int fd; /* -1 at first */
	uint64_t size;
	struct read_result *remarks; /* gets its errors */
};

int scratch_append(struct scratch *scratch, const void *bytes, size_t size);
int scratch_read(struct scratch *scratch, uint64_t offset, void *bytes, size_t size);
void scratch_close(struct scratch *scratch);
