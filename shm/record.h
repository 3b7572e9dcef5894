/*
 * Records: what a thread writes into its blocks and, once validated, what a session stores.
 *
 *	+-----------+-----------+ - - - - - -+- - - - - - - - -+
 *	| u32 delta | u32 tag   |  u16 size  |  payload        |   the last two with TAG_PAYLOAD
 *	+-----------+-----------+ - - - - - -+- - - - - - - - -+
 *
 * `delta` counts from the latest RECORD_TIME. `tag` is the kind, the TAG_ flags, and the site's id
 * from bit 8 up. Nothing is aligned. An event's payload is a run of extras:
 *
 *	u32 type | key << 8     key: an id in the site table, or 0
 *	u8 size, bytes          the key itself, if the type is an argument and `key` is 0
 *	u64 value               or, for text: u16 size, bytes
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum record_kind {
	RECORD_EXIT, /* the thread is gone; written by the daemon only */
	/* A program's events. */
	RECORD_BEGIN,
	RECORD_END,
	RECORD_INSTANT,
	RECORD_ANNOTATE,
	RECORD_COUNTER,
	RECORD_COMPLETE,
	RECORD_ASYNC_BEGIN,
	RECORD_ASYNC_INSTANT,
	RECORD_ASYNC_END,
	/* What happened to the thread. */
	RECORD_GAP, /* struct gap */
	RECORD_WAIT_BEGIN,
	RECORD_WAIT_END,
	/* State for the records that follow. */
	RECORD_TIME,  /* struct time_base */
	RECORD_LABEL, /* struct label, cut short after the name */
	RECORD_PART,  /* bytes that go in front of the next event's payload */

	/* In a chunk only: one of tracedd's own instants, with its number for the site. */
	RECORD_NOTICE = RECORD_PART,
};

enum {
	TAG_KIND = 0x0f,
	TAG_PAYLOAD = 0x10,
	TAG_CUT = 0x20,   /* text or extras were left out */
	TAG_NAMED = 0x40, /* has EXTRA_NAME; set by the daemon */
	TAG_TIMED = 0x80, /* has EXTRA_AT; set by the daemon */
	TAG_SITE_SHIFT = 8,
};

enum extra_type {
	EXTRA_INT = 1,
	EXTRA_UINT,
	EXTRA_DOUBLE,
	EXTRA_BOOL,
	EXTRA_POINTER,
	EXTRA_ID,
	EXTRA_START,
	EXTRA_AT,
	EXTRA_FLOW,
	EXTRA_FLOW_END,
	EXTRA_GLOBAL_FLOW,
	EXTRA_GLOBAL_FLOW_END,
	EXTRA_CPU_TIME, /* the thread's, in nanoseconds */
	EXTRA_STRING = 16,
	EXTRA_JSON,
	EXTRA_NAME,
	EXTRA_HEAP, /* see heap_record.h */
};

enum {
	RECORD_HEAD = 8,
	RECORD_PAYLOAD_HEAD = RECORD_HEAD + 2,
	EXTRA_WORD_SIZE = 4 + 8,
	EXTRA_KEY_SHIFT = 8,

	EVENT_EXTRAS_MAX = 128,
	EVENT_KEY_MAX = 128,
	EVENT_TEXT_MAX = 32 * 1024, /* all of an event's text together */
	EVENT_PAYLOAD_MAX =
		EVENT_TEXT_MAX + (EVENT_EXTRAS_MAX + 1) * (EXTRA_WORD_SIZE + 1 + EVENT_KEY_MAX),

	NAME_SIZE = 64, /* of a process, thread or fiber, with its NUL */
};

static_assert(EVENT_PAYLOAD_MAX <= UINT16_MAX, "a payload's size is 16 bits");

struct time_base {
	uint64_t stamp;
	uint64_t clock; /* enum clock_kind */
};

struct label {
	uint64_t context, group, fiber;
	char fiber_name[NAME_SIZE];
};

static inline bool record_is_event(unsigned kind)
{
	return kind >= RECORD_BEGIN && kind <= RECORD_ASYNC_END;
}

static inline bool extra_is_text(unsigned type)
{
	return type >= EXTRA_STRING;
}

static inline bool extra_is_argument(unsigned type)
{
	return type <= EXTRA_POINTER || type == EXTRA_STRING || type == EXTRA_JSON;
}

static inline bool extra_type_valid(unsigned type)
{
	return (type >= EXTRA_INT && type <= EXTRA_CPU_TIME) ||
	       (type >= EXTRA_STRING && type <= EXTRA_HEAP);
}

#define DEFINE_UNALIGNED(bits)                                                \
	static inline uint##bits##_t load##bits(const uint8_t *at)            \
	{                                                                     \
		uint##bits##_t value;                                         \
		memcpy(&value, at, sizeof(value));                            \
		return value;                                                 \
	}                                                                     \
	static inline uint8_t *store##bits(uint8_t *at, uint##bits##_t value) \
	{                                                                     \
		memcpy(at, &value, sizeof(value));                            \
		return at + sizeof(value);                                    \
	}
DEFINE_UNALIGNED(16)
DEFINE_UNALIGNED(32)
DEFINE_UNALIGNED(64)

/* Each of these returns the end of what it wrote. */
static inline uint8_t *record_put_head(uint8_t *at, uint32_t tag, uint64_t delta)
{
	return store64(at, (uint64_t)tag << 32 | delta);
}

static inline uint8_t *record_put(uint8_t *at, uint32_t tag, uint64_t delta, const void *payload,
				  size_t size)
{
	if (size == 0)
		return record_put_head(at, tag & ~(uint32_t)TAG_PAYLOAD, delta);

	at = store16(record_put_head(at, tag | TAG_PAYLOAD, delta), (uint16_t)size);
	memcpy(at, payload, size);
	return at + size;
}

static inline size_t label_size(const struct label *label)
{
	return offsetof(struct label, fiber_name) + strnlen(label->fiber_name, NAME_SIZE - 1);
}

/* `size` is below sizeof(struct label). */
static inline void label_load(struct label *label, const uint8_t *payload, size_t size)
{
	memcpy(label, payload, size);
	((char *)label)[size] = '\0';
}
