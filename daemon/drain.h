/* Moves what a program has written, up to the timebase's cut, to the sessions that want it. */
#pragma once

#include "daemon/producer.h"

struct drained {
	uint32_t blocks;  /* that it freed */
	bool gap_in_hand; /* a thread was in the middle of noting a loss */
};

enum drain_extent {
	DRAIN_SLICE, /* of a large backlog; the producer then `is_behind` */
	DRAIN_ALL,
	DRAIN_ALL_AND_NAMES, /* also asks the kernel for every name */
};

void drain_setup(struct daemon *daemon);
struct drained drain_producer(struct producer *producer, enum drain_extent extent);
/* Says that all its threads are gone. With `cut_short`, spans that they left open are truncated. */
void drain_end(struct producer *producer, bool cut_short);
