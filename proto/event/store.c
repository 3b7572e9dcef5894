#include "proto/event/store.h"

enum {
	CHUNK_OVERHEAD = sizeof(struct chunk) + sizeof(GList) + 32,
	/* Once a thread has exited, only its events keep what is known about it in memory. */
	EXIT_OVERHEAD = 512,
};

size_t chunk_cost(const struct chunk *chunk)
{
	return CHUNK_OVERHEAD + chunk->size + (chunk->flags & CHUNK_EXITS ? EXIT_OVERHEAD : 0);
}

void store_init(struct store *store)
{
	*store =
		(struct store){ .shelf_table = g_ptr_array_new(), .lane_table = g_ptr_array_new() };
}

struct shelf *store_shelf(struct store *store, const struct process *process)
{
	return *table_entry(store->shelf_table, process->index);
}

struct lane *store_lane(struct store *store, const struct thread *thread)
{
	return *table_entry(store->lane_table, thread->index);
}

static struct lane *lane_new(struct store *store, struct thread *thread)
{
	struct shelf *shelf = store_shelf(store, thread->process);
	struct lane *lane = g_new0(struct lane, 1);

	if (!shelf) {
		shelf = g_new0(struct shelf, 1);
		shelf->process = process_ref(thread->process);
		shelf->link.data = shelf;
		g_queue_push_tail_link(&store->shelves, &shelf->link);
		*table_entry(store->shelf_table, thread->process->index) = shelf;
	}

	lane->thread = thread_ref(thread);
	lane->shelf = shelf;
	lane->link.data = lane;
	/* The process's own lane stays last, for readers that take lanes one after the other. */
	if (thread->tid == 0)
		g_queue_push_tail_link(&shelf->lanes, &lane->link);
	else
		g_queue_push_head_link(&shelf->lanes, &lane->link);
	store->n_lanes++;
	return *table_entry(store->lane_table, thread->index) = lane;
}

static void drop_first_chunk(struct store *store, struct lane *lane)
{
	struct chunk *chunk = g_queue_pop_head(&lane->chunks);

	lane->shelf->bytes -= chunk_cost(chunk);
	store->bytes -= chunk_cost(chunk);
	chunk_unref(chunk);
}

static void lane_free(struct store *store, struct lane *lane)
{
	while (!lane_is_empty(lane))
		drop_first_chunk(store, lane);

	*table_entry(store->lane_table, lane->thread->index) = nullptr;
	g_queue_unlink(&lane->shelf->lanes, &lane->link);
	store->n_lanes--;
	thread_unref(lane->thread);
	g_free(lane);
}

static void shelf_free(struct store *store, struct shelf *shelf)
{
	struct lane *lane;

	LIST_FOREACH(lane, &shelf->lanes)
		lane_free(store, lane);

	*table_entry(store->shelf_table, shelf->process->index) = nullptr;
	g_queue_unlink(&store->shelves, &shelf->link);
	process_unref(shelf->process);
	g_free(shelf);
}

void store_free(struct store *store)
{
	struct shelf *shelf;

	LIST_FOREACH(shelf, &store->shelves)
		shelf_free(store, shelf);
	g_ptr_array_unref(store->shelf_table);
	g_ptr_array_unref(store->lane_table);
}

void store_add(struct store *store, struct thread *thread, struct chunk *chunk)
{
	struct lane *lane = store_lane(store, thread);

	if (!lane)
		lane = lane_new(store, thread);
	if (lane_is_empty(lane))
		cursor_start(&lane->cursor, chunk);

	g_queue_push_tail(&lane->chunks, chunk_ref(chunk));
	lane->last = MAX(lane->last, chunk->last);
	lane->exited = chunk->flags & CHUNK_EXITS;
	lane->shelf->shared |= (chunk->flags & CHUNK_SHARED) != 0;
	if (lane->exited && thread->tid == 0)
		lane->shelf->exited_at = chunk->last;

	lane->shelf->bytes += chunk_cost(chunk);
	store->bytes += chunk_cost(chunk);
}

void store_copy_shelf(struct store *store, const struct shelf *shelf)
{
	const struct lane *lane;

	LIST_FOREACH(lane, &shelf->lanes) {
		for (const GList *link = lane->chunks.head; link; link = link->next)
			store_add(store, lane->thread, link->data);
		if (!lane_is_empty(lane))
			store_lane(store, lane->thread)->cursor = lane->cursor;
	}
}

bool store_next_chunk(struct store *store, struct lane *lane)
{
	struct shelf *shelf = lane->shelf;

	drop_first_chunk(store, lane);
	if (!lane_is_empty(lane)) {
		cursor_start(&lane->cursor, g_queue_peek_head(&lane->chunks));
		return true;
	}

	if (lane->exited) {
		lane_free(store, lane);
		if (shelf->exited_at && shelf->lanes.length == 0)
			shelf_free(store, shelf);
	}
	return false;
}
