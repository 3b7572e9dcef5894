/* The heap records of shm/heap_record.h, as sinks meet them. */
#pragma once

#include "proto/event/event.h"
#include "shm/heap_record.h"

enum {
	HEAP_EXTRA_HEAD = 4 + 2,
	HEAP_TAIL_MAX = EVENT_TEXT_MAX,
	HEAP_EXTRA_MAX = HEAP_EXTRA_HEAD + HEAP_RECORD_HEAD + HEAP_WORDS_MAX * 8 + HEAP_TAIL_MAX,
};

struct heap_record {
	unsigned op, count;
	uint64_t words[HEAP_WORDS_MAX]; /* 0 from `count` on */
	struct text tail;
};

static inline bool heap_record_is_collected(const struct heap_record *record)
{
	return record->op < HEAP_MALLOC_FIRST;
}

static inline uint64_t heap_record_heap_id(const struct heap_record *collected)
{
	return collected->words[0] >> HEAP_ID_SHIFT;
}

/* Sends a counter value of the process that the event `record` is from. */
void heap_send_counter(struct sink *sink, const struct event *record, uint64_t time,
		       const char *name, uint64_t value);

/* False unless the event is a well-formed heap record. The tail points into the event. */
static inline bool heap_record_read(const struct event *event, struct heap_record *ret)
{
	const uint8_t *text;
	size_t size, used;

	if (!event_is_heap_record(event))
		return false;

	text = event->extras + HEAP_EXTRA_HEAD;
	size = load16(text - sizeof(uint16_t));
	if (size < HEAP_RECORD_HEAD)
		return false;

	ret->op = text[0];
	ret->count = text[1];
	used = HEAP_RECORD_HEAD + ret->count * sizeof(uint64_t);
	if (ret->op == 0 || ret->op >= HEAP_OPS || ret->count > HEAP_WORDS_MAX || used > size ||
	    size - used > HEAP_TAIL_MAX)
		return false;

	/* Word by word: a copy of unknown size costs more than all the rest. */
#pragma GCC unroll 6
	for (size_t i = 0; i < HEAP_WORDS_MAX; i++)
		ret->words[i] =
			i < ret->count ? load64(text + HEAP_RECORD_HEAD + i * sizeof(uint64_t)) : 0;
	ret->tail = (struct text){ (const char *)text + used, size - used };
	return true;
}

/* Writes the extras of the record's event, at most HEAP_EXTRA_MAX bytes, and returns their size. */
static inline uint32_t heap_record_write(uint8_t *extras, const struct heap_record *record)
{
	uint8_t *text = extras + HEAP_EXTRA_HEAD;
	uint8_t *end = heap_record_put(text, record->op, record->words, record->count);

	if (record->tail.size > 0)
		end = mempcpy(end, record->tail.bytes, record->tail.size);
	store16(store32(extras, EXTRA_HEAP), (uint16_t)(end - text));
	return (uint32_t)(end - extras);
}
