/* The live blocks of a program, by address: a hash table that leaves no trace of removed ones. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct malloc_block {
	uint64_t address; /* 0 in an unused slot */
	uint64_t size;
	uint32_t place, span;
};

struct malloc_blocks {
	struct malloc_block *slots;
	size_t mask, used;
};

void malloc_blocks_init(struct malloc_blocks *blocks);
void malloc_blocks_destroy(struct malloc_blocks *blocks);
void malloc_blocks_grow(struct malloc_blocks *blocks);

/* Neighbours within 256 bytes stay neighbours, which spares the cache. */
static inline size_t malloc_blocks_home(const struct malloc_blocks *blocks, uint64_t address)
{
	return (((address >> 8) * 0x9e3779b97f4a7c15 >> 24) + (address >> 5 & 7)) & blocks->mask;
}

/* The block's slot, or the unused one where it would go. */
static inline struct malloc_block *malloc_blocks_find(const struct malloc_blocks *blocks,
						      uint64_t address)
{
	size_t i = malloc_blocks_home(blocks, address);

	while (blocks->slots[i].address != address && blocks->slots[i].address)
		i = (i + 1) & blocks->mask;
	return &blocks->slots[i];
}

/* These two move other blocks. */
static inline void malloc_blocks_fill(struct malloc_blocks *blocks, struct malloc_block *unused,
				      struct malloc_block block)
{
	*unused = block;
	if (G_UNLIKELY(++blocks->used > blocks->mask / 2))
		malloc_blocks_grow(blocks);
}

static inline void malloc_blocks_remove(struct malloc_blocks *blocks, struct malloc_block *block)
{
	size_t mask = blocks->mask, hole = (size_t)(block - blocks->slots);

	for (size_t i = (hole + 1) & mask; blocks->slots[i].address; i = (i + 1) & mask)
		if (((i - malloc_blocks_home(blocks, blocks->slots[i].address)) & mask) >=
		    ((i - hole) & mask)) {
			blocks->slots[hole] = blocks->slots[i];
			hole = i;
		}
	blocks->slots[hole].address = 0;
	blocks->used--;
}
