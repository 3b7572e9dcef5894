/* Builds protocol buffers in strings, for the packets that describe heaps to Perfetto. */
#pragma once

#include "proto/perfetto/wire.h"

static inline void message_add_varint(GString *to, uint64_t value)
{
	uint8_t bytes[10];

	g_string_append_len(to, (char *)bytes, put_varint(bytes, value) - bytes);
}

/* `field` is as VARINT_FIELD() and SIZED_FIELD() make it. */
static inline void message_add_number(GString *to, unsigned field, uint64_t value)
{
	message_add_varint(to, field);
	message_add_varint(to, value);
}

static inline void message_add_text(GString *to, unsigned field, const char *text)
{
	message_add_number(to, field, strlen(text));
	g_string_append(to, text);
}

/* Empties `inner`. */
static inline void message_move_into(GString *to, unsigned field, GString *inner)
{
	message_add_number(to, field, inner->len);
	g_string_append_len(to, inner->str, (gssize)inner->len);
	g_string_truncate(inner, 0);
}
