/* Protocol buffers by hand, for the packets that are too frequent for protobuf-c. */
#pragma once

#include "proto/event/event.h"

/* A field's number and wire type, as they go in front of its value. */
#define VARINT_FIELD(number) ((number) << 3)
#define FIXED64_FIELD(number) ((number) << 3 | 1)
#define SIZED_FIELD(number) ((number) << 3 | 2)

enum field {
	TRACE_PACKET = SIZED_FIELD(1),

	PACKET_TIMESTAMP = VARINT_FIELD(8),
	PACKET_SEQUENCE_ID = VARINT_FIELD(10),
	PACKET_TRACK_EVENT = SIZED_FIELD(11),
	PACKET_CLOCK_ID = VARINT_FIELD(58),

	TRACK_EVENT_CATEGORY_IID = VARINT_FIELD(3),
	TRACK_EVENT_ANNOTATION = SIZED_FIELD(4),
	TRACK_EVENT_TYPE = VARINT_FIELD(9),
	TRACK_EVENT_NAME_IID = VARINT_FIELD(10),
	TRACK_EVENT_TRACK_UUID = VARINT_FIELD(11),
	TRACK_EVENT_EXTRA_COUNTER = VARINT_FIELD(12),
	TRACK_EVENT_NAME = SIZED_FIELD(23),
	TRACK_EVENT_INT_COUNTER = VARINT_FIELD(30),
	TRACK_EVENT_LOCATION_IID = VARINT_FIELD(34),
	TRACK_EVENT_DOUBLE_COUNTER = FIXED64_FIELD(44),
	TRACK_EVENT_FLOW = FIXED64_FIELD(47),
	TRACK_EVENT_FLOW_END = FIXED64_FIELD(48),

	ANNOTATION_NAME_IID = VARINT_FIELD(1),
	ANNOTATION_BOOL = VARINT_FIELD(2),
	ANNOTATION_UINT = VARINT_FIELD(3),
	ANNOTATION_INT = VARINT_FIELD(4),
	ANNOTATION_DOUBLE = FIXED64_FIELD(5),
	ANNOTATION_STRING = SIZED_FIELD(6),
	ANNOTATION_JSON = SIZED_FIELD(9),
	ANNOTATION_NAME = SIZED_FIELD(10),
	ANNOTATION_ENTRY = SIZED_FIELD(11),
};

enum event_type {
	TYPE_BEGIN = 1,
	TYPE_END,
	TYPE_INSTANT,
	TYPE_COUNTER
};

static_assert(TYPE_BEGIN == EVENT_BEGIN + 1 && TYPE_END == EVENT_END + 1 &&
		      TYPE_INSTANT == EVENT_INSTANT + 1 && TYPE_COUNTER == EVENT_COUNTER + 1,
	      "type_of() relies on it");

/* For any but a COMPLETE. */
static inline enum event_type type_of(const struct event *event)
{
	return (enum event_type)(event->kind + 1);
}

enum perfetto_clock {
	PERFETTO_REALTIME = 1,
	PERFETTO_MONOTONIC_COARSE = 4,
	PERFETTO_BOOTTIME = 6,
	PERFETTO_SEQUENCE_CLOCK = 64, /* each sequence has its own */
};

/* In tracedd's files, the uuids of counters and fibers have this bit, and no others do. */
#define PERFETTO_HASHED_UUID (UINT64_C(1) << 62)

static inline size_t varint_size(uint64_t value)
{
	return (unsigned)(70 - __builtin_clzll(value | 1)) * 37 >> 8; /* divided by 7 */
}

/* Each of these returns the end of what it wrote. */
static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

static inline uint8_t *put_number(uint8_t *at, unsigned field, uint64_t value)
{
	return put_varint(put_varint(at, field), value);
}

/* For a value that is large, or of no size to predict. Even a small one needs ten bytes of room. */
static inline uint8_t *put_wide_number(uint8_t *at, unsigned field, uint64_t value)
{
	const uint64_t more = 0x8080808080808080;
	uint64_t spread = (value & 0xfffffff) | (value & 0xfffffff0000000) << 4;
	size_t size = varint_size(value);

	spread = (spread & 0x00003fff00003fff) | (spread & 0x0fffc0000fffc000) << 2;
	spread = (spread & 0x007f007f007f007f) | (spread & 0x3f803f803f803f80) << 1;
	at = put_varint(at, field);
	if (size > sizeof(spread))
		return put_varint(store64(at, GUINT64_TO_LE(spread | more)), value >> 56);

	store64(at, GUINT64_TO_LE(spread | more >> 8 >> (64 - 8 * size)));
	return at + size;
}

static inline uint8_t *put_fixed64(uint8_t *at, unsigned field, uint64_t value)
{
	return store64(put_varint(at, field), GUINT64_TO_LE(value));
}

static inline uint8_t *put_bytes(uint8_t *at, unsigned field, struct text text)
{
	return mempcpy(put_number(at, field, text.size), text.bytes, text.size);
}

/* Starts a nested message and returns its body, which message_close() needs. */
static inline uint8_t *message_open(uint8_t *at, unsigned field)
{
	return put_varint(at, field) + 1;
}

/* Fills in the size. One byte was left for it, so the body of a long message moves up. */
static inline uint8_t *message_close(uint8_t *body, uint8_t *end)
{
	size_t size = (size_t)(end - body);

	if (G_LIKELY(size < 0x80)) {
		body[-1] = (uint8_t)size;
		return end;
	}
	memmove(body - 1 + varint_size(size), body, size);
	return put_varint(body - 1, size) + size;
}
