#include "proto/read/id_table.h"

#include <string.h>

#include "shm/hash.h"

enum {
	DENSE_FIRST = 16,
	DENSE_MAX = 1 << 20,
};

void id_table_add(struct id_table *table, uint64_t id, void *value)
{
	size_t size = table->dense_size, grown = MAX(DENSE_FIRST, 2 * size);

	if (id >= size && id < MIN(grown, DENSE_MAX)) {
		table->dense = g_renew(void *, table->dense, grown);
		memset((void *)(table->dense + size), 0, (grown - size) * sizeof(void *));
		table->dense_size = grown;
	}
	if (id < table->dense_size) {
		table->dense[id] = value;
		return;
	}

	if (!table->sparse)
		table->sparse = g_hash_table_new_full(hash_id, g_int64_equal, g_free, nullptr);
	g_hash_table_insert(table->sparse, g_memdup2(&id, sizeof(id)), value);
}

void id_table_clear(struct id_table *table, GDestroyNotify free_value)
{
	for (size_t i = 0; i < table->dense_size; i++)
		if (table->dense[i])
			free_value(table->dense[i]);
	if (table->sparse) {
		g_list_free_full(g_hash_table_get_values(table->sparse), free_value);
		g_hash_table_unref(table->sparse);
	}
	g_free((void *)table->dense);
	*table = (struct id_table){ .dense_size = 0 };
}
