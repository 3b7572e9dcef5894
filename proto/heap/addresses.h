/*
 * A map from addresses to numbers other than 0. Neighbours share a page, which keeps a heap's
 * usual order of access in the cache and makes a range quick to empty.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
	ADDRESS_PAGE_WORDS = 64,
	ADDRESS_PAGE_BYTES = ADDRESS_PAGE_WORDS * 8,
};

/* Addresses that are eight bytes apart, starting with `key`. */
struct address_page {
	uint64_t key, used;
	struct address_page *next; /* in its bucket */
	uint32_t values[ADDRESS_PAGE_WORDS];
};

/* GLib's table takes three cache misses to find a page, one after the other. */
struct addresses {
	struct address_page **buckets;
	/* Random, so that a program cannot choose addresses that collide in the daemon. */
	uint64_t multiplier;
	size_t n_pages;
	unsigned bits;       /* of a bucket's index */
	unsigned alignments; /* a bit for each remainder by 8 that has occurred */
};

void addresses_init(struct addresses *map);
void addresses_free(struct addresses *map);
void addresses_clear(struct addresses *map);

static inline uint64_t address_key(uint64_t address)
{
	return address & ~(uint64_t)(ADDRESS_PAGE_BYTES - 8);
}

static inline struct address_page **addresses_bucket(const struct addresses *map, uint64_t key)
{
	uint64_t hash = key * map->multiplier;

	return &map->buckets[(hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> (64 - map->bits)];
}

/* The link that holds the address's page, or else nullptr. */
static inline struct address_page **addresses_link(const struct addresses *map, uint64_t address)
{
	uint64_t key = address_key(address);
	struct address_page **link = addresses_bucket(map, key);

	while (*link && G_UNLIKELY((*link)->key != key))
		link = &(*link)->next;
	return link;
}

static inline unsigned address_word(uint64_t address)
{
	return address / 8 % ADDRESS_PAGE_WORDS;
}

/* gcc drops a call of a function that only prefetches. */
G_ALWAYS_INLINE static inline void addresses_prefetch(const struct addresses *map, uint64_t address)
{
	const struct address_page *page = *addresses_bucket(map, address_key(address));

	if (page) {
		__builtin_prefetch(page);
		__builtin_prefetch(&page->values[address_word(address)]);
	}
}

/* These three return the number that the address had, or 0. */
static inline uint32_t addresses_get(const struct addresses *map, uint64_t address)
{
	const struct address_page *page = *addresses_link(map, address);

	return page ? page->values[address_word(address)] : 0;
}

uint32_t addresses_put(struct addresses *map, uint64_t address, uint32_t value);
uint32_t addresses_take(struct addresses *map, uint64_t address);

/* Moves the numbers of all addresses from `start` to before `end` into `ret`, an array of them.
 * Returns how many pages it looked for. */
uint64_t addresses_take_range(struct addresses *map, uint64_t start, uint64_t end, GArray *ret);
