/*
 * A binary heap rather than a tournament tree: only as many threads interleave as there are CPUs,
 * and those stay near the top, where the runner-up also tells how long the winner may go on.
 */
#include "proto/event/merge.h"

enum {
	SLICE_BYTES = 64 * 1024
};

struct entry {
	uint64_t time;
	struct lane *lane;
};

/* Two entries past the end hold the latest possible time, so that children need no bounds check. */
struct heap {
	struct entry *entries;
	size_t size;
};

static const struct entry nothing = { UINT64_MAX, nullptr };

static void sift_down(struct heap *heap, size_t at, struct entry entry)
{
	struct entry *entries = heap->entries;

	for (size_t child; (child = 2 * at + 1) < heap->size; at = child) {
		child += entries[child + 1].time < entries[child].time;
		if (entry.time <= entries[child].time)
			break;
		entries[at] = entries[child];
	}
	entries[at] = entry;
}

static void add_lanes(struct heap *heap, struct shelf *shelf, uint64_t until)
{
	struct lane *lane;

	LIST_FOREACH(lane, &shelf->lanes)
		if (!lane_is_empty(lane) && cursor_time(&lane->cursor) <= until)
			heap->entries[heap->size++] =
				(struct entry){ cursor_time(&lane->cursor), lane };
}

static bool run(struct heap *heap, struct store *store, struct nesting *nesting, uint64_t until,
		size_t budget)
{
	struct entry *entries = heap->entries;

	entries[heap->size] = entries[heap->size + 1] = nothing;
	for (size_t i = heap->size / 2; i-- > 0;)
		sift_down(heap, i, entries[i]);

	for (size_t done = 0; heap->size > 0 && done < budget;) {
		struct lane *lane = entries[0].lane;
		const uint8_t *start = lane->cursor.at;
		struct entry next;

		nesting_read(nesting, lane->thread, &lane->cursor,
			     MIN(until, MIN(entries[1].time, entries[2].time)));
		done += (size_t)(lane->cursor.at - start);

		if ((lane->cursor.at != lane->cursor.end || store_next_chunk(store, lane)) &&
		    cursor_time(&lane->cursor) <= until) {
			next = (struct entry){ cursor_time(&lane->cursor), lane };
		} else {
			next = entries[--heap->size];
			entries[heap->size] = nothing;
		}
		if (heap->size > 0)
			sift_down(heap, 0, next);
	}
	return heap->size == 0;
}

bool merge_slice(struct store *store, struct nesting *nesting, uint64_t until)
{
	g_autofree struct entry *entries = g_new(struct entry, store->n_lanes + 2);
	struct heap heap = { entries, 0 };
	struct shelf *shelf;

	LIST_FOREACH(shelf, &store->shelves)
		add_lanes(&heap, shelf, until);
	/* Long enough to outweigh building the heap. */
	return run(&heap, store, nesting, until, MAX(SLICE_BYTES, store->n_lanes * 128));
}

void merge_shelf(struct store *store, struct shelf *shelf, struct nesting *nesting, uint64_t until)
{
	struct entry *entries = g_new(struct entry, shelf->lanes.length + 2);
	struct heap heap = { entries, 0 };

	add_lanes(&heap, shelf, until);
	if (shelf->shared)
		run(&heap, store, nesting, until, SIZE_MAX);

	for (size_t i = 0; i < heap.size; i++) {
		struct lane *lane = entries[i].lane;

		do
			nesting_read(nesting, lane->thread, &lane->cursor, until);
		while (lane->cursor.at == lane->cursor.end && store_next_chunk(store, lane));
	}
	g_free(entries);
}
