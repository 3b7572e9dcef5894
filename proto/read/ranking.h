/* A binary heap of pointers, for merging: only the first ever changes or leaves. */
#pragma once

#include <glib.h>

typedef bool ranking_order(const void *a, const void *b);

static inline void ranking_sink(GPtrArray *heap, unsigned at, ranking_order *is_before)
{
	void **items = heap->pdata;

	for (unsigned child; (child = 2 * at + 1) < heap->len; at = child) {
		void *item = items[at];

		child += child + 1 < heap->len && is_before(items[child + 1], items[child]);
		if (!is_before(items[child], item))
			break;
		items[at] = items[child];
		items[child] = item;
	}
}

static inline void ranking_make(GPtrArray *heap, ranking_order *is_before)
{
	for (unsigned at = heap->len / 2; at-- > 0;)
		ranking_sink(heap, at, is_before);
}

/* Call when the first has moved on; it leaves unless it `has_more`. */
static inline void ranking_update(GPtrArray *heap, bool has_more, ranking_order *is_before)
{
	if (!has_more)
		g_ptr_array_remove_index_fast(heap, 0);
	ranking_sink(heap, 0, is_before);
}
