/* The way that serves any event: it registers, changes blocks, cuts text and counts what is lost.
 */
#pragma once

#include <tracedd.h>

#include "shm/record.h"

/* What is known about a call into the library. */
enum {
	CALL_ENDS_SCOPE = 1, /* the site is that of the begin */
	CALL_COPIES_KEYS = 2,
	CALL_ASKS = 4, /* the switch may say "ask"; that of a site with an id never does */
	CALL_HAS_NO_TEXT = 8,
};

static inline uint32_t tag_for(uint32_t tag, unsigned call)
{
	static_assert(RECORD_END == RECORD_BEGIN + 1, "a scope's end is its begin's tag plus one");
	return call & CALL_ENDS_SCOPE ? tag + 1 : tag;
}

/* `frame` is THIS_FRAME of that call. Returns the site, or nullptr if it turned out to be off. */
struct tracedd_site *emit_slowly(struct tracedd_site *site, const struct tracedd_extra *extras,
				 size_t count, unsigned call, uintptr_t frame);
