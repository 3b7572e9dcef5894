/* One interval of `tracectl top`, and its lines. */
#pragma once

#include "client/tracectl/arguments.h"
#include "proto/stats/stats.h"

struct snapshot;

/* What the stream has brought since the last snapshot. */
struct interval {
	uint64_t ns, events, lost;
	uint64_t lost_in_all;
	unsigned hidden; /* other users' processes, when top began */
};

/* Takes the accumulator's profile, and notes what each thread is inside. */
struct snapshot *snapshot_take(struct stats *stats, const struct interval *interval);
void snapshot_free(struct snapshot *snapshot);

struct view {
	enum sort_key sort;
	const char *filter; /* only lines that contain it, in any case */
	int width, height;  /* either may be WIDTH_UNLIMITED */
	/* Gets each line, which is safe on a terminal. */
	void (*put)(const char *line, bool is_heading);
};

void snapshot_show(const struct snapshot *snapshot, const struct view *view);
