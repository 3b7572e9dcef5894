/* Splits the spans on one thread's own track by what the scheduler did with the thread. */
#pragma once

#include "proto/event/state.h"

/* Nanoseconds by enum state_kind. Unknown time is not counted: it is what remains. */
struct split {
	uint64_t ns[STATE_KINDS];
};

/* Of a row's spans, as far as they were on their threads' own tracks. */
struct splits {
	struct split total, self;
};

static inline uint64_t split_known(const struct split *split)
{
	return split->ns[STATE_RUNNING] + split->ns[STATE_PREEMPTED] + split->ns[STATE_SLEEPING];
}

/* How much of `whole_ns` was spent in that state, which may be the unknown one. */
static inline uint64_t split_part(const struct split *split, enum state_kind kind,
				  uint64_t whole_ns)
{
	return kind == STATE_UNKNOWN ? whole_ns - MIN(split_known(split), whole_ns)
				     : split->ns[kind];
}

static inline void split_add(struct split *sum, const struct split *more)
{
	for (unsigned kind = STATE_RUNNING; kind < STATE_KINDS; kind++)
		sum->ns[kind] += more->ns[kind];
}

struct splitter;

/* Spans may be open already. A span's `level` is how many enclose it. */
struct splitter *splitter_new(void);
void splitter_free(struct splitter *splitter);
void splitter_change(struct splitter *splitter, uint64_t time, enum state_kind kind);
void splitter_begin(struct splitter *splitter, unsigned level, uint64_t time);
/* Unless `row` is nullptr, adds the span to `*row`, which it allocates if that is nullptr. */
void splitter_end(struct splitter *splitter, unsigned level, uint64_t time, struct splits **row);
/* The span that has just ended at `level` has the same total as the open one at `outer`. */
void splitter_note_recursion(struct splitter *splitter, unsigned level, unsigned outer);
