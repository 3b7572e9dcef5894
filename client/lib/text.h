/* Copying and hashing the program's strings. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The size of the longest start of `text` that has at most `limit` bytes and whole characters. */
static inline size_t text_prefix(const char *text, size_t size, size_t limit)
{
	if (size <= limit)
		return size;
	for (int i = 0; i < 3 && limit > 0 && (text[limit] & 0xc0) == 0x80; i++)
		limit--;
	return limit;
}

/* `ret` has room for `limit` bytes and a NUL. Returns the end, after the NUL. nullptr counts as "".
 */
char *text_copy(char *ret, const char *text, size_t limit);

/* Folds bytes into a hash, whose high bits are the good ones. */
uint64_t text_hash(uint64_t hash, const void *bytes, size_t size);
