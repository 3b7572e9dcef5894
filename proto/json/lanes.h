/*
 * Lanes: made-up threads. In Chrome JSON only a thread's row can nest spans of several categories
 * or take any number of flows, so the tracks that need either borrow a lane of their name.
 */
#pragma once

#include "proto/json/line.h"

struct lane {
	int32_t tid; /* 0 for no lane */
	uint64_t last_time;
};

/* Lanes are reused within their kind. */
struct lane_kind {
	int32_t pid;
	const char *name;
	uint64_t fiber; /* 0 for none */
};

struct lanes {
	GHashTable *idle; /* a kind, as text, to a GQueue of struct lane, longest idle first */
	unsigned idle_count;
	uint32_t made;
};

void lanes_init(struct lanes *lanes);
void lanes_clear(struct lanes *lanes);
/* A lane that is empty from `time` on. If it is new, its name goes to `out`. */
struct lane lanes_take(struct lanes *lanes, GString *out, struct lane_kind kind, uint64_t time);
/* Offers a lane with no open span for reuse. */
void lanes_give_back(struct lanes *lanes, GString *out, struct lane_kind kind, struct lane lane);
