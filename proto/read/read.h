/*
 * Reads traces, Perfetto's or Chrome JSON, plain or compressed, from any writer, into a sink.
 *
 * The sink gets the model of proto/event/event.h with all its guarantees. Before a call here
 * returns for good, the sink has been told that every track, thread and process is gone.
 */
#pragma once

#include "proto/event/encoder.h"
#include "proto/event/filter.h"

struct read_options {
	struct filter filter; /* its strings must outlive the reading */
	uint64_t last;        /* unless 0, only this many nanoseconds before the trace's end */
	/* Set this if the sink needs order only within each track. It is much faster. */
	bool any_order;
	/* Unless nullptr, arguments with other keys may be left out, which is faster too. */
	bool (*wants_argument)(struct text key);

	/* All of these may be nullptr. */
	void *context, *progress_context;
	const void *window_context;
	/* In bytes of input; `total` is 0 if unknown. Returning false stops with -ECANCELED. */
	bool (*progress)(void *context, uint64_t done, uint64_t total);
	/* Called before the first event, if the sink is only made once this much is known. */
	struct sink *(*start)(void *context, const struct encoder_options *found);
	/* Sets `since` and `until`, given the trace's clock and end. May return an error to free.
	 */
	char *(*window)(const void *context, const struct origin *origin, uint64_t end,
			struct filter *filter);
	/* Unless 0: while waiting for a pipe, input on this stops with -ECANCELED. */
	int cancel_fd;
};

/* How often the input had something of one kind that the event model has no room for. */
struct omission {
	const char *what; /* a plural, such as "object snapshots" */
	uint64_t count;
	bool may_be_spans; /* or parts of them, so sums of spans may be too low */
};

struct read_result {
	struct totals totals; /* of what the sink got */
	char *error;          /* on failure: the input's name, the offset and the cause */
	GPtrArray *warnings;  /* of strings, each with its input's name: a torn tail, for one */
	GArray *omissions;    /* of struct omission */
};

void read_result_clear(struct read_result *result);

struct read_input {
	const char *name; /* for messages */
	int fd;           /* borrowed; a file or a pipe */
};

/*
 * Reads the inputs as one trace: hosts are aligned by wall clock and kept apart, and the files of a
 * rotated series are joined. Returns 0 or a negative errno; either way `*ret` needs clearing.
 */
int read_traces(const struct read_input *inputs, size_t count, const struct read_options *options,
		struct sink *sink, struct read_result *ret);

/*
 * The same for a live stream that tracedd writes, fed in pieces of any size. Events reach the sink
 * as they come, so `last`, `any_order` and the callbacks do not apply.
 */
struct read_stream;

struct read_stream *read_stream_new(const char *name, const struct filter *filter,
				    struct sink *sink);
/* After a failure, only read_stream_finish() is of use, and it has the message. */
int read_stream_feed(struct read_stream *stream, const void *bytes, size_t size);
/* So far. */
struct totals read_stream_totals(const struct read_stream *stream);

/*
 * Makes the stream append the packets that it is fed to the output of `copy`, unchanged. Packets
 * that the sink appends there land before the one that it is being told of.
 */
void read_stream_copy_to(struct read_stream *stream, struct encoder *copy);
/* While the sink is told of a heap record that has no tail: gives it one in the copy. */
void read_stream_add_tail(struct read_stream *stream, struct text tail);
/* Of the track of a process that is not gone. */
uint64_t read_stream_uuid_of(const struct read_stream *stream, const struct process *process);

/* Frees the stream. `*ret` needs clearing. */
int read_stream_finish(struct read_stream *stream, struct read_result *ret);
