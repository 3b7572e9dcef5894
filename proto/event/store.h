/* Chunks that wait to be read: a shelf for each process, and on it a lane for each thread. */
#pragma once

#include "proto/event/chunk.h"
#include "proto/event/list.h"

struct shelf {
	struct process *process;
	GQueue lanes;
	GList link;
	size_t bytes;
	uint64_t exited_at; /* or 0 */
	bool shared;        /* has had a CHUNK_SHARED, so the order among its lanes matters */
};

/* It goes when its RECORD_EXIT has been read. The last of an exited process takes the shelf along.
 */
struct lane {
	struct cursor cursor; /* in the first chunk */
	struct thread *thread;
	struct shelf *shelf;
	GQueue chunks;
	GList link;
	uint64_t last;
	bool exited;
};

struct store {
	GQueue shelves;
	GPtrArray *shelf_table, *lane_table;
	size_t bytes; /* of memory, near enough */
	size_t n_lanes;
};

void store_init(struct store *store);
void store_free(struct store *store);
/* Takes a reference to the chunk. */
void store_add(struct store *store, struct thread *thread, struct chunk *chunk);
/* Adds what is unread on `shelf`, of another store, sharing its chunks. */
void store_copy_shelf(struct store *store, const struct shelf *shelf);
struct shelf *store_shelf(struct store *store, const struct process *process);
struct lane *store_lane(struct store *store, const struct thread *thread);

size_t chunk_cost(const struct chunk *chunk);

static inline bool lane_is_empty(const struct lane *lane)
{
	return lane->chunks.length == 0;
}

/* Moves on from a chunk that has been read. Returns whether the lane is still there, with another.
 */
bool store_next_chunk(struct store *store, struct lane *lane);
