/* The inside of a nesting, for the files that make it up. */
#pragma once

#include "proto/event/nesting.h"
#include "proto/event/tracks.h"
#include "proto/heap/gauge.h"

struct nesting {
	struct tracks tracks;
	bool is_open;        /* a record has reached the window */
	bool picky;          /* the filter looks at categories or contexts */
	struct gauge *gauge; /* or nullptr */
	uint64_t early_noted;
	uint64_t lost_early, lost_ends;
};

/* The record in hand. */
struct place {
	struct nesting *nesting;
	struct outlet *outlet;
	struct thread_tracks *thread;
	const struct label *label;
};

/* Counts events that the thread lost between two times, and shows them if that is in the window. */
void place_report_lost(const struct place *place, uint64_t first, uint64_t last, uint64_t count);
void place_take_event(const struct place *place, const struct record *record);
/* False if the record was the thread's last. */
bool place_take_record(const struct place *place, const struct record *record);
void place_take_gap(const struct place *place, const struct record *record);
/* Call before and after using a stack at `time`. */
void place_doubt_if_in_gap(const struct place *place, struct stack *stack, uint64_t time);
