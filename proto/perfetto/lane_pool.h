/*
 * Lanes: tracks of one name among which overlapping work is spread, since a track is a stack.
 * Work goes to the first lane that is free by its start, in logarithmic time.
 */
#pragma once

#include <stdint.h>

/* Work that finds no room in this many lanes gets a track that is not used again. */
enum {
	LANES_MAX = 1 << 16
};

struct lane {
	struct lane_pool *pool;
	struct lane *below; /* among those that were handed on */
	uint32_t index;
	uint64_t uuid;      /* 0 in a new lane, for the caller to set */
	uint64_t last_time; /* the caller's to keep up; the lane is free from then once released */
};

struct lane_pool *lane_pool_new(void);
void lane_pool_free(struct lane_pool *pool);
/* The lane belongs to the pool. nullptr if none is free and there are LANES_MAX. */
struct lane *lane_pool_take(struct lane_pool *pool, uint64_t start);
void lane_pool_release(struct lane *lane);
/* Releases it to be tried before all others, which for work in order of time spares the search. */
void lane_pool_hand_on(struct lane *lane);
