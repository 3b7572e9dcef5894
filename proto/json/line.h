/* The two ends of a line in a Chrome JSON file. In between, each member starts with a comma. */
#pragma once

#include "proto/text/append.h"
#include "proto/text/digits.h"

/* A moment on a thread's row, or on a lane. */
struct place {
	uint64_t time;
	int32_t pid, tid;
};

enum {
	LINE_HEAD_MAX = 128
};

/* Nanoseconds as microseconds, the format's unit. */
static inline char *put_microseconds(char *at, uint64_t time)
{
	return put_triple(PUT_LITERAL(put_uint(at, time / 1000), "."), (uint32_t)(time % 1000));
}

static inline char *line_put_phase(char *at, char phase)
{
	at = PUT_LITERAL(at, "{\"ph\":\"");
	*at++ = phase;
	return PUT_LITERAL(at, "\",\"ts\":");
}

static inline char *line_put_row(char *at, int32_t pid, int32_t tid)
{
	at = put_int(PUT_LITERAL(at, ",\"pid\":"), pid);
	return put_int(PUT_LITERAL(at, ",\"tid\":"), tid);
}

static inline void line_start(GString *out, char phase, struct place place)
{
	char *at = line_put_phase(string_reserve(out, LINE_HEAD_MAX), phase);

	string_commit(out, line_put_row(put_microseconds(at, place.time), place.pid, place.tid));
}

static inline void line_end(GString *out)
{
	APPEND_LITERAL(out, "},\n");
}

void line_start_metadata(GString *out, const char *what, int32_t pid, int32_t tid);
/* A whole line that sets a "thread_name" or a "process_name". The last one in the file wins. */
void line_append_name(GString *out, const char *what, int32_t pid, int32_t tid, const char *name);
/* Lets tracedd's reader forget a thread or a lane; or with tid 0, a process. */
void line_append_gone(GString *out, int32_t pid, int32_t tid);
