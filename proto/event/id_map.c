#include "proto/event/id_map.h"

enum {
	BITS_AT_FIRST = 3, /* the least that id_map_bucket() can do with */
	BITS_WORTH_SHRINKING = 10,
};

static size_t n_buckets(const struct id_map *map)
{
	return (size_t)1 << (64 - map->shift);
}

/* Mostly empty buckets, since it is the second node in one that a processor fails to predict. */
static void allocate(struct id_map *map)
{
	unsigned bits = MAX(g_bit_storage(4 * map->size), BITS_AT_FIRST);

	map->shift = 64 - bits;
	map->buckets = g_new0(struct id_node *, n_buckets(map));
	map->most = n_buckets(map) / 4;
	map->fewest = bits >= BITS_WORTH_SHRINKING ? n_buckets(map) / 64 : 0;
}

void id_map_init(struct id_map *map)
{
	map->size = 0;
	allocate(map);
}

void id_map_free(struct id_map *map)
{
	g_free((void *)map->buckets);
}

void id_map_resize(struct id_map *map)
{
	struct id_map old = *map;

	allocate(map);
	for (size_t i = 0; i < n_buckets(&old); i++) {
		for (struct id_node *node = old.buckets[i], *next; node; node = next) {
			struct id_node **bucket = id_map_bucket(map, node->id, node->scope);

			next = node->next;
			node->next = *bucket;
			*bucket = node;
		}
	}
	id_map_free(&old);
}

void id_map_take_if(struct id_map *map, bool (*take)(struct id_node *, void *context),
		    void *context)
{
	for (size_t i = 0; i < n_buckets(map); i++) {
		for (struct id_node **link = &map->buckets[i], *node; (node = *link);) {
			struct id_node *next = node->next;

			if (take(node, context)) {
				*link = next;
				map->size--;
			} else {
				link = &node->next;
			}
		}
	}
	if (map->size < map->fewest)
		id_map_resize(map);
}
