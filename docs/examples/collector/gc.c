#include "gc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracedd_heap.h>

enum {
	SPACE_SIZE = 256 * 1024,
	ROOTS_MAX = 256,
	OLD_LIMIT_LEAST = 512 * 1024,
};

struct list {
	struct object **items;
	size_t count, room;
};

static struct {
	char *space, *top, *spare_space;
	struct object *old;
	size_t old_bytes, old_limit;
	struct object *roots[ROOTS_MAX];
	size_t n_roots;
	struct list remembered; /* old objects that may point to young ones */
	struct list work;

	tracedd_heap *trace;
	uint64_t epoch;
	const char *const *class_names;
} gc;

static void *checked(void *memory)
{
	if (!memory) {
		fputs("out of memory\n", stderr);
		exit(EXIT_FAILURE);
	}
	return memory;
}

static void list_add(struct list *list, struct object *object)
{
	if (list->count == list->room) {
		list->room = list->room * 2 + 64;
		list->items = checked(realloc(list->items, list->room * sizeof(struct object *)));
	}
	list->items[list->count++] = object;
}

static void remember(struct object *object, const struct object *value)
{
	if (object->is_old && value && !value->is_old && !object->is_remembered) {
		object->is_remembered = true;
		list_add(&gc.remembered, object);
	}
}

void gc_set(struct object *object, unsigned field, struct object *value)
{
	tracedd_heap_store(gc.trace, object, &object->fields[field], value);
	object->fields[field] = value;
	remember(object, value);
}

/* Returns where the object is once the scavenge is over. */
static struct object *evacuate(struct object *object)
{
	struct object *copy;

	if (!object || object->is_old)
		return object;
	if (object->forward)
		return object->forward;

	if (object->age++ == 0) {
		copy = memcpy(gc.top, object, object->size);
		gc.top += object->size;
		tracedd_heap_copy(gc.trace, object, copy);
	} else {
		copy = memcpy(checked(malloc(object->size)), object, object->size);
		copy->is_old = true;
		copy->next_old = gc.old;
		gc.old = copy;
		gc.old_bytes += object->size;
		tracedd_heap_promote(gc.trace, object, copy);
	}
	list_add(&gc.work, copy);
	return object->forward = copy;
}

static void scavenge(void)
{
	char *from = gc.space;

	tracedd_heap_gc_begin(gc.trace, "scavenge");
	gc.top = gc.space = gc.spare_space;
	gc.spare_space = from;

	while (gc.remembered.count > 0)
		list_add(&gc.work, gc.remembered.items[--gc.remembered.count]);
	for (size_t i = 0; i < gc.n_roots; i++)
		gc.roots[i] = evacuate(gc.roots[i]);
	while (gc.work.count > 0) {
		struct object *object = gc.work.items[--gc.work.count];

		object->is_remembered = false;
		for (unsigned i = 0; i < object->n_fields; i++)
			remember(object, object->fields[i] = evacuate(object->fields[i]));
	}

	tracedd_heap_free_range(gc.trace, from, from + SPACE_SIZE);
	tracedd_heap_gc_end(gc.trace);
}

static void mark(struct object *object)
{
	if (object && object->is_old && !object->is_marked) {
		object->is_marked = true;
		list_add(&gc.work, object);
	}
}

static void for_each_young(void (*visit)(struct object *))
{
	for (char *at = gc.space; at < gc.top; at += ((struct object *)(void *)at)->size)
		visit((struct object *)(void *)at);
}

static void mark_fields(struct object *object)
{
	for (unsigned i = 0; i < object->n_fields; i++)
		mark(object->fields[i]);
}

/* Runs right after a scavenge, and takes all young objects as live. */
static void mark_and_sweep(void)
{
	tracedd_heap_gc_begin(gc.trace, "mark and sweep");
	for (size_t i = 0; i < gc.n_roots; i++)
		mark(gc.roots[i]);
	for_each_young(mark_fields);
	while (gc.work.count > 0)
		mark_fields(gc.work.items[--gc.work.count]);

	gc.remembered.count = 0;
	for (struct object **link = &gc.old, *object; (object = *link);) {
		if (object->is_marked) {
			object->is_marked = false;
			if (object->is_remembered)
				list_add(&gc.remembered, object);
			link = &object->next_old;
		} else {
			*link = object->next_old;
			gc.old_bytes -= object->size;
			tracedd_heap_free(gc.trace, object);
			free(object);
		}
	}
	gc.old_limit = 2 * gc.old_bytes + OLD_LIMIT_LEAST;
	tracedd_heap_gc_end(gc.trace);
}

static void announce_object(struct object *object)
{
	tracedd_heap_preexisting(gc.trace, object, object->size, object->class_id);
	for (unsigned i = 0; i < object->n_fields; i++)
		if (object->fields[i])
			tracedd_heap_store(gc.trace, object, &object->fields[i], object->fields[i]);
}

/* Lets a recording start at any time. Returns whether there is one. */
static bool announce_if_asked(void)
{
	uint64_t epoch = tracedd_heap_epoch(gc.trace);

	if (epoch != 0 && epoch != gc.epoch) {
		for (size_t id = 0; gc.class_names[id]; id++)
			tracedd_heap_class(gc.trace, id, gc.class_names[id]);
		for_each_young(announce_object);
		for (struct object *object = gc.old; object; object = object->next_old)
			announce_object(object);
	}
	gc.epoch = epoch;
	return epoch != 0;
}

struct object *gc_new(uint16_t class_id, uint16_t n_fields, uint32_t data_size)
{
	size_t size = sizeof(struct object) + n_fields * sizeof(void *) + (data_size + 7u) / 8 * 8;
	struct object *object = checked(size <= SPACE_SIZE ? gc.top : nullptr);

	/* The second scavenge in a row leaves the space empty. */
	while (size > (size_t)(gc.space + SPACE_SIZE - gc.top)) {
		scavenge();
		if (gc.old_bytes > gc.old_limit)
			mark_and_sweep();
		object = (struct object *)(void *)gc.top;
	}

	/* Exact lifetimes need the roots at every allocation, not only at collections. */
	if (announce_if_asked())
		for (size_t i = 0; i < gc.n_roots; i++)
			tracedd_heap_root(gc.trace, gc.roots[i]);

	gc.top += size;
	memset(object, 0, size);
	object->size = (uint32_t)size;
	object->class_id = class_id;
	object->n_fields = n_fields;
	tracedd_heap_alloc(gc.trace, object, size, class_id);
	return object;
}

struct object **gc_push(struct object *object)
{
	struct object **root = checked(gc.n_roots < ROOTS_MAX ? &gc.roots[gc.n_roots++] : nullptr);

	*root = object;
	return root;
}

struct object *gc_pop(void)
{
	return gc.roots[--gc.n_roots];
}

void gc_start(const char *const *class_names)
{
	gc.top = gc.space = checked(malloc(SPACE_SIZE));
	gc.spare_space = checked(malloc(SPACE_SIZE));
	gc.old_limit = OLD_LIMIT_LEAST;
	gc.class_names = class_names;
	gc.trace = tracedd_heap_new("example");
}

void gc_stop(void)
{
	tracedd_heap_delete(gc.trace);
	for (struct object *object = gc.old, *next; object; object = next) {
		next = object->next_old;
		free(object);
	}
	free(gc.space);
	free(gc.spare_space);
	free(gc.remembered.items);
	free(gc.work.items);
}
