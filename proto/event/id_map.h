/*
 * A hash table of nodes that live inside what it holds, for ids that come and go with every few
 * events. A GHashTable costs several times as much for that.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "shm/hash.h"

struct id_node {
	uint64_t id;
	const void *scope; /* ids in different scopes have nothing to do with each other */
	struct id_node *next;
};

struct id_map {
	struct id_node **buckets;
	unsigned shift;            /* 64, less the bits of a bucket's number */
	size_t size, fewest, most; /* outside those two, it gets other buckets */
};

void id_map_init(struct id_map *map);
/* The nodes are the caller's. */
void id_map_free(struct id_map *map);
void id_map_resize(struct id_map *map);
/* Visits each node, and removes those for which `take` is true. It may free them. */
void id_map_take_if(struct id_map *map, bool (*take)(struct id_node *, void *context),
		    void *context);

/* Eight ids in a row share a cache line. */
static inline struct id_node **id_map_bucket(const struct id_map *map, uint64_t id,
					     const void *scope)
{
	return &map->buckets[hash_index(id / 8 + (uintptr_t)scope, map->shift) ^ id % 8];
}

static inline struct id_node *id_map_find(const struct id_map *map, uint64_t id, const void *scope)
{
	struct id_node *node = *id_map_bucket(map, id, scope);

	while (node && (node->id != id || node->scope != scope))
		node = node->next;
	return node;
}

/* No node in the map has the same id and scope. */
static inline void id_map_add(struct id_map *map, struct id_node *node)
{
	struct id_node **bucket = id_map_bucket(map, node->id, node->scope);

	node->next = *bucket;
	*bucket = node;
	if (G_UNLIKELY(++map->size > map->most))
		id_map_resize(map);
}

static inline void id_map_remove(struct id_map *map, struct id_node *node)
{
	struct id_node **link = id_map_bucket(map, node->id, node->scope);

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
	if (G_UNLIKELY(--map->size < map->fewest))
		id_map_resize(map);
}
