/* Makes a program's text fit for a file. */
#pragma once

#include "proto/event/event.h"

/* Whether it is ASCII with no NUL. Most text is, and this is several times faster than GLib. */
static inline bool text_is_ascii(struct text text)
{
	const uint8_t *bytes = (const uint8_t *)text.bytes;
	uint64_t seen = 0;

	if (text.size < sizeof(seen)) {
		for (size_t i = 0; i < text.size; i++)
			seen |= bytes[i] | (uint8_t)(bytes[i] - 1);
	} else {
		/* The last word overlaps the one before it. */
		for (size_t i = 0; i < text.size; i += sizeof(seen)) {
			uint64_t word = load64(bytes + MIN(i, text.size - sizeof(seen)));

			seen |= word | (word - 0x0101010101010101);
		}
	}
	return !(seen & 0x8080808080808080);
}

/* Whether it is UTF-8 with no NUL in it. */
static inline bool text_is_valid(struct text text)
{
	return text_is_ascii(text) || g_utf8_validate_len(text.bytes, text.size, nullptr);
}

/* A copy to g_free(), with U+FFFD for each NUL and each byte that is not UTF-8. */
static inline char *text_make_valid(struct text text)
{
	return g_utf8_make_valid(text.bytes, (gssize)text.size);
}

/* Appends what text_make_valid() would give. */
static inline GString *text_append_valid(GString *out, struct text text)
{
	g_autofree char *valid = text_is_valid(text) ? nullptr : text_make_valid(text);

	return valid ? g_string_append(out, valid)
		     : g_string_append_len(out, text.bytes, (gssize)text.size);
}
