/*
 * Option values as people type them.
 *
 * Each parser returns nullptr and the value, or what is wrong with the text and how to write it.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "proto/control/control.pb-c.h"

/* One moment on the wall clock and on the traces' clock, to convert between them. */
struct now {
	GDateTime *wall;
	uint64_t boottime_ns;
};

/* "500ms", "1.5s", "2 min", "1h30m". */
const char *parse_duration(const char *text, uint64_t *ret_ns);
/* A time of day, an ISO 8601 date, "5s ago" or a trace timestamp, as CLOCK_BOOTTIME. */
const char *parse_time(const char *text, const struct now *now, uint64_t *ret_ns);
/* Decimal, or hexadecimal after "0x". Negative numbers wrap around, as in the traced program. */
const char *parse_id(const char *text, uint64_t *ret);
const char *parse_pid(const char *text, int32_t *ret);
const char *parse_buffer_size(const char *text, uint64_t *ret);
/* "10%", "2.5 %", "10". */
const char *parse_percentage(const char *text, double *ret);
/* "crash", "NAME" or "NAME>DURATION". The rule borrows `text`, and the caller frees its name. */
const char *parse_rule(char *text, Control__Rule *ret);
const char *session_name_problem(const char *name);
