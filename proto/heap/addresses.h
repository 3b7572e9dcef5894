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
	ADDRESS_RECENT_PAGES = 1024,
};

/* Addresses that are eight bytes apart, starting with `key`. */
struct address_page {
	uint64_t key, used;
	uint32_t values[ADDRESS_PAGE_WORDS];
};

struct addresses {
	GHashTable *pages;
	unsigned alignments; /* a bit for each remainder by 8 that has occurred */
	struct address_page *recent[ADDRESS_RECENT_PAGES];
};

void addresses_init(struct addresses *map);
void addresses_free(struct addresses *map);
void addresses_clear(struct addresses *map);

static inline uint64_t address_key(uint64_t address)
{
	return address & ~(uint64_t)(ADDRESS_PAGE_BYTES - 8);
}

static inline struct address_page **addresses_recent(struct addresses *map, uint64_t key)
{
	return &map->recent[(key / ADDRESS_PAGE_BYTES ^ key >> 19) % ADDRESS_RECENT_PAGES];
}

struct address_page *addresses_look_up_page(struct addresses *map, uint64_t key);

static inline struct address_page *addresses_page(struct addresses *map, uint64_t address)
{
	uint64_t key = address_key(address);
	struct address_page *page = *addresses_recent(map, key);

	return G_LIKELY(page && page->key == key) ? page : addresses_look_up_page(map, key);
}

/* These three return the number that the address had, or 0. */
static inline uint32_t addresses_get(struct addresses *map, uint64_t address)
{
	const struct address_page *page = addresses_page(map, address);

	return page ? page->values[address / 8 % ADDRESS_PAGE_WORDS] : 0;
}

uint32_t addresses_put(struct addresses *map, uint64_t address, uint32_t value);
uint32_t addresses_take(struct addresses *map, uint64_t address);

/* Moves the numbers of all addresses from `start` to before `end` into `ret`, an array of them.
 * Returns how many pages it looked for. */
uint64_t addresses_take_range(struct addresses *map, uint64_t start, uint64_t end, GArray *ret);
