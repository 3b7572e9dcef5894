/*
 * Runs commands for a test. Each is a printf format for a line of /bin/sh, so it may set variables,
 * quote and redirect. A sanitizer's report on a command's stderr fails the test.
 */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "tests/support/test.h"

struct result {
	int status; /* the exit status, or 128 plus the signal */
	const char *out, *err;
	size_t out_size;
};

/* A command that runs beside the test, with pipes for stdin and stdout. */
struct child {
	pid_t pid;
	FILE *in, *out;
	const char *command, *err_path;
	bool reaped;
};

/* Runs a command to its end. */
G_GNUC_PRINTF(1, 2) struct result shell(const char *format, ...);
/* The same, and the test fails unless its status is 0. */
#define shell_ok(...) assert_success_at(__FILE__, __LINE__, formatted(__VA_ARGS__))

/* The shell executes it in its own place, so `pid` is the command's. Set variables with env. */
G_GNUC_PRINTF(1, 2) struct child *start_child(const char *format, ...);
/* The next line of its stdout, without the newline. The test fails if there is none. */
const char *hear(struct child *child);
/* Writes a line to its stdin. */
G_GNUC_PRINTF(2, 3) void tell(struct child *child, const char *format, ...);
/* Writes a line and waits for the answer: how a test steps a program without sleeping. */
G_GNUC_PRINTF(2, 3) const char *ask(struct child *child, const char *format, ...);
/* What it has written to stderr so far. */
const char *errors_of(const struct child *child);

/* Returns once it has stopped. */
void freeze(struct child *child);
void thaw(struct child *child);
/* Closes its stdin, reads the rest of its stdout and waits for its end. */
struct result finish(struct child *child);
/* Sends the signal first. */
struct result finish_with(struct child *child, int signal);

struct result assert_success_at(const char *file, int line, const char *command);
