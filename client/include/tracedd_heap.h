/*
 * tracedd for a garbage collector: tell it what happens in the heap, and `tracectl heap` works out
 * when each object became unreachable.
 *
 *	tracedd_heap *heap = tracedd_heap_new("main");
 *
 *	tracedd_heap_root(heap, list);
 *	tracedd_heap_alloc(heap, cell, sizeof(*cell), CLASS_CELL);
 *	tracedd_heap_store(heap, cell, &cell->next, list);
 *
 * The category is "heap". Addresses, ids and scopes are pointers or integers, and are never read.
 * Calls from several threads take effect in the order in which they are made. -DTRACEDD_DISABLE
 * compiles everything away. The manual is docs/heap.md.
 */
#ifndef TRACEDD_HEAP_H
#define TRACEDD_HEAP_H

#pragma GCC system_header

#include "tracedd.h"

typedef struct tracedd_heap tracedd_heap;

#ifdef __cplusplus
extern "C" {
#endif

/* clang-format off */

/* An empty heap. Names are copied. Returns NULL without memory, which all calls here ignore. */
TRACEDD_API_(tracedd_heap *tracedd_heap_new(const char *name), return 0;)
TRACEDD_API_(void tracedd_heap_delete(tracedd_heap *heap), )

/*
 * 0 while nobody records. When it returns a new value other than 0, announce the heap before it
 * changes again: each class, each object as preexisting, their pointers as stores, and the handles.
 */
TRACEDD_API_(uint64_t tracedd_heap_epoch(tracedd_heap *heap), return 0;)

TRACEDD_API_(void tracedd_heap_class(tracedd_heap *heap, uint64_t id, const char *name), )
TRACEDD_API_(void tracedd_heap_alloc(tracedd_heap *heap, uintptr_t object, size_t size,
				     uint64_t class_id), )
/* It was there already: in a snapshot, or before the recording. */
TRACEDD_API_(void tracedd_heap_preexisting(tracedd_heap *heap, uintptr_t object, size_t size,
					   uint64_t class_id), )
/* The pointer field at the address `slot` now holds `value`, which may be null. */
TRACEDD_API_(void tracedd_heap_store(tracedd_heap *heap, uintptr_t object, uintptr_t slot,
				     uintptr_t value), )
/* A stack slot or the runtime's own tables hold it at the allocation that follows. */
TRACEDD_API_(void tracedd_heap_root(tracedd_heap *heap, uintptr_t object), )
/* A handle keeps it alive until that zone or handle scope is released. */
TRACEDD_API_(void tracedd_heap_hold(tracedd_heap *heap, uintptr_t object, uint64_t scope), )
TRACEDD_API_(void tracedd_heap_release(tracedd_heap *heap, uint64_t scope), )

/* The collector moved it, or moved it to the old space. Pointers to it follow by themselves. */
TRACEDD_API_(void tracedd_heap_copy(tracedd_heap *heap, uintptr_t from, uintptr_t to), )
TRACEDD_API_(void tracedd_heap_promote(tracedd_heap *heap, uintptr_t from, uintptr_t to), )
TRACEDD_API_(void tracedd_heap_free(tracedd_heap *heap, uintptr_t object), )
/* All that is left from `start` up to, but not including, `end` is dead. */
TRACEDD_API_(void tracedd_heap_free_range(tracedd_heap *heap, uintptr_t start, uintptr_t end), )
/* A collection, which is also a span of the calling thread. */
TRACEDD_API_(void tracedd_heap_gc_begin(tracedd_heap *heap, const char *name), )
TRACEDD_API_(void tracedd_heap_gc_end(tracedd_heap *heap), )

#ifdef __cplusplus
}
#endif

/* These only add the casts. */
#define tracedd_heap_class(heap, id, name) tracedd_heap_class(heap, (uint64_t)(id), name)
#define tracedd_heap_alloc(heap, object, size, class_id) \
	tracedd_heap_alloc(heap, (uintptr_t)(object), size, (uint64_t)(class_id))
#define tracedd_heap_preexisting(heap, object, size, class_id) \
	tracedd_heap_preexisting(heap, (uintptr_t)(object), size, (uint64_t)(class_id))
#define tracedd_heap_store(heap, object, slot, value) \
	tracedd_heap_store(heap, (uintptr_t)(object), (uintptr_t)(slot), (uintptr_t)(value))
#define tracedd_heap_root(heap, object) tracedd_heap_root(heap, (uintptr_t)(object))
#define tracedd_heap_hold(heap, object, scope) \
	tracedd_heap_hold(heap, (uintptr_t)(object), (uint64_t)(scope))
#define tracedd_heap_release(heap, scope) tracedd_heap_release(heap, (uint64_t)(scope))
#define tracedd_heap_copy(heap, from, to) \
	tracedd_heap_copy(heap, (uintptr_t)(from), (uintptr_t)(to))
#define tracedd_heap_promote(heap, from, to) \
	tracedd_heap_promote(heap, (uintptr_t)(from), (uintptr_t)(to))
#define tracedd_heap_free(heap, object) tracedd_heap_free(heap, (uintptr_t)(object))
#define tracedd_heap_free_range(heap, start, end) \
	tracedd_heap_free_range(heap, (uintptr_t)(start), (uintptr_t)(end))

/* clang-format on */

#endif
