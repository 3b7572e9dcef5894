/*
 * Heap records in a Perfetto file: runs of them in a packet field that Perfetto ignores.
 *
 * A batch is a series of items, each starting with a byte. All numbers are varints.
 *
 *	BATCH_RESET                 forget all that earlier batches said; starts a file's first
 *	BATCH_THREAD, sequence id   the following records are from that packet sequence's thread
 *	op and BATCH_ flags, time, [count], words, [the tail's size and bytes]
 *
 * The time is a signed difference from the record before, and a word from its last value other
 * than 0 in a record of that op and lane.
 */
#pragma once

#include "proto/event/encoder.h"
#include "proto/heap/record.h"

enum {
	HEAP_BATCH_FIELD = 1988, /* of TracePacket */
	HEAP_BATCH_LANES = 16,   /* threads share them by sequence id */
};

/* What both sides remember from record to record, across batches. Starts as zeros. */
struct heap_history {
	uint64_t time, first_word;
	uint32_t sequence_id;
	uint8_t counts[HEAP_OPS];
	uint64_t words[HEAP_BATCH_LANES][HEAP_OPS][HEAP_WORDS_MAX];
};

/* Starts as zeros. */
struct heap_batch_writer {
	struct heap_history history;
	size_t start, end; /* of the last batch's packet */
	uint64_t piece;    /* that it is in */
};

/* Adds the record to the batch that ends the encoder's output, or else starts one there. */
void heap_batch_write(struct heap_batch_writer *writer, struct encoder *encoder,
		      uint32_t sequence_id, uint64_t time, const struct heap_record *record);

/* Starts as zeros. */
struct heap_batch_reader {
	struct heap_history history;
	const uint8_t *at, *end;
	const uint8_t *record,
		*copied; /* the start of the last that was read; how far it is copied */
};

void heap_batch_open(struct heap_batch_reader *reader, struct text batch);
/*
 * Reads the next record, and leaves its time and sequence id in the history. Returns 1, or 0 at the
 * end, or -EBADMSG.
 */
int heap_batch_read(struct heap_batch_reader *reader, struct heap_record *ret);
/*
 * Appends a packet with the part of the batch that has been read and not yet copied. The last
 * record gets `tail`, if that has bytes; it must have had none.
 */
void heap_batch_copy(struct heap_batch_reader *reader, GString *out, struct text tail);
