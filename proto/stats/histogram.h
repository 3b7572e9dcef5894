/*
 * Durations in buckets of 64 to a power of two, so that a bucket's middle is within 0.8% of all
 * that it holds. A rare name costs two bytes a span, and a frequent one a counter for each bucket
 * in the range that it uses.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Empty when zeroed. */
struct histogram {
	uint64_t count;
	union {
		uint16_t few[4]; /* the bucket of each value */
		uint16_t *list;  /* the same, once they are more */
		uint64_t *counters;
	};
	uint16_t first, size; /* the buckets that have counters; none at first */
};

static inline unsigned histogram_bucket(uint64_t value)
{
	unsigned shift = 57 - (unsigned)__builtin_clzll(value | 64);

	return shift * 64 + (unsigned)(value >> shift);
}

void histogram_add_uncounted(struct histogram *histogram, unsigned bucket);

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
	unsigned bucket = histogram_bucket(value);

	if (G_LIKELY(bucket - histogram->first < histogram->size))
		histogram->counters[bucket - histogram->first]++;
	else
		histogram_add_uncounted(histogram, bucket);
	histogram->count++;
}

/* The value that would be at `rank`, from 1 to the count, if all were sorted. */
uint64_t histogram_value(const struct histogram *histogram, uint64_t rank);
void histogram_clear(struct histogram *histogram);
