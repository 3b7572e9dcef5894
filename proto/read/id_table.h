/* A table by a number from a file: an array while numbers are small and dense, else a hash. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* All zero is an empty one. */
struct id_table {
	void **dense;
	size_t dense_size;
	GHashTable *sparse;
};

static inline void *id_table_find(const struct id_table *table, uint64_t id)
{
	if (G_LIKELY(id < table->dense_size && table->dense[id]))
		return table->dense[id];
	return table->sparse ? g_hash_table_lookup(table->sparse, &id) : nullptr;
}

/* `id` is not in the table. */
void id_table_add(struct id_table *table, uint64_t id, void *value);
void id_table_clear(struct id_table *table, GDestroyNotify free_value);
