/* Turns a call's extras into an event's payload. */
#pragma once

#include <tracedd.h>

#include "shm/record.h"

/* In tracedd_extra.type: tracedd_format() had to cut the text. */
enum {
	EXTRA_WAS_CUT = 0x100
};

static inline unsigned extra_type(const struct tracedd_extra *extra)
{
	return extra->type & ~(unsigned)EXTRA_WAS_CUT;
}

static inline uint8_t *extra_put_text(uint8_t *at, const char *text, size_t size)
{
	return mempcpy(store16(at, (uint16_t)size), text, size);
}

/* Up to one more than `limit`. */
static inline size_t extra_text_size(const struct tracedd_extra *extra, size_t limit)
{
	return extra->size == TRACEDD_UNTIL_NUL ? strnlen(extra->value.text, limit + 1)
						: extra->size;
}

/*
 * Writes any extras into `payload`, which has EVENT_PAYLOAD_MAX bytes, and returns the end. Keys
 * have the ids from `first_key` on, or with 0 are copied. Adds TAG_CUT to `*tag` if it must.
 */
uint8_t *extras_encode(uint8_t *payload, const struct tracedd_extra *extras, size_t count,
		       uint32_t first_key, uint32_t *tag);
