/* The live blocks of a program, by address. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct malloc_block {
	uint64_t address; /* 0 if unused */
	uint64_t size;
	uint32_t place, span;
	uint32_t next; /* in its bucket, or among the unused */
};

/* A hash table with chains of indices, which 0 ends. */
struct malloc_blocks {
	struct malloc_block *all;
	uint32_t *buckets;
	size_t room, count; /* of `all`; there are twice as many buckets as there is room */
	uint32_t unused;
};

void malloc_blocks_init(struct malloc_blocks *blocks);
void malloc_blocks_destroy(struct malloc_blocks *blocks);
void malloc_blocks_grow(struct malloc_blocks *blocks);

/* Neighbours in the heap get neighbouring buckets, which spares the cache. */
static inline uint32_t *malloc_blocks_bucket(const struct malloc_blocks *blocks, uint64_t address)
{
	uint64_t start = (address >> 14) * 0x9e3779b97f4a7c15 >> 28;

	return &blocks->buckets[(start + (address >> 5 & 511)) & (2 * blocks->room - 1)];
}

/* The link that holds the block's index, or else 0. Good until the table changes. */
static inline uint32_t *malloc_blocks_find(const struct malloc_blocks *blocks, uint64_t address)
{
	uint32_t *link = malloc_blocks_bucket(blocks, address);

	while (*link && blocks->all[*link].address != address)
		link = &blocks->all[*link].next;
	return link;
}

/* For an address that is not there. The caller fills in the rest. */
static inline struct malloc_block *malloc_blocks_add(struct malloc_blocks *blocks, uint64_t address)
{
	uint32_t index = blocks->unused, *bucket;

	if (index) {
		blocks->unused = blocks->all[index].next;
	} else {
		if (G_UNLIKELY(blocks->count == blocks->room))
			malloc_blocks_grow(blocks);
		index = (uint32_t)blocks->count++;
	}

	bucket = malloc_blocks_bucket(blocks, address);
	blocks->all[index].address = address;
	blocks->all[index].next = *bucket;
	*bucket = index;
	return &blocks->all[index];
}

static inline void malloc_blocks_remove(struct malloc_blocks *blocks, uint32_t *link)
{
	uint32_t index = *link;
	struct malloc_block *block = &blocks->all[index];

	*link = block->next;
	block->address = 0;
	block->next = blocks->unused;
	blocks->unused = index;
}
