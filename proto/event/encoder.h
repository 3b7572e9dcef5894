/* A sink that turns events into the bytes of one format. It does no input or output itself. */
#pragma once

#include "proto/event/event.h"
#include "proto/event/origin.h"
#include "proto/text/append.h"

struct encoder {
	struct sink sink;
	/*
	 * What is encoded so far, starting with the format's header. Between calls it ends on a
	 * whole packet or line, and the caller may empty it or put another string in its place.
	 */
	GString *out;
	uint64_t pieces_taken; /* the caller counts each time that it does so */
	uint64_t heap_records_left_out, states_left_out;
	/* Appends what ends the file. No event follows. */
	void (*finish)(struct encoder *encoder, const struct totals *totals);
	/* How much of a piece of output that was cut off after `size` bytes is whole. */
	size_t (*whole_prefix)(const char *bytes, size_t size);
	void (*free)(struct encoder *encoder);
};

struct encoder_options {
	bool cpu_time; /* otherwise EXTRA_CPU_TIME, which another session asked for, is ignored */
	const struct origin *origin; /* nullptr for here and now */
};

/* Room for `size` more bytes; encoder_commit() then takes the end of what was written there. */
static inline char *encoder_reserve(struct encoder *encoder, size_t size)
{
	return string_reserve(encoder->out, size);
}

static inline void encoder_commit(struct encoder *encoder, const char *end)
{
	encoder->out->len = (size_t)(end - encoder->out->str);
}
