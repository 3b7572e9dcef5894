/*
 * The statistics accumulator: a sink that sums spans into a profile.
 *
 * A span counts when it ends. Its self time is its duration less that of its direct children,
 * whether those count or not, so a filter chooses spans and changes none. A row's total is the
 * time that its counted spans cover on each track, which takes recursion once.
 */
#pragma once

#include "proto/event/filter.h"
#include "proto/stats/profile.h"

struct stats_options {
	/*
	 * A span passes the window if it ends there. Choosing processes is left to the source. The
	 * patterns outlive all profiles.
	 */
	struct filter filter;
	unsigned grouping; /* enum grouping */
	bool tree;         /* a row for each call path */
};

/* The spans that are not in the rows, since the start. */
struct omissions {
	uint64_t open, truncated;
	/* Whole spans, under the first filter that refused them. */
	uint64_t other_category, other_context, outside_window, too_short;
	uint64_t folded_unmeasured;   /* folded ones, which a least duration cannot judge */
	uint64_t first_end, last_end; /* of those outside the window */
	bool has_states, has_lost_switches;
};

struct open_span {
	struct row *row;
	uint64_t start;

	/* The accumulator's own. */
	uint64_t children_ns;
	uint64_t recursed_ns; /* that spans inside it have added to its row's total */
	uint64_t outer_names; /* a bit for the hash of each name that encloses it */
};

/* The spans that are open on one track, outermost first. */
struct open_spans {
	struct thread *thread; /* on a shared track, its first user */
	struct track *track;   /* nullptr for the thread's own */
	struct open_span *spans;
	unsigned depth;
	/* These start afresh at stats_take(). */
	bool has_begun;
	uint64_t last_end;
};

struct stats;

struct stats *stats_new(const struct stats_options *options);
void stats_free(struct stats *stats);
/* It uses the `sink_word` of tracks. */
struct sink *stats_sink(struct stats *stats);
/* Whether an argument with this key makes a difference to the sums. */
bool stats_wants_argument(struct text key);
/* For a filter whose times were not known at first. */
void stats_set_window(struct stats *stats, uint64_t since, uint64_t until);

/* Hands over the profile so far, and starts an empty one. Open spans count when they end. */
struct profile *stats_take(struct stats *stats);
struct omissions stats_omissions(const struct stats *stats);
/* The struct open_spans of each track, valid until the next call. The caller frees the array. */
GPtrArray *stats_tracks(const struct stats *stats);
