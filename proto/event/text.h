/* Makes a program's text fit for a file. */
#pragma once

#include "proto/event/event.h"

/* Whether it is UTF-8 with no NUL in it. */
static inline bool text_is_valid(struct text text)
{
	return g_utf8_validate_len(text.bytes, text.size, NULL);
}

/* A copy to g_free(), with U+FFFD for each NUL and each byte that is not UTF-8. */
static inline char *text_make_valid(struct text text)
{
	return g_utf8_make_valid(text.bytes, (gssize)text.size);
}
