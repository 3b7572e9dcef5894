/* The last stage: nests items that are in order on each track, filters them and feeds the sink. */
#pragma once

#include "proto/event/tracks.h"
#include "proto/read/item.h"
#include "proto/read/remarks.h"

struct timeline {
	struct stage stage;
	struct tracks tracks;
	struct read_result *remarks;
	bool takes_all; /* the filter lets everything through */
	uint64_t disordered;
};

void timeline_init(struct timeline *timeline, struct sink *sink, const struct filter *filter,
		   struct read_result *remarks);
/* Sends what is held back, tells the sink that all is gone, and sets the remarks' totals. */
void timeline_finish(struct timeline *timeline);
