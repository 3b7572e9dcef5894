/* A daemon in the test's $TRACEDD_DIR. Freeze, thaw or kill it like any other child. */
#pragma once

#include "tests/support/child.h"

/*
 * Returns once it listens. If it is still there when the test ends, it is stopped, and the test
 * fails unless it exits with status 0.
 */
struct child *start_daemon(const char *options);
/* `wrapper` is a command that executes it, such as prlimit. */
struct child *start_daemon_under(const char *wrapper, const char *options);
/* Sends SIGTERM. The test fails unless it exits with status 0. */
void stop_daemon(struct child *daemon);
unsigned count_descriptors(const struct child *daemon);

/* `tracectl status --json` through a jq filter, as raw text without the last newline. */
const char *ask_status(const char *filter);
/* The N of "N events", "N lost" or "N overwritten" in tracectl's summary; 0 if it has none. */
uint64_t summary_count(const char *summary, const char *what);
