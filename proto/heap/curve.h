/*
 * Reachable and occupied bytes at every so many allocations. When there are too many points, every
 * other one goes, so that a trace of any length takes the same memory and each point stays exact.
 */
#pragma once

#include "proto/heap/objects.h"

struct curve_point {
	struct moment moment;
	uint64_t occupied;
	/* Until curve_finish(), what has been added to it since the point before. */
	uint64_t reachable;
	bool is_known; /* all objects were known then */
};

struct curve {
	GArray *points; /* point i is at the allocation (i + 1) << shift; the last may be earlier */
	unsigned shift;
};

void curve_init(struct curve *curve);
void curve_free(struct curve *curve);

/* Adds to the reachable bytes from an allocation on. `bytes` may wrap around. */
static inline void curve_change(struct curve *curve, uint64_t allocation, uint64_t bytes)
{
	g_array_index(curve->points, struct curve_point, (allocation - 1) >> curve->shift)
		.reachable += bytes;
}

/* Call after each allocation. */
void curve_sample(struct curve *curve, struct moment now, uint64_t occupied, bool is_known);
/* Once every object has been added and taken away again. Leaves only the points that are known. */
void curve_finish(struct curve *curve);
