#include "daemon/buffer.h"

#include "proto/event/merge.h"

enum {
	EVICT_SHARE = 64,  /* evicting that part of the ring at once spreads the cost of choosing */
	TABLES_SHARE = 16, /* the most that an exited process's sites count for */
};

struct buffer *buffer_new(void)
{
	struct buffer *buffer = g_new0(struct buffer, 1);

	store_init(&buffer->store);
	buffer->evicted = nesting_new_closed();
	buffer->until = UINT64_MAX;
	return buffer;
}

void buffer_free(struct buffer *buffer)
{
	if (!buffer)
		return;
	store_free(&buffer->store);
	nesting_free(buffer->evicted);
	g_free(buffer);
}

/* Counts no further than `enough`. */
static size_t bytes_until(const struct shelf *shelf, uint64_t time, size_t enough)
{
	const struct lane *lane;
	size_t bytes = 0;

	LIST_FOREACH(lane, &shelf->lanes)
		for (const GList *link = lane->chunks.head;
		     link && bytes < enough && ((struct chunk *)link->data)->last <= time;
		     link = link->next)
			bytes += chunk_cost(link->data);
	return bytes;
}

/* The earliest time by which whole chunks of `bytes` are over, or the latest that any is. */
static uint64_t time_for_bytes(const GQueue *shelves, size_t bytes)
{
	uint64_t low = UINT64_MAX, high = 0;
	const struct shelf *shelf;

	LIST_FOREACH(shelf, shelves) {
		for (const GList *link = shelf->lanes.head; link; link = link->next) {
			const struct lane *lane = link->data;

			if (!lane_is_empty(lane)) {
				low = MIN(low, cursor_time(&lane->cursor));
				high = MAX(high, lane->last);
			}
		}
	}

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		size_t found = 0;

		LIST_FOREACH(shelf, shelves)
			found += bytes_until(shelf, middle, bytes);
		if (found >= bytes)
			high = middle;
		else
			low = middle + 1;
	}
	return high;
}

/*
 * The process that holds most. Those that have exited count as one, and go oldest first unless one
 * of them stands out: otherwise months of short programs would leave a live one a sliver.
 */
static struct shelf *choose_victim(const struct store *store, size_t size, size_t *ret_total)
{
	struct shelf *shelf, *most_live = nullptr, *most_exited = nullptr, *oldest = nullptr;
	size_t exited_bytes = 0, table_bytes = 0;

	LIST_FOREACH(shelf, &store->shelves) {
		if (!shelf->exited_at) {
			most_live =
				!most_live || shelf->bytes > most_live->bytes ? shelf : most_live;
			continue;
		}
		exited_bytes += shelf->bytes;
		table_bytes += MIN(shelf->process->bytes, size / TABLES_SHARE);
		most_exited =
			!most_exited || shelf->bytes > most_exited->bytes ? shelf : most_exited;
		oldest = !oldest || shelf->exited_at < oldest->exited_at ? shelf : oldest;
	}

	*ret_total = store->bytes + table_bytes;
	exited_bytes += table_bytes;
	if (!oldest || (most_live && most_live->bytes >= exited_bytes))
		return most_live;
	if (most_exited->bytes < exited_bytes / 8)
		return oldest;
	return most_live && most_live->bytes > most_exited->bytes ? most_live : most_exited;
}

void buffer_keep_newest(struct buffer *buffer, size_t size)
{
	struct shelf *victim;
	size_t total;

	while ((victim = choose_victim(&buffer->store, size, &total)) && total > size) {
		struct process *process = process_ref(victim->process);
		GList link = { .data = victim };
		uint64_t time = time_for_bytes(&(GQueue){ &link, &link, 1 }, size / EVICT_SHARE);

		merge_shelf(&buffer->store, victim, buffer->evicted, time);
		nesting_note_history(buffer->evicted, process, time);
		buffer->evicted_until = MAX(buffer->evicted_until, time);
		process_unref(process);
	}
}

static void count_after(const struct chunk *chunk, uint64_t time, uint64_t *events, uint64_t *lost)
{
	struct cursor cursor;
	struct record record;

	for (cursor_start(&cursor, chunk); cursor_next(&cursor, UINT64_MAX, &record);) {
		if (record.time > time) {
			*events += record_is_event(record_kind(&record));
			*lost += record_lost(&record);
		}
	}
}

void buffer_keep_oldest(struct buffer *buffer, size_t size, uint64_t *ret_events,
			uint64_t *ret_lost)
{
	struct store full = buffer->store;
	const struct shelf *shelf;

	*ret_events = *ret_lost = 0;
	buffer->until = time_for_bytes(&full.shelves, size + 1) - 1;
	store_init(&buffer->store);

	/* A chunk that reaches past the end stays whole, and a dump reads it only that far. */
	LIST_FOREACH(shelf, &full.shelves) {
		for (const GList *each = shelf->lanes.head; each; each = each->next) {
			const struct lane *lane = each->data;

			for (const GList *link = lane->chunks.head; link; link = link->next) {
				struct chunk *chunk = link->data;

				if (chunk->first <= buffer->until)
					store_add(&buffer->store, lane->thread, chunk);
				if (chunk->last > buffer->until)
					count_after(chunk, buffer->until, ret_events, ret_lost);
			}
		}
	}
	store_free(&full);
}

void buffer_snapshot(struct buffer *buffer, struct store *store, struct nesting *nesting)
{
	const struct shelf *shelf;

	LIST_FOREACH(shelf, &buffer->store.shelves)
		store_copy_shelf(store, shelf);
	nesting_inherit(nesting, buffer->evicted);
}
