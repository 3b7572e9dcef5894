/* A hash table of words that any thread may read while one writes. It never calls malloc(). */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/hash.h"
#include "shm/likely.h"

struct table_slot {
	_Atomic uint64_t key, value;
};

struct table_slots {
	size_t mask, used;
	struct table_slot slot[];
};

/* Empty when zeroed. No key or value is 0. */
struct table {
	struct table_slots *_Atomic slots;
};

static inline size_t table_home(uint64_t key)
{
	return (size_t)(key ^ key >> 12);
}

/* 0 if the key is missing, and at times while the table grows. */
static inline uint64_t table_find(const struct table *table, uint64_t key)
{
	const struct table_slots *slots = atomic_load_explicit(&table->slots, memory_order_acquire);

	if (!slots)
		return 0;

	for (size_t i = table_home(key);; i++) {
		const struct table_slot *slot = &slots->slot[i & slots->mask];
		uint64_t found = atomic_load_explicit(&slot->key, memory_order_acquire), value;

		if (likely(found == key)) {
			value = atomic_load_explicit(&slot->value, memory_order_acquire);
			/* The slot may have been cleared and taken by another key since. */
			found = atomic_load_explicit(&slot->key, memory_order_relaxed);
			return likely(found == key) ? value : 0;
		}
		if (!found)
			return 0;
	}
}

/* These need the writer's lock. A key that is there gets the new value; without memory, none is
 * added. */
void table_add(struct table *table, uint64_t key, uint64_t value);
void table_clear(struct table *table);
