/*
 * Judges a Perfetto or JSON file with Perfetto's own trace_processor; without it the test is
 *skipped. A run takes about a second, so ask everything at once:
 *
 *	assert_trace("out.pftrace",
 *		     "SELECT count(*) FROM slice", "2",
 *		     "SELECT name || ' ' || args FROM event ORDER BY ts", "outer a=1 b=x\n" "inner
 *");
 *
 * A query has one column. Its answer is its rows with newlines between them, and nullptr reads
 * "nullptr". The test fails unless the file imports cleanly; a data-loss notice counts as clean
 * only in a file that has a "tracedd: events lost" or "tracedd: switches lost" instant.
 *
 * Beside Perfetto's tables there are these views:
 *
 *	argument  slice_id, key (without "debug." or "args."), type, value (as text)
 *	span_state  a slice's id and name; a state's name, cpu and ts; and the ns that they share
 *	event     slice's id, ts, dur, depth, category, name, track_id and parent_id; and
 *	          parent, track, thread, process (their names), tid (nullptr off a thread's track),
 *pid, args ("key=value key=value", by key)
 */
#pragma once

#include "tests/support/test.h"

/* Takes pairs of a query and the answer that it must have. */
#define assert_trace(path, ...) assert_trace_at(__FILE__, __LINE__, path, STRING_LIST(__VA_ARGS__))
/* Takes queries, and returns an array of their answers. */
#define query_trace(path, ...) query_trace_at(__FILE__, __LINE__, path, STRING_LIST(__VA_ARGS__))

/* Fails with the first line that differs. */
#define assert_same_lines(actual, expected) \
	assert_same_lines_at(__FILE__, __LINE__, #actual, actual, expected)

/* NOLINTNEXTLINE(bugprone-suspicious-missing-comma): long queries are split on purpose */
#define STRING_LIST(...) ((const char *const[]){ __VA_ARGS__, nullptr })

void assert_trace_at(const char *file, int line, const char *path, const char *const *pairs);
char **query_trace_at(const char *file, int line, const char *path, const char *const *queries);
void assert_same_lines_at(const char *file, int line, const char *what, const char *actual,
			  const char *expected);
