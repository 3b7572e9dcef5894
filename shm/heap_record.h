/*
 * Heap records. Each is an instant of the category "heap" whose only extra is an EXTRA_HEAP, so
 * regions, sessions and loss counting treat it as any event. The extra's text is
 *
 *	u8 op, u8 count, `count` u64 words, and any further bytes: the tail
 *
 * A file holds each word as its difference from the same word of the last such op, or one byte
 * for a zero. So a word should mean the same in all records of an op.
 */
#pragma once

#include "shm/record.h"

#define HEAP_CATEGORY "heap"

enum {
	HEAP_RECORD_HEAD = 2,
	HEAP_WORDS_MAX = 6,
	HEAP_ID_SHIFT = 44, /* below it, a collected heap's first word counts its records */
};

enum heap_op {
	/* Of collected heaps. The first word is the record's place; the rest are these. */
	HEAP_NEW = 1,     /* tail: the heap's name */
	HEAP_EPOCH,       /* tail: the same; classes and live objects follow */
	HEAP_SKIPPED,     /* calls were made while nobody recorded */
	HEAP_CLASS,       /* id; tail: its name */
	HEAP_ALLOC,       /* object, size, class */
	HEAP_PREEXISTING, /* object, size, class */
	HEAP_STORE,       /* object, the slot's offset from it, value */
	HEAP_ROOT,        /* object */
	HEAP_HOLD,        /* object, scope */
	HEAP_RELEASE,     /* scope */
	HEAP_COPY,        /* from, to */
	HEAP_PROMOTE,     /* from, to */
	HEAP_FREE,        /* object */
	HEAP_FREE_RANGE,  /* start, end */
	HEAP_GC_BEGIN,    /* tail: its name */
	HEAP_GC_END,
	HEAP_DELETE,

	HEAP_MALLOC_FIRST, /* the rest are malloc's */
	HEAP_OPS = 32,
};

/* Writes the text of the extra up to its tail, and returns where that goes. */
static inline uint8_t *heap_record_put(uint8_t *at, unsigned op, const uint64_t *words,
				       unsigned count)
{
	at[0] = (uint8_t)op;
	at[1] = (uint8_t)count;
	at += HEAP_RECORD_HEAD;
	/* Unrolled, or it becomes a call that stalls on the words just stored. */
#pragma GCC unroll 6
	for (unsigned i = 0; i < HEAP_WORDS_MAX; i++)
		if (i < count)
			at = store64(at, words[i]);
	return at;
}
