#include "proto/heap/addresses.h"

/* Random, so that a program cannot choose addresses that collide in the daemon. */
static uint64_t multiplier;

static unsigned hash_key(const void *key)
{
	return (unsigned)(*(const uint64_t *)key * multiplier >> 32);
}

void addresses_init(struct addresses *map)
{
	if (!multiplier)
		multiplier = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
	*map = (struct addresses){
		.pages = g_hash_table_new_full(hash_key, g_int64_equal, g_free, NULL),
	};
}

void addresses_free(struct addresses *map)
{
	g_hash_table_unref(map->pages);
}

void addresses_clear(struct addresses *map)
{
	addresses_free(map);
	addresses_init(map);
}

struct address_page *addresses_look_up_page(struct addresses *map, uint64_t key)
{
	struct address_page *page = g_hash_table_lookup(map->pages, &key);

	if (page)
		*addresses_recent(map, key) = page;
	return page;
}

uint32_t addresses_put(struct addresses *map, uint64_t address, uint32_t value)
{
	struct address_page *page = addresses_page(map, address);
	unsigned word = address / 8 % ADDRESS_PAGE_WORDS;
	uint32_t old;

	if (!page) {
		page = g_new0(struct address_page, 1);
		page->key = address_key(address);
		map->alignments |= 1u << address % 8;
		*addresses_recent(map, page->key) = page;
		g_hash_table_add(map->pages, page);
	}

	old = page->values[word];
	page->values[word] = value;
	page->used |= UINT64_C(1) << word;
	return old;
}

static uint32_t take_word(struct address_page *page, unsigned word)
{
	uint32_t old = page->values[word];

	page->values[word] = 0;
	page->used &= ~(UINT64_C(1) << word);
	return old;
}

static void drop_if_empty(struct addresses *map, const struct address_page *page)
{
	if (page->used)
		return;
	*addresses_recent(map, page->key) = NULL;
	g_hash_table_remove(map->pages, page);
}

uint32_t addresses_take(struct addresses *map, uint64_t address)
{
	struct address_page *page = addresses_page(map, address);
	uint32_t old;

	if (!page)
		return 0;
	old = take_word(page, address / 8 % ADDRESS_PAGE_WORDS);
	drop_if_empty(map, page);
	return old;
}

static void take_from_page(struct addresses *map, struct address_page *page, uint64_t start,
			   uint64_t end, GArray *ret)
{
	uint32_t taken[ADDRESS_PAGE_WORDS];
	unsigned count = 0;

	for (uint64_t left = page->used; left; left &= left - 1) {
		unsigned word = (unsigned)__builtin_ctzll(left);

		if (page->key + word * UINT64_C(8) - start < end - start)
			taken[count++] = take_word(page, word);
	}
	g_array_append_vals(ret, taken, count);
	drop_if_empty(map, page);
}

uint64_t addresses_take_range(struct addresses *map, uint64_t start, uint64_t end, GArray *ret)
{
	uint64_t first = start / ADDRESS_PAGE_BYTES, last = (end - 1) / ADDRESS_PAGE_BYTES;

	g_array_set_size(ret, 0);
	if (start >= end)
		return 0;

	if (last - first > g_hash_table_size(map->pages)) {
		unsigned count;
		g_autofree void **pages = g_hash_table_get_keys_as_array(map->pages, &count);

		for (void **page = pages; *page; page++)
			take_from_page(map, *page, start, end, ret);
		return count;
	}

	for (unsigned left = map->alignments; left; left &= left - 1) {
		for (uint64_t i = first; i <= last; i++) {
			struct address_page *page = addresses_page(
				map, i * ADDRESS_PAGE_BYTES + (unsigned)__builtin_ctz(left));

			if (page)
				take_from_page(map, page, start, end, ret);
		}
	}
	return (last - first + 1) * (unsigned)__builtin_popcount(map->alignments);
}
