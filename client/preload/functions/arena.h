/* Memory without malloc(), which a call may have interrupted, or which may be the program's own. */
#pragma once

#include <stddef.h>

/* Empty when zeroed. */
struct arena {
	struct arena_piece *piece;
};

/* Zeroed and never freed, or nullptr. Calls must not overlap, but a fork may come at any moment. */
void *arena_allocate(struct arena *arena, size_t size);
