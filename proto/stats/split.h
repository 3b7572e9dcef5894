/* Splits the spans on one thread's own track by what the scheduler did with the thread. */
#pragma once

#include "proto/event/state.h"

/* Nanoseconds by enum state_kind. Unknown time is not counted: it is what remains. */
struct split {
	uint64_t ns[STATE_KINDS];
};

static inline uint64_t split_known(const struct split *split)
{
	return split->ns[STATE_RUNNING] + split->ns[STATE_PREEMPTED] + split->ns[STATE_SLEEPING];
}

struct splitter;

/* Spans may be open already. A span's `level` is how many enclose it. */
struct splitter *splitter_new(void);
void splitter_free(struct splitter *splitter);
void splitter_change(struct splitter *splitter, uint64_t time, enum state_kind kind);
void splitter_begin(struct splitter *splitter, unsigned level, uint64_t time);
/* Adds the span to `total`, unless that is NULL, but for what spans inside it have added there. */
void splitter_end(struct splitter *splitter, unsigned level, uint64_t time, struct split *total);
/* The span that has just ended at `level` has the same total as the open one at `outer`. */
void splitter_note_recursion(struct splitter *splitter, unsigned level, unsigned outer);
