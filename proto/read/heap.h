/* A binary heap of pointers, for merging: only the first ever changes or leaves. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef bool heap_order(const void *a, const void *b);

static inline void heap_sink(GPtrArray *heap, unsigned at, heap_order *is_before)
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

static inline void heap_make(GPtrArray *heap, heap_order *is_before)
{
	for (unsigned at = heap->len / 2; at-- > 0;)
		heap_sink(heap, at, is_before);
}

/* Call when the first has moved on; it leaves unless it `has_more`. */
static inline void heap_update(GPtrArray *heap, bool has_more, heap_order *is_before)
{
	if (!has_more)
		g_ptr_array_remove_index_fast(heap, 0);
	heap_sink(heap, 0, is_before);
}
