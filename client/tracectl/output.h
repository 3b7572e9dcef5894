/*
 * Where a trace goes. tracectl opens it with the user's rights and the daemon gets the descriptor.
 *
 * A file that exists is not touched until output_commit(): the trace grows beside it and then
 * takes its place. The descriptor holds an flock(), which lasts as long as the daemon's copy.
 */
#pragma once

#include "client/tracectl/arguments.h"

struct output {
	int fd;
	Control__Output request; /* how to write it; its name is absolute, for `status` */
	char *name;              /* what the user calls it */
	bool is_stdout;

	char *created;  /* the file that tracectl made, until that is there to stay */
	char *replaced; /* the file whose place it will take */
	int replaced_fd;
};

#define OUTPUT_CLOSED { .fd = -1, .replaced_fd = -1 }

/* Opens what -o names, or a new file with a dated name. Closing is needed whatever the result. */
int output_open(struct output *output, const struct arguments *arguments);
/* For -o as a folder: its description, which has no descriptor, and a numbered new file in it. */
void output_describe_folder(struct output *output, const struct arguments *arguments);
int output_open_in_folder(struct output *output, const struct arguments *arguments,
			  uint64_t number);
int output_open_stdout(struct output *output, Control__Output__Format format);
/* Takes over a descriptor, for a Perfetto trace. */
void output_adopt(struct output *output, int fd, const char *name);
int output_open_trace_marker(struct output *output);

/* The trace is good: it stays, under the name that was asked for. */
int output_commit(struct output *output);
/* The trace is cut short: it stays, unless it is empty, but replaces nothing. Says where it is. */
void output_keep_partial(struct output *output);
/* Removes a file that was neither committed nor kept. */
void output_close(struct output *output);

/* Writes all of it, for what tracectl encodes itself. Returns 0 or a negative errno. */
int output_write(int fd, const GString *bytes);
