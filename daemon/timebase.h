/*
 * Converts cycle-counter stamps to CLOCK_BOOTTIME.
 *
 * Each drain starts by reading both clocks, and takes only events from before that cut. So every
 * stamp lies between two readings, and the one unbroken line through them serves all threads,
 * follows the kernel's own corrections, and needs no calibration at start.
 */
#pragma once

#include <stddef.h>

#include "shm/clock.h"

enum {
	TIMEBASE_HISTORY = 512
};

struct moment {
	uint64_t ticks, ns;
};

/* Stamps from `start` to `start + span` are at `ns + (stamp - start) * slope / 2^32`. */
struct segment {
	uint64_t start, span, ns, slope;
};

struct timebase {
	struct moment cut;
	struct moment steady_since; /* the counter has not jumped from then on */
	uint64_t slope;             /* over that time; 0 until it is long enough */
	bool jumped;                /* at the latest cut */
	struct segment history[TIMEBASE_HISTORY];
	size_t n_segments; /* ever made; the latest are kept */
};

/* Whether the counter runs at one rate and agrees between CPUs, as far as the kernel knows. */
bool timebase_counter_is_trusted(void);
struct moment timebase_read_clocks(void);

void timebase_init(struct timebase *timebase, struct moment now);
void timebase_cut(struct timebase *timebase, struct moment now);
/* The segment for a stamp that is no later than the cut. */
struct segment timebase_segment(const struct timebase *timebase, enum clock_kind clock,
				uint64_t stamp);

static inline uint64_t timebase_cut_stamp(const struct timebase *timebase, enum clock_kind clock)
{
	return clock == CLOCK_KIND_COUNTER ? timebase->cut.ticks : timebase->cut.ns;
}

static inline uint64_t timebase_scale(uint64_t ticks, uint64_t slope)
{
	return (uint64_t)(__extension__(unsigned __int128) ticks * slope >> 32);
}

static inline uint64_t segment_ns(const struct segment *segment, uint64_t stamp)
{
	return segment->ns + timebase_scale(stamp - segment->start, segment->slope);
}
