#include "proto/heap/addresses.h"

enum {
	FIRST_BITS = 6
};

static size_t bucket_count(const struct addresses *map)
{
	return (size_t)1 << map->bits;
}

void addresses_init(struct addresses *map)
{
	*map = (struct addresses){
		.buckets = g_new0(struct address_page *, 1 << FIRST_BITS),
		.multiplier = (uint64_t)g_random_int() << 32 | g_random_int() | 1,
		.bits = FIRST_BITS,
	};
}

void addresses_free(struct addresses *map)
{
	for (size_t i = 0; i < bucket_count(map); i++)
		for (struct address_page *page = map->buckets[i], *next; page; page = next) {
			next = page->next;
			g_free(page);
		}
	g_free((void *)map->buckets);
}

void addresses_clear(struct addresses *map)
{
	addresses_free(map);
	addresses_init(map);
}

static void insert(struct addresses *map, struct address_page *page)
{
	struct address_page **bucket = addresses_bucket(map, page->key);

	page->next = *bucket;
	*bucket = page;
}

static void grow(struct addresses *map)
{
	struct address_page **old = map->buckets;
	size_t count = bucket_count(map);

	map->bits++;
	map->buckets = g_new0(struct address_page *, bucket_count(map));
	for (size_t i = 0; i < count; i++)
		for (struct address_page *page = old[i], *next; page; page = next) {
			next = page->next;
			insert(map, page);
		}
	g_free((void *)old);
}

uint32_t addresses_put(struct addresses *map, uint64_t address, uint32_t value)
{
	struct address_page *page = *addresses_link(map, address);
	unsigned word = address_word(address);
	uint32_t old;

	if (!page) {
		if (++map->n_pages > bucket_count(map) / 4)
			grow(map);
		page = g_new0(struct address_page, 1);
		page->key = address_key(address);
		map->alignments |= 1u << address % 8;
		insert(map, page);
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

/* Returns whether it went. */
static bool drop_if_empty(struct addresses *map, struct address_page **link)
{
	struct address_page *page = *link;

	if (page->used)
		return false;
	*link = page->next;
	map->n_pages--;
	g_free(page);
	return true;
}

uint32_t addresses_take(struct addresses *map, uint64_t address)
{
	struct address_page **link = addresses_link(map, address);
	uint32_t old;

	if (!*link)
		return 0;
	old = take_word(*link, address_word(address));
	drop_if_empty(map, link);
	return old;
}

/* Returns whether the page went. */
static bool take_from_page(struct addresses *map, struct address_page **link, uint64_t start,
			   uint64_t end, GArray *ret)
{
	struct address_page *page = *link;
	uint32_t taken[ADDRESS_PAGE_WORDS];
	unsigned count = 0;

	for (uint64_t left = page->used; left; left &= left - 1) {
		unsigned word = (unsigned)__builtin_ctzll(left);

		if (page->key + word * UINT64_C(8) - start < end - start)
			taken[count++] = take_word(page, word);
	}
	g_array_append_vals(ret, taken, count);
	return drop_if_empty(map, link);
}

uint64_t addresses_take_range(struct addresses *map, uint64_t start, uint64_t end, GArray *ret)
{
	uint64_t first = start / ADDRESS_PAGE_BYTES, last = (end - 1) / ADDRESS_PAGE_BYTES;

	g_array_set_size(ret, 0);
	if (start >= end)
		return 0;

	if (last - first > bucket_count(map)) {
		for (size_t i = 0; i < bucket_count(map); i++)
			for (struct address_page **link = &map->buckets[i]; *link;)
				if (!take_from_page(map, link, start, end, ret))
					link = &(*link)->next;
		return bucket_count(map);
	}

	for (unsigned left = map->alignments; left; left &= left - 1) {
		for (uint64_t i = first; i <= last; i++) {
			struct address_page **link = addresses_link(
				map, i * ADDRESS_PAGE_BYTES + (unsigned)__builtin_ctz(left));

			if (*link)
				take_from_page(map, link, start, end, ret);
		}
	}
	return (last - first + 1) * (unsigned)__builtin_popcount(map->alignments);
}
