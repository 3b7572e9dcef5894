#include "proto/heap/objects.h"

#include <sys/mman.h>

/* A mapping, so that what a pointer leads to is in one cache line, and of huge pages if it may. */
static void make_room(struct objects *objects)
{
	size_t old = objects->room * sizeof(struct object), size;

	objects->room = MAX(objects->room + objects->room / 2, 32);
	size = objects->room * sizeof(struct object);
	objects->all = old ? mremap(objects->all, old, size, MREMAP_MAYMOVE)
			   : mmap(nullptr, size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (objects->all == MAP_FAILED)
		g_error("failed to allocate %zu bytes", size);
	(void)madvise(objects->all, size, MADV_HUGEPAGE);
}

uint32_t objects_add(struct objects *objects, enum object_kind kind, uint64_t address)
{
	uint32_t index = objects->first_unused;

	if (index) {
		objects->first_unused = objects->all[index].link;
	} else {
		index = MAX(objects->end, 1);
		objects->end = index + 1;
		if (objects->end > objects->room)
			make_room(objects);
	}

	objects->all[index] = (struct object){ .kind = (uint8_t)kind,
					       .edge_mask = EDGES_IN_PLACE - 1,
					       .address = address };
	return index;
}

void objects_remove(struct objects *objects, uint32_t index)
{
	struct object *object = &objects->all[index];

	if (object->edge_mask >= EDGES_IN_PLACE)
		g_free(object->apart);
	object->kind = OBJECT_UNUSED;
	object->link = objects->first_unused;
	objects->first_unused = index;
}

void objects_clear(struct objects *objects)
{
	for (uint32_t i = 1; i < objects->end; i++)
		if (objects->all[i].kind != OBJECT_UNUSED)
			objects_remove(objects, i);
	if (objects->all)
		munmap(objects->all, objects->room * sizeof(struct object));
	*objects = (struct objects){};
}

/* The key's edge, or the unused one where it would go; another if there is neither. */
static struct edge *probe(struct edge *edges, uint32_t mask, uint32_t key)
{
	uint32_t start = mask < EDGES_IN_PLACE ? 0 : (uint32_t)(key * 0x9e3779b97f4a7c15 >> 32);

	for (uint32_t i = 0;; i++) {
		struct edge *edge = &edges[(start + i) & mask];

		if (edge->key == key || !edge->key || i == mask)
			return edge;
	}
}

static void grow(struct object *object)
{
	uint32_t mask = object->edge_mask < EDGES_IN_PLACE ? 4 * EDGES_IN_PLACE - 1
							   : object->edge_mask * 2 + 1;
	struct edge *edges = g_new0(struct edge, (size_t)mask + 1);
	uint32_t used = 0;

	EDGES_FOREACH(edge, object) {
		*probe(edges, mask, edge->key) = *edge;
		used++;
	}
	if (object->edge_mask >= EDGES_IN_PLACE)
		g_free(object->apart);
	object->apart = edges;
	object->edge_mask = mask;
	object->edges_used = used;
}

static uint32_t key_of(uint64_t offset)
{
	return MAX((uint32_t)offset ^ UINT32_C(1) << 31, 1);
}

uint32_t object_target(struct object *object, uint64_t offset)
{
	const struct edge *edge = probe(object_edges(object), object->edge_mask, key_of(offset));

	return edge->key == key_of(offset) ? edge->target : 0;
}

struct edge *object_edge(struct object *object, uint64_t offset)
{
	uint32_t key = key_of(offset);
	struct edge *edge = probe(object_edges(object), object->edge_mask, key);

	if (edge->key == key)
		return edge;

	if (object->edges_used >= MAX(EDGES_IN_PLACE, object->edge_mask / 4 * 3)) {
		grow(object);
		edge = probe(object->apart, object->edge_mask, key);
	}
	object->edges_used++;
	edge->key = key;
	return edge;
}
