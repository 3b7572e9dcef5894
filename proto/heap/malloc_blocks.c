#include "proto/heap/malloc_blocks.h"

enum {
	FIRST_ROOM = 256
};

void malloc_blocks_init(struct malloc_blocks *blocks)
{
	*blocks = (struct malloc_blocks){ .all = g_new0(struct malloc_block, FIRST_ROOM),
					  .buckets = g_new0(uint32_t, 2 * FIRST_ROOM),
					  .room = FIRST_ROOM,
					  .count = 1 };
}

void malloc_blocks_destroy(struct malloc_blocks *blocks)
{
	g_free(blocks->all);
	g_free(blocks->buckets);
}

/* Only when none is unused. */
void malloc_blocks_grow(struct malloc_blocks *blocks)
{
	blocks->room *= 2;
	blocks->all = g_renew(struct malloc_block, blocks->all, blocks->room);
	g_free(blocks->buckets);
	blocks->buckets = g_new0(uint32_t, 2 * blocks->room);

	for (uint32_t i = 1; i < blocks->count; i++) {
		uint32_t *bucket = malloc_blocks_bucket(blocks, blocks->all[i].address);

		blocks->all[i].next = *bucket;
		*bucket = i;
	}
}
