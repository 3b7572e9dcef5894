/*
 * Turns the context switches of a session's processes into their threads' states, and stores those
 * of the threads that have written events. Each such thread gets a second lane for them, so that
 * its own chunks stay as they are and can be shared.
 */
#pragma once

#include "daemon/switch_rings.h"
#include "proto/event/store.h"

/* Each value of a hash table, which must change only through the iterator ITEM_each. */
#define TABLE_FOREACH(item, table)                            \
	for (GHashTableIter item##_each = table_start(table); \
	     g_hash_table_iter_next(&item##_each, nullptr, (void **)&(item));)

static inline GHashTableIter table_start(GHashTable *table)
{
	GHashTableIter each;

	g_hash_table_iter_init(&each, table);
	return each;
}

/* One process. */
struct watch {
	int32_t pid;
	unsigned producers;
	struct thread *whole; /* nullptr once it has ended */
	GHashTable *tasks;    /* by tid */
	bool is_covered;      /* all its threads' switches reach the rings */
	uint64_t last;        /* of what is stored about it */

	/* For daemon/watcher.c. */
	uint64_t order; /* that awaits an answer, or 0 */
	int held_fd;
};

/* Where the lanes go. */
struct states_outlet {
	bool (*has_room)(void *context);
	/* Borrows the chunk. A `lane` with no subject is a process's own, for word of a loss. */
	void (*store)(void *context, struct thread *lane, struct chunk *chunk);
	void *context;
};

struct states {
	struct states_outlet outlet;
	GHashTable *watches; /* by pid */
	uint64_t switches, lost;

	struct packer packer;
	struct thread *packing;
	GPtrArray *changed; /* tasks with something to store */
	size_t n_tasks, n_pending;
	uint64_t stored_until;
	uint64_t blind_since, blind_until; /* of the latest loss */
	unsigned blind_cpu;                /* or STATE_CPUS_MAX for several */
	uint64_t dropped;                  /* for want of room, and yet to be said */
};

void states_init(struct states *states, const struct states_outlet *outlet);
/* Once no process is watched. */
void states_free(struct states *states);
size_t states_bytes(const struct states *states);
/* Whether so much waits to be stored that the rings had better overflow. */
bool states_are_backed_up(const struct states *states);

struct watch *states_find(const struct states *states, int32_t pid);
/* `whole` stands for the process. */
struct watch *states_watch(struct states *states, struct thread *whole);
void states_unwatch(struct states *states, struct watch *watch);
/* It has been covered since `since`, and the rings have been read up to `now`. */
void states_cover(struct states *states, struct watch *watch, uint64_t since, uint64_t now);
/* Call before that, with the state that a thread was found in at `since` or later. */
void states_suppose(struct states *states, struct watch *watch, uint64_t since, int32_t tid,
		    uint16_t state);
/* Nothing is known of it past what has been stored. */
void states_uncover(struct states *states, struct watch *watch);

void states_follow(struct states *states, const GArray *records);
/* The kernel has dropped that many more, at the latest loss among those. */
void states_note_lost(struct states *states, uint64_t count);
/* The session has stored events of this thread. */
void states_meet(struct states *states, struct thread *thread);
/* It ended at `time`, up to which the rings have been read. Returns the time for its exit. */
uint64_t states_part(struct states *states, const struct thread *thread, uint64_t time);
/* Stores all up to `time`. */
void states_store(struct states *states, uint64_t time);
/* Ends the states in a copy of the session's buffer. */
void states_end_in(struct states *states, struct store *snapshot);
/* The session has a new buffer, in which no thread has events. */
void states_start_over(struct states *states);
