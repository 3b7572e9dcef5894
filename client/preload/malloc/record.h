/* Writes heap records through libtracedd. */
#pragma once

#include <tracedd.h>

#include "shm/malloc_record.h"

enum {
	RECORD_ROOM = HEAP_RECORD_HEAD + HEAP_WORDS_MAX * sizeof(uint64_t)
};

[[gnu::visibility("hidden")]] extern struct tracedd_site record_site;

static inline bool record_is_wanted(void)
{
	return tracedd_on_(&record_site);
}

/* The bytes are those of heap_record_put(), and any tail. */
static inline void record_bytes(const uint8_t *start, const uint8_t *end)
{
	struct tracedd_extra extra = { nullptr, EXTRA_HEAP, (uint32_t)(end - start), { 0 } };

	extra.value.text = (const char *)start;
	tracedd_emit_fixed_(&record_site, &extra, 1);
}

#define RECORD(op, ...)                                                                  \
	do {                                                                             \
		const uint64_t words_[] = { __VA_ARGS__ };                               \
		uint8_t bytes_[RECORD_ROOM];                                             \
		record_bytes(bytes_, heap_record_put(bytes_, op, words_,                 \
						     sizeof(words_) / sizeof(*words_))); \
	} while (0)
