/* Turns the bytes of one file into items. It does no input itself. */
#pragma once

#include <errno.h>
#include <sys/types.h>

#include "proto/read/draft.h"

enum {
	DECODER_PIECE_MAX = 64 * 1024 * 1024 /* of one packet, or one string of JSON */
};

struct decoder_setup {
	struct cast *cast;
	struct stage *next;
	struct read_result *remarks;
	uint64_t host_salt, file_salt;           /* keep ids apart from those of other inputs */
	bool is_continued;                       /* by another file, so nothing is gone yet */
	bool (*wants_argument)(struct text key); /* as in struct read_options */
};

struct decoder {
	/*
	 * Returns how many bytes it has used; the rest must come again, with more. On failure it
	 * returns a negative errno and sets `problem`, and `problem_at` to an index in `bytes`.
	 */
	ssize_t (*feed)(struct decoder *decoder, const uint8_t *bytes, size_t size, bool last);
	/*
	 * nullptr, or the decoder must first go through a file of another writer to learn what
	 * comes too late in it. Call this before and after that pass.
	 */
	void (*learn)(struct decoder *decoder, bool on);
	void (*free)(struct decoder *decoder);

	struct decoder_setup setup;
	struct draft draft;
	char *problem;
	size_t problem_at;

	/* What it has found. */
	bool is_trace, is_torn;
	bool cpu_time;
	struct origin origin;
	uint64_t timeless;          /* events whose time is missing, no number or out of range */
	uint64_t lost, overwritten; /* as the file sums them up */
};

struct decoder *perfetto_decoder_new(const struct decoder_setup *setup);
struct decoder *json_decoder_new(const struct decoder_setup *setup);

void decoder_prepare(struct decoder *decoder, const struct decoder_setup *setup);
void decoder_destroy(struct decoder *decoder);
/* Feeds `*bytes` to a decoder and takes off what it has used. `*offset` counts that. */
int decoder_feed(struct decoder *decoder, const char *name, GByteArray *bytes, uint64_t *offset,
		 bool last, bool is_unpacked);
/* Returns -EBADMSG. */
int decoder_fail(struct decoder *decoder, size_t at, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Passes the draft on. */
void decoder_emit(struct decoder *decoder);
/* For a member of struct origin. */
void decoder_copy_text(char *to, size_t size, struct text text);

static inline void decoder_omit(struct decoder *decoder, const char *what)
{
	remarks_omit(decoder->setup.remarks, what);
}

static inline void decoder_omit_span(struct decoder *decoder, const char *what)
{
	remarks_omit_span(decoder->setup.remarks, what);
}
