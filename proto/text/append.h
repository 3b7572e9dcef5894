/* Appends to a GString with no call into GLib while it has room. */
#pragma once

#include <glib.h>
#include <string.h>

/* Room for `size` more bytes; string_commit() then takes the end of what was written there. */
static inline char *string_reserve(GString *out, size_t size)
{
	size_t len = out->len;

	if (G_UNLIKELY(out->allocated_len - len <= size))
		g_string_set_size(out, len + size)->len = len;
	return out->str + len;
}

static inline void string_commit(GString *out, char *end)
{
	*end = '\0';
	out->len = (size_t)(end - out->str);
}

static inline char *put_chars(char *at, const void *bytes, size_t size)
{
	return (char *)memcpy(at, bytes, size) + size;
}

static inline void append_bytes(GString *out, const void *bytes, size_t size)
{
	string_commit(out, put_chars(string_reserve(out, size), bytes, size));
}

static inline void append_string(GString *out, const char *string)
{
	append_bytes(out, string, strlen(string));
}

static inline void append_spaces(GString *out, size_t count)
{
	string_commit(out, (char *)memset(string_reserve(out, count), ' ', count) + count);
}

#define PUT_LITERAL(at, literal) put_chars(at, "" literal, sizeof(literal) - 1)
#define APPEND_LITERAL(out, literal) append_bytes(out, "" literal, sizeof(literal) - 1)
