/* The objects of a collected heap and their pointers. Objects are known by an index, from 1. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* In allocations so far, with the time of the last of them. */
struct moment {
	uint64_t allocation, ns;
};

/*
 * When an object was last known to be reachable: twice the allocation, plus STAMP_CERTAIN unless
 * that is only an upper bound. So of two stamps the greater always has the say.
 */
struct stamp {
	uint64_t rank, ns;
};

enum {
	STAMP_CERTAIN = 1
};

enum object_kind {
	OBJECT_UNUSED,
	OBJECT_ALLOCATED,
	OBJECT_PREEXISTING,
	OBJECT_UNKNOWN, /* an address that is only mentioned: what points to it is not known */
};

struct edge {
	uint32_t key;    /* from the slot's offset; 0 if unused */
	uint32_t target; /* 0 for null */
};

enum {
	EDGES_IN_PLACE = 4
};

struct object {
	struct stamp stamp;
	uint32_t referrers; /* pointers and handles */
	uint8_t kind;
	bool is_freed, is_promoted, is_marked;
	uint32_t edge_mask, edges_used; /* of a hash table with open addressing */
	union {
		struct edge in_place[EDGES_IN_PLACE];
		struct edge *apart;
	};

	uint64_t address, size;
	struct moment born; /* with its own time if it is preexisting */
	struct moment freed;
	uint64_t freed_ns;
	uint32_t class_index;
	uint32_t link; /* the next unused one; or, once freed, its place among those that wait */
};

/* Empty when zeroed. */
struct objects {
	struct object *all; /* moves when one is added */
	uint32_t end, room, first_unused;
};

uint32_t objects_add(struct objects *objects, enum object_kind kind, uint64_t address);
void objects_remove(struct objects *objects, uint32_t index);
void objects_clear(struct objects *objects);

static inline struct edge *object_edges(struct object *object)
{
	return object->edge_mask < EDGES_IN_PLACE ? object->in_place : object->apart;
}

/* The edge for the slot at that offset, added as null if there is none. */
struct edge *object_edge(struct object *object, uint64_t offset);
/* What that slot points to, or 0. */
uint32_t object_target(struct object *object, uint64_t offset);

static inline uint64_t edge_offset(const struct edge *edge)
{
	return edge->key ^ UINT32_C(1) << 31;
}

/* Visits the edges that are not null. */
#define EDGES_FOREACH(edge, object)                                                      \
	for (const struct edge *                                                         \
		     edge = object_edges(object),                                        \
		    *end_ = edge + ((object)->edges_used ? (object)->edge_mask + 1 : 0); \
	     edge < end_; edge++)                                                        \
		if (edge->target)

/* A stack of indexes. Empty when zeroed. */
struct indexes {
	uint32_t *all;
	size_t count, room;
};

static inline void indexes_push(struct indexes *list, uint32_t index)
{
	if (G_UNLIKELY(list->count == list->room)) {
		list->room = list->room * 2 + 8;
		list->all = g_renew(uint32_t, list->all, list->room);
	}
	list->all[list->count++] = index;
}
