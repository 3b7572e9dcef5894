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

/* Ids take ten bytes, so the first eight are put together at once. */
static inline const uint8_t *get_long_varint(const uint8_t *at, const uint8_t *end, uint64_t *ret)
{
	const uint64_t more = 0x8080808080808080;
	uint64_t value = 0;
	unsigned shift = 0;

	if (end - at > 8 && (load64(at) & more) == more) {
		value = GUINT64_FROM_LE(load64(at));
		value = (value & 0x007f007f007f007f) | (value & 0x7f007f007f007f00) >> 1;
		value = (value & 0x00003fff00003fff) | (value & 0x3fff00003fff0000) >> 2;
		value = (value & 0x000000000fffffff) | (value & 0x0fffffff00000000) >> 4;
		at += 8;
		shift = 56;
	}
	for (; at < end && shift < 64; shift += 7) {
		value |= (uint64_t)(*at & 0x7f) << shift;
		if (*at++ < 0x80) {
			*ret = value;
			return at;
		}
	}
	return nullptr;
}

/* Returns what follows the number, or nullptr if it is cut off or too long. */
G_ALWAYS_INLINE static inline const uint8_t *get_varint(const uint8_t *at, const uint8_t *end,
							uint64_t *ret)
{
	if (G_LIKELY(at < end && *at < 0x80)) {
		*ret = *at;
		return at + 1;
	}
	if (end - at >= 2 && at[1] < 0x80) {
		*ret = (at[0] & 0x7fu) | (uint64_t)at[1] << 7;
		return at + 2;
	}
	return get_long_varint(at, end, ret);
}

G_ALWAYS_INLINE static inline const uint8_t *get_field(const uint8_t *at, const uint8_t *end,
						       struct wire_field *ret)
{
	*ret = (struct wire_field){ .tag = 0 };
	at = get_varint(at, end, &ret->tag);
	if (G_UNLIKELY(!at || ret->tag < VARINT_FIELD(1)))
		return nullptr;

	switch (ret->tag & 7) {
	case VARINT_FIELD(0):
		return get_varint(at, end, &ret->value);
	case SIZED_FIELD(0):
		at = get_varint(at, end, &ret->value);
		if (G_UNLIKELY(!at || ret->value > (size_t)(end - at)))
			return nullptr;
		ret->text = (struct text){ (const char *)at, ret->value };
		return at + ret->value;
	case FIXED64_FIELD(0):
		if (end - at < 8)
			return nullptr;
		ret->value = GUINT64_FROM_LE(load64(at));
		return at + 8;
	case 5: /* 32 bits, as no field has that we read */
		return end - at < 4 ? nullptr : at + 4;
	default:
		return nullptr;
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
