/*
 * Walks a protocol buffer's fields. protobuf-c would allocate for each packet, and has no limit
 * on nesting.
 */
#pragma once

#include "proto/perfetto/wire.h"

struct wire_field {
	uint64_t tag; /* as VARINT_FIELD() and its kin make them */
	uint64_t value;
	struct text text; /* of a sized field */
};

/* Returns what follows the number, or NULL if it is cut off or too long. */
static inline const uint8_t *get_varint(const uint8_t *at, const uint8_t *end, uint64_t *ret)
{
	uint64_t value = 0;

	if (G_LIKELY(at < end && *at < 0x80)) {
		*ret = *at;
		return at + 1;
	}
	for (unsigned shift = 0; at < end && shift < 64; shift += 7) {
		value |= (uint64_t)(*at & 0x7f) << shift;
		if (*at++ < 0x80) {
			*ret = value;
			return at;
		}
	}
	return NULL;
}

G_ALWAYS_INLINE static inline const uint8_t *get_field(const uint8_t *at, const uint8_t *end,
						       struct wire_field *ret)
{
	*ret = (struct wire_field){ .tag = 0 };
	at = get_varint(at, end, &ret->tag);
	if (G_UNLIKELY(!at || ret->tag < VARINT_FIELD(1)))
		return NULL;

	switch (ret->tag & 7) {
	case VARINT_FIELD(0):
		return get_varint(at, end, &ret->value);
	case SIZED_FIELD(0):
		at = get_varint(at, end, &ret->value);
		if (G_UNLIKELY(!at || ret->value > (size_t)(end - at)))
			return NULL;
		ret->text = (struct text){ (const char *)at, ret->value };
		return at + ret->value;
	case FIXED64_FIELD(0):
		if (end - at < 8)
			return NULL;
		ret->value = GUINT64_FROM_LE(load64(at));
		return at + 8;
	case 5: /* 32 bits, as no field has that we read */
		return end - at < 4 ? NULL : at + 4;
	default:
		return NULL;
	}
}

/* Takes the first field off `message`. False at its end, or with `*malformed` set. */
G_ALWAYS_INLINE static inline bool take_field(struct text *message, struct wire_field *ret,
					      bool *malformed)
{
	const uint8_t *at = (const uint8_t *)message->bytes, *end;

	if (message->size == 0)
		return false;

	end = at + message->size;
	at = get_field(at, end, ret);
	if (G_UNLIKELY(!at)) {
		*malformed = true;
		return false;
	}
	*message = (struct text){ (const char *)at, (size_t)(end - at) };
	return true;
}

#define FIELDS_FOREACH(field, message, malformed) \
	for (struct text rest_ = (message); take_field(&rest_, (field), (malformed));)
