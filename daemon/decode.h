/* Validates a thread's records, once for all sessions, and packs them with times in nanoseconds. */
#pragma once

#include "daemon/catalog.h"
#include "daemon/timebase.h"
#include "proto/event/chunk.h"

struct decoder {
	struct thread *thread;
	struct time_base base;
	uint64_t last;
	struct label label;
	GByteArray *parts;   /* of an event that is not complete yet */
	bool may_lack_parts; /* an earlier daemon may have taken those of the first event */
	uint32_t gap_number;
};

struct decode_context {
	struct catalog *catalog;
	const struct timebase *timebase;
	struct packer *packer; /* with the thread's label set */
	bool final;            /* nothing may be left for later */
	uint64_t until;        /* UINT64_MAX, unless this drain ends before the cut */
};

/* Takes over the reference. */
void decoder_init(struct decoder *decoder, struct thread *thread);
void decoder_free(struct decoder *decoder, struct catalog *catalog);

/*
 * `bytes` is a private copy, which it overwrites. Returns how many of them it took, fewer than
 * `size` if the rest is from after the cut or `until`, or -EBADMSG.
 */
ssize_t decode_records(struct decoder *decoder, const struct decode_context *context,
		       uint8_t *bytes, size_t size);
/* For a gap as a client wrote it. Returns 0 or -EBADMSG. */
int decode_gap(struct decoder *decoder, const struct decode_context *context, struct gap *gap);
