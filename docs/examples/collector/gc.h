/*
 * A small generational collector that reports to <tracedd_heap.h>: two semispaces for the young,
 * and mark and sweep for what survives twice.
 */
#pragma once

#include <stdint.h>

struct object {
	struct object *forward; /* the collector's */
	struct object *next_old;
	uint32_t size;
	uint16_t class_id, n_fields;
	uint8_t age, is_old, is_marked, is_remembered;
	struct object *fields[]; /* any other data follows them */
};

/* `class_names` is indexed by class id, and ends with nullptr. */
void gc_start(const char *const *class_names);
void gc_stop(void);

/* May move every object. Only pointers in roots and in fields are still good afterwards. */
struct object *gc_new(uint16_t class_id, uint16_t n_fields, uint32_t data_size);
void gc_set(struct object *object, unsigned field, struct object *value);

/* A stack of roots. */
struct object **gc_push(struct object *object);
struct object *gc_pop(void);
