/* One file of an export: its encoder, and the pieces on their way from that to its output. */
#pragma once

#include "daemon/output.h"
#include "proto/output/format.h"

struct trace_file {
	struct format *format;
	struct output *output; /* nullptr until it has been given one, and once it is done */
	char *name;
	struct totals totals;
	uint64_t bytes; /* written */
	char *error;    /* a sentence */
	bool is_finished, is_done;

	void (*on_progress)(void *context);
	void *context;
	struct format_options options;
	GString *spare;
	uint64_t taken; /* from the format, after compression */
	uint64_t flush_due;
	bool last_piece_taken;
};

struct trace_file *trace_file_new(const struct format_options *options, void (*on_progress)(void *),
				  void *context);
void trace_file_free(struct trace_file *file);
/* Takes over `fd`. */
void trace_file_open(struct trace_file *file, struct outputs *outputs, int fd, const char *name);
/* No more events will come. */
void trace_file_finish(struct trace_file *file, const struct totals *totals);
/* Starts the next write if one is due, or notes that the file is done. */
void trace_file_flush(struct trace_file *file, size_t piece_size);

bool trace_file_is_due(const struct trace_file *file);
/* How large it will be at least, with what is encoded so far. */
uint64_t trace_file_size(const struct trace_file *file);
