#include "client/lib/text.h"

#include <string.h>

char *text_copy(char *ret, const char *text, size_t limit)
{
	if (text)
		ret = mempcpy(ret, text, text_prefix(text, strnlen(text, limit + 1), limit));
	*ret = '\0';
	return ret + 1;
}

uint64_t text_hash(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x9e3779b97f4a7c15;
	return hash;
}
