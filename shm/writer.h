/*
 * A thread's side of the block hand-over. Nothing here locks, allocates or makes a system call,
 * except to wait under SETTING_LOSSLESS. The caller keeps calls on one writer from overlapping.
 */
#pragma once

#include "shm/clock.h"
#include "shm/region.h"

/* What the writers of one region share. It is private to the process. */
struct writer_pool {
	struct region region;
	_Atomic uint32_t holders;      /* of a block between their events */
	_Atomic uint32_t gave_up_beat; /* one past the heartbeat of a daemon taken for dead */
};

struct writer {
	struct block *block; /* or nullptr */
	uint32_t used;
	/* For appending in place, by clock_kind; 0 sends the next event to writer_append(). */
	uint16_t limit[2];
	uint64_t base;
	const _Atomic uint32_t *shared_settings;
	uint32_t settings; /* as of `base` */

	struct writer_pool *pool;
	struct slot *slot; /* nullptr until writer_open() */
	uint32_t sequence;
	uint32_t gap_version, gap_number;
	uint32_t freed_when_full;
	bool found_full, losing, holder, has_base, label_changed;
	struct label label; /* last: all else is zero in a new writer */
};

/*
 * Gives the writer a slot; calls for one pool must not overlap. False if none is free, or the
 * region has not grown.
 */
bool writer_open(struct writer *writer, struct writer_pool *pool, int32_t tid);
/*
 * For a thread that has exited, from any other. With `cut_short`, a signal handler has left one of
 * the calls here at any instruction, never to return.
 */
void writer_close(struct writer *writer, bool cut_short);
void writer_finish_block(struct writer *writer);

/* Appends an event of any size. False if there is no room, and the caller reports the loss. */
bool writer_append(struct writer *writer, uint32_t tag, const uint8_t *payload, size_t size);
/* Notes a lost event, or with nullptr that the writer no longer knows which spans are open. */
void writer_lose(struct writer *writer, const struct lost_event *event);

/*
 * The quick way to append: if this is true, the caller may write a record of `room` bytes with
 * `*delta` at writer_cursor(), and then publish it. It is false for any but the writer's own clock.
 */
static inline bool writer_stamp(const struct writer *writer, enum clock_kind clock, size_t room,
				uint64_t *delta)
{
	if (writer->used + room > writer->limit[clock] ||
	    atomic_load_explicit(writer->shared_settings, memory_order_relaxed) != writer->settings)
		return false;

	*delta = clock_stamp(clock) - writer->base;
	return *delta <= UINT32_MAX;
}

static inline uint8_t *writer_cursor(const struct writer *writer)
{
	return (uint8_t *)writer->block + writer->used;
}

static inline void writer_publish(struct writer *writer, struct block *block, const uint8_t *end)
{
	uint32_t used = (uint32_t)(end - (uint8_t *)block);

	writer->used = used;
	/* Pairs with the acquire in reader_block_state(): no length is seen ahead of its bytes. */
	atomic_store_explicit(&block->state, used, memory_order_release);
}
