/*
 * Chunks: one thread's records at rest, valid and in nanoseconds, but not yet nested or filtered.
 *
 * The format is that of shm/record.h. Deltas count from the chunk's first time and never go back,
 * a label lasts to the end of its chunk, and there is no RECORD_TIME or RECORD_PART.
 */
#pragma once

#include "proto/event/source.h"
#include "shm/gap.h"
#include "shm/record.h"

enum {
	CHUNK_SHARED = 1, /* may touch a fiber or an async operation */
	CHUNK_HAS_GAP = 2,
	CHUNK_EXITS = 4, /* ends with RECORD_EXIT */
};

/* In a chunk only: a change of state (see state.h), with the new one for the site. */
enum {
	RECORD_STATE = RECORD_TIME
};

/* Never changes once made, so sessions and dumps share it. */
struct chunk {
	uint32_t refs, size;
	uint32_t events, flags;
	uint64_t first, last;
	uint64_t categories; /* the category_bit() of each event */
	uint8_t bytes[];
};

static inline uint64_t category_bit(uint32_t index)
{
	return UINT64_C(1) << index % 64;
}

static inline struct chunk *chunk_ref(struct chunk *chunk)
{
	chunk->refs++;
	return chunk;
}

void chunk_unref(struct chunk *chunk);

struct record {
	uint64_t time;
	uint32_t tag, size;
	const uint8_t *payload;
};

static inline unsigned record_kind(const struct record *record)
{
	return record->tag & TAG_KIND;
}

static inline const struct site *record_site(const struct record *record,
					     const struct process *process)
{
	return process_site(process, record->tag >> TAG_SITE_SHIFT);
}

static inline struct gap record_gap(const struct record *record)
{
	struct gap gap;

	/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a gap always has its payload */
	memcpy(&gap, record->payload, sizeof(gap));
	return gap;
}

/* How many events the record says were lost. */
static inline uint64_t record_lost(const struct record *record)
{
	struct gap gap;

	if (record_kind(record) != RECORD_GAP)
		return 0;
	gap = record_gap(record);
	return gap_total(&gap);
}

/* The id of an async event, which is its first extra. */
static inline uint64_t record_async_id(const struct record *record)
{
	return record->size && record->payload[0] == EXTRA_ID ? load64(record->payload + 4) : 0;
}

/* Of the record at `at`, which has that tag. */
static inline const uint8_t *record_end(const uint8_t *at, uint32_t tag)
{
	return G_LIKELY(!(tag & TAG_PAYLOAD)) ? at + RECORD_HEAD
					      : at + RECORD_PAYLOAD_HEAD + load16(at + RECORD_HEAD);
}

/* Reads a chunk. */
struct cursor {
	const uint8_t *at, *end;
	uint64_t base;
	struct label label; /* of the record that was read last */
};

static inline void cursor_start(struct cursor *cursor, const struct chunk *chunk)
{
	cursor->at = chunk->bytes;
	cursor->end = chunk->bytes + chunk->size;
	cursor->base = chunk->first;
	cursor->label.context = cursor->label.group = cursor->label.fiber = 0;
	cursor->label.fiber_name[0] = '\0';
}

/* Of the next record, which must exist. */
static inline uint64_t cursor_time(const struct cursor *cursor)
{
	return cursor->base + load32(cursor->at);
}

/* False at the end, or at a record later than `until`. */
static inline bool cursor_next(struct cursor *cursor, uint64_t until, struct record *ret)
{
	while (cursor->at != cursor->end && cursor_time(cursor) <= until) {
		const uint8_t *at = cursor->at;

		*ret = (struct record){ .time = cursor_time(cursor), .tag = load32(at + 4) };
		if (G_LIKELY(!(ret->tag & TAG_PAYLOAD))) {
			cursor->at = at + RECORD_HEAD;
			return true;
		}

		ret->size = load16(at + RECORD_HEAD);
		ret->payload = at + RECORD_PAYLOAD_HEAD;
		cursor->at = ret->payload + ret->size;
		if (record_kind(ret) != RECORD_LABEL)
			return true;
		label_load(&cursor->label, ret->payload, ret->size);
	}
	return false;
}

enum {
	PACKER_CHUNK_SIZE = 8192
}; /* a chunk ends with the record that passes this */

/* Makes chunks, for one thread at a time. */
struct packer {
	/* Borrows the chunk. If there was no memory for it, `chunk` lives only for the call. */
	void (*deliver)(void *context, struct chunk *chunk, bool has_memory);
	void *context;
	struct label label;
	bool label_due;
	struct chunk *open; /* with room for twice PACKER_CHUNK_SIZE and the largest record */
};

void packer_init(struct packer *packer, void (*deliver)(void *, struct chunk *, bool));
void packer_free(struct packer *packer);
void packer_set_label(struct packer *packer, const struct label *label);
/*
 * Makes the open chunk ready for a record at `time`, which is not before its last, so that the
 * caller can append in place.
 */
void packer_prepare(struct packer *packer, uint64_t time);
/* `category` is nullptr unless the record is an event. */
void packer_put(struct packer *packer, const struct record *record,
		const struct category *category);
/* `gap` is in nanoseconds, and starts no earlier than the last record. */
void packer_put_gap(struct packer *packer, const struct gap *gap);
void packer_flush(struct packer *packer);
