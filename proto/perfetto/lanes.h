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
	struct lanes *pool;
	uint32_t index;
	uint64_t uuid;      /* 0 in a new lane, for the caller to set */
	uint64_t last_time; /* the caller's to keep up; the lane is free from then once released */
};

struct lanes *lanes_new(void);
void lanes_free(struct lanes *pool);
/* The lane belongs to the pool. NULL if none is free and there are LANES_MAX. */
struct lane *lanes_take(struct lanes *pool, uint64_t start);
void lane_release(struct lane *lane);
