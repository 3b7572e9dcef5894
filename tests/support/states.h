/* For tests of --sched, which drive tests/e2e/programs/switcher.c. */
#pragma once

#include "tests/support/daemon.h"
#include "tests/support/trace.h"

/* Skips the test where the kernel gives a user no context switches. */
void require_switches(void);
/* Returns once a running daemon knows it. `wrapper` goes in front of the command. */
struct child *start_switcher(const char *wrapper);

/* In what `tracectl report ARGUMENTS` says of one span. */
struct span_split {
	uint64_t count, total, running, preempted, sleeping, unknown;
};
struct span_split report_split(const char *arguments, const char *name);

/* A query and its answer for assert_trace(): `report` splits every span as trace_processor does. */
#define SAME_SPLIT_AS_REPORT(path) split_query, split_table(path)
extern const char split_query[];
const char *split_table(const char *arguments);

/* The same: no two threads are on one CPU at once, and every state has an end. */
#define STATES_ARE_SOUND                                                                        \
	"SELECT (SELECT count(*) FROM (SELECT ts + dur - lead(ts) OVER"                         \
	"  (PARTITION BY cpu ORDER BY ts, dur) AS ns FROM sched WHERE utid != 0) WHERE ns > 0)" \
	" + (SELECT count(*) FROM thread_state WHERE dur < 0 AND utid != 0 AND state != 'x')",  \
		"0"
