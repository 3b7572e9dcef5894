/* A session's memory: chunks that are encoded only when somebody dumps them. */
#pragma once

#include "proto/event/nesting.h"
#include "proto/event/store.h"

struct buffer {
	struct store store;
	struct nesting *evicted; /* what remains of overwritten records */
	uint64_t evicted_until;  /* no later record has been overwritten */
	uint64_t until;          /* of one that filled up: its records end here */
};

struct buffer *buffer_new(void);
void buffer_free(struct buffer *buffer);

/* Overwrites the oldest records of the processes that hold most, until it fits in `size`. */
void buffer_keep_newest(struct buffer *buffer, size_t size);
/* Drops the newest records until it fits, and says how many events and losses went with them. */
void buffer_keep_oldest(struct buffer *buffer, size_t size, uint64_t *ret_events,
			uint64_t *ret_lost);
/* Makes `store` and `nesting`, both new, go through the buffer's history as it is now. */
void buffer_snapshot(struct buffer *buffer, struct store *store, struct nesting *nesting);
