#include "proto/perfetto/heap_batch.h"

#include <errno.h>

#include "proto/perfetto/wire.h"

enum {
	BATCH_OP = HEAP_OPS - 1,
	BATCH_NEW_COUNT = 0x20, /* otherwise it has as many words as the last of its op */
	BATCH_TAIL = 0x40,
	BATCH_NEXT = 0x80, /* the first word is left out: it is one more than the last record's */

	/* These have no op. */
	BATCH_RESET = 0,
	BATCH_THREAD = 0x20,
};

enum {
	SIZE_BYTES = 3, /* padded, so that a batch can grow in place */
	PACKET_HEAD = 1 + SIZE_BYTES,
	BATCH_HEAD = PACKET_HEAD + 2 + SIZE_BYTES,
	BATCH_FULL = 32 * 1024,
	RECORD_ROOM = BATCH_HEAD + 32 + HEAP_WORDS_MAX * 10,
};

static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t code)
{
	return code >> 1 ^ -(code & 1);
}

/* Null pointers are common and far from all others, so 0 moves to the front of the codes. */
static inline uint64_t encode_word(uint64_t *last, uint64_t word)
{
	uint64_t code = zigzag(word - *last), of_zero = zigzag(-*last);

	if (word == 0)
		return 0;
	*last = word;
	return code + (code < of_zero);
}

static inline uint64_t decode_word(uint64_t *last, uint64_t code)
{
	return code == 0 ? 0 : (*last += unzigzag(code - (code <= zigzag(-*last))));
}

static inline uint64_t *last_words(struct heap_history *history, unsigned op)
{
	return history->words[history->sequence_id % HEAP_BATCH_LANES][op];
}

static void put_size(uint8_t *end, size_t size)
{
	end[-3] = (uint8_t)(size | 0x80);
	end[-2] = (uint8_t)(size >> 7 | 0x80);
	end[-1] = (uint8_t)(size >> 14);
}

/* Leaves the sizes to put_sizes(). */
static uint8_t *put_batch_head(uint8_t *packet)
{
	*packet = TRACE_PACKET;
	return put_varint(packet + PACKET_HEAD, SIZED_FIELD(HEAP_BATCH_FIELD)) + SIZE_BYTES;
}

static inline void put_sizes(uint8_t *packet, size_t size)
{
	put_size(packet + PACKET_HEAD, size - PACKET_HEAD);
	put_size(packet + BATCH_HEAD, size - BATCH_HEAD);
}

static uint8_t *put_record(struct heap_history *history, uint8_t *at, uint64_t time,
			   const struct heap_record *record)
{
	uint64_t *last = last_words(history, record->op);
	bool is_next = record->count > 0 && record->words[0] == history->first_word + 1;
	bool has_new_count = record->count != history->counts[record->op];

	*at++ = (uint8_t)(record->op | (has_new_count ? BATCH_NEW_COUNT : 0) |
			  (record->tail.size ? BATCH_TAIL : 0) | (is_next ? BATCH_NEXT : 0));
	at = put_varint(at, zigzag(time - history->time));
	if (has_new_count)
		*at++ = history->counts[record->op] = (uint8_t)record->count;
	if (is_next)
		last[0] = record->words[0];
	for (unsigned i = is_next; i < record->count; i++)
		at = put_varint(at, encode_word(&last[i], record->words[i]));
	if (record->tail.size)
		at = mempcpy(put_varint(at, record->tail.size), record->tail.bytes,
			     record->tail.size);

	history->time = time;
	history->first_word = record->count > 0 ? record->words[0] : 0;
	return at;
}

void heap_batch_write(struct heap_batch_writer *writer, struct encoder *encoder,
		      uint32_t sequence_id, uint64_t time, const struct heap_record *record)
{
	uint8_t *at = (uint8_t *)encoder_reserve(encoder, RECORD_ROOM + record->tail.size);
	GString *out = encoder->out;
	bool is_first = writer->end == 0;

	if (is_first || writer->end != out->len || writer->piece != encoder->pieces_taken ||
	    writer->end - writer->start >= BATCH_FULL) {
		writer->start = out->len;
		writer->piece = encoder->pieces_taken;
		at = put_batch_head(at);
	}
	if (is_first)
		*at++ = BATCH_RESET;
	if (sequence_id != writer->history.sequence_id) {
		*at++ = BATCH_THREAD;
		at = put_varint(at, writer->history.sequence_id = sequence_id);
	}
	encoder_commit(encoder, (char *)put_record(&writer->history, at, time, record));

	writer->end = out->len;
	put_sizes((uint8_t *)out->str + writer->start, writer->end - writer->start);
}

struct input {
	const uint8_t *at, *end;
	bool is_damaged;
};

static inline uint64_t take_varint(struct input *input)
{
	uint64_t value = 0;

	if (G_LIKELY(input->at < input->end && *input->at < 0x80))
		return *input->at++;
	for (unsigned shift = 0; input->at < input->end && shift < 64; shift += 7) {
		uint8_t byte = *input->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	input->is_damaged = true;
	return 0;
}

static inline bool take_record(struct heap_history *history, struct input *input, unsigned head,
			       struct heap_record *ret)
{
	unsigned op = head & BATCH_OP, i = 0;
	uint64_t *last = last_words(history, op), count, tail_size;

	history->time += unzigzag(take_varint(input));
	count = head & BATCH_NEW_COUNT ? take_varint(input) : history->counts[op];
	if (count > HEAP_WORDS_MAX || history->time > INT64_MAX)
		return false;

	ret->op = op;
	ret->count = history->counts[op] = (uint8_t)count;
	memset(ret->words, 0, sizeof(ret->words));
	if ((head & BATCH_NEXT) && count > 0)
		ret->words[i++] = last[0] = history->first_word + 1;
	for (; i < count; i++)
		ret->words[i] = decode_word(&last[i], take_varint(input));
	history->first_word = ret->words[0];

	tail_size = head & BATCH_TAIL ? take_varint(input) : 0;
	if (tail_size > HEAP_TAIL_MAX || tail_size > (size_t)(input->end - input->at))
		return false;
	ret->tail = (struct text){ (const char *)input->at, tail_size };
	input->at += tail_size;
	return !input->is_damaged;
}

void heap_batch_open(struct heap_batch_reader *reader, struct text batch)
{
	reader->at = reader->copied = (const uint8_t *)batch.bytes;
	reader->end = reader->at + batch.size;
}

int heap_batch_read(struct heap_batch_reader *reader, struct heap_record *ret)
{
	struct heap_history *history = &reader->history;
	struct input input = { reader->at, reader->end, false };

	while (input.at < input.end) {
		unsigned head = *(reader->record = input.at++);

		if (G_LIKELY(head & BATCH_OP)) {
			if (!take_record(history, &input, head, ret))
				return -EBADMSG;
			reader->at = input.at;
			return 1;
		}

		if (head == BATCH_THREAD)
			history->sequence_id = (uint32_t)take_varint(&input);
		else if (head == BATCH_RESET)
			memset(history, 0, sizeof(*history));
		else
			return -EBADMSG;
	}
	reader->at = input.at;
	return input.is_damaged ? -EBADMSG : 0;
}

/* Tails are no part of the history, and that goes on from batch to batch. */
void heap_batch_copy(struct heap_batch_reader *reader, GString *out, struct text tail)
{
	size_t start = out->len, size = (size_t)(reader->at - reader->copied);
	uint8_t *packet, *at;

	if (size == 0)
		return;

	packet = (uint8_t *)g_string_set_size(out, start + RECORD_ROOM + size + tail.size)->str +
		 start;
	at = mempcpy(put_batch_head(packet), reader->copied, size);
	if (tail.bytes) {
		at[reader->record - reader->at] |= BATCH_TAIL;
		at = mempcpy(put_varint(at, tail.size), tail.bytes, tail.size);
	}
	put_sizes(packet, (size_t)(at - packet));
	g_string_truncate(out, start + (size_t)(at - packet));
	reader->copied = reader->at;
}
