/*
 * A gap: a run of events that one thread lost, summed up so that what follows still nests.
 *
 * An end closes the innermost open span of its category on its track. So all that a gap does to a
 * track is, per category, to close some spans from before it and then to leave some open. Pairs
 * inside the gap cancel. When the tables are full a flag says that any span may have ended.
 */
#pragma once

#include <stdint.h>

enum {
	GAP_COUNTS = 16,
	GAP_SPANS = 16,
	GAP_CATEGORY_BITS = 16,
};

enum gap_track {
	GAP_THREAD,
	GAP_FIBER,
	GAP_ASYNC
};

enum {
	GAP_ANY_OWN = 1,      /* any span on the thread's own track may have ended */
	GAP_ANY_SHARED = 2,   /* so may any on the process's fibers and async operations */
	GAP_SWITCHED_OFF = 4, /* daemon only: nothing is lost; `counts` lists categories now off */
};

struct gap_span {
	uint64_t id;
	uint16_t category;
	uint16_t track; /* enum gap_track */
	uint16_t closed, opened;
};

struct gap {
	uint64_t first, last; /* stamps of the lost events */
	uint64_t unsorted;    /* lost events that are not in `counts` */
	uint32_t number;      /* differs from that of the thread's previous gap */
	uint8_t clock;        /* enum clock_kind */
	uint8_t flags, n_counts, n_spans;
	uint64_t counts[GAP_COUNTS]; /* lost events << GAP_CATEGORY_BITS | category */
	struct gap_span spans[GAP_SPANS];
};

struct lost_event {
	unsigned kind;     /* enum record_kind */
	uint16_t category; /* 0 if it has none that the daemon knows */
	uint64_t fiber, async_id;
};

void gap_add(struct gap *gap, const struct lost_event *event);
/* Adds a gap that came right after. */
void gap_append(struct gap *gap, const struct gap *next);
uint64_t gap_total(const struct gap *gap);
