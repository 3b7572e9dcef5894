#include "proto/heap/malloc_blocks.h"

enum {
	FIRST_SLOTS = 1024
};

void malloc_blocks_init(struct malloc_blocks *blocks)
{
	*blocks = (struct malloc_blocks){ g_new0(struct malloc_block, FIRST_SLOTS), FIRST_SLOTS - 1,
					  0 };
}

void malloc_blocks_destroy(struct malloc_blocks *blocks)
{
	g_free(blocks->slots);
}

void malloc_blocks_grow(struct malloc_blocks *blocks)
{
	g_autofree struct malloc_block *old = blocks->slots;
	size_t count = blocks->mask + 1;

	blocks->slots = g_new0(struct malloc_block, 2 * count);
	blocks->mask = 2 * count - 1;
	for (size_t i = 0; i < count; i++)
		if (old[i].address)
			*malloc_blocks_find(blocks, old[i].address) = old[i];
}
