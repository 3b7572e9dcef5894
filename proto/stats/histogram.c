#include "proto/stats/histogram.h"

#include <stdlib.h>
#include <string.h>

enum {
	FEW = G_N_ELEMENTS((struct histogram){}.few),
	LIST_MAX = 1024,
	GROWTH = 64, /* buckets */
};

static void widen_to(struct histogram *histogram, unsigned bucket)
{
	unsigned first = bucket - bucket % GROWTH, end = first + GROWTH;
	uint64_t *counters;

	first = MIN(first, histogram->first);
	end = MAX(end, (unsigned)histogram->first + histogram->size);
	counters = g_new0(uint64_t, end - first);
	if (histogram->size > 0)
		memcpy(counters + (histogram->first - first), histogram->counters,
		       histogram->size * sizeof(*counters));

	g_free(histogram->counters);
	histogram->counters = counters;
	histogram->first = (uint16_t)first;
	histogram->size = (uint16_t)(end - first);
}

static void count_bucket(struct histogram *histogram, unsigned bucket)
{
	if (bucket - histogram->first >= histogram->size)
		widen_to(histogram, bucket);
	histogram->counters[bucket - histogram->first]++;
}

static void switch_to_counters(struct histogram *histogram)
{
	g_autofree uint16_t *list = g_steal_pointer(&histogram->list);

	histogram->first = list[0];
	for (unsigned i = 0; i < LIST_MAX; i++)
		count_bucket(histogram, list[i]);
}

void histogram_add_uncounted(struct histogram *histogram, unsigned bucket)
{
	uint64_t count = histogram->count;

	if (count < FEW) {
		histogram->few[count] = (uint16_t)bucket;
	} else if (count < LIST_MAX) {
		if (count == FEW)
			histogram->list = g_memdup2(histogram->few, sizeof(histogram->few));
		if ((count & (count - 1)) == 0)
			histogram->list = g_renew(uint16_t, histogram->list, 2 * count);
		histogram->list[count] = (uint16_t)bucket;
	} else {
		if (count == LIST_MAX)
			switch_to_counters(histogram);
		count_bucket(histogram, bucket);
	}
}

static int compare_buckets(const void *a, const void *b)
{
	return *(const uint16_t *)a - *(const uint16_t *)b;
}

static unsigned bucket_at(const struct histogram *histogram, uint64_t rank)
{
	uint16_t sorted[LIST_MAX];
	unsigned i = 0;

	if (histogram->size > 0) {
		while (rank > histogram->counters[i])
			rank -= histogram->counters[i++];
		return histogram->first + i;
	}

	memcpy(sorted, histogram->count <= FEW ? histogram->few : histogram->list,
	       histogram->count * sizeof(*sorted));
	qsort(sorted, histogram->count, sizeof(*sorted), compare_buckets);
	return sorted[rank - 1];
}

uint64_t histogram_value(const struct histogram *histogram, uint64_t rank)
{
	unsigned bucket = bucket_at(histogram, rank);
	unsigned shift = MAX(bucket / 64, 1) - 1;

	return ((uint64_t)(bucket - shift * 64) << shift) + (UINT64_C(1) << shift) / 2;
}

void histogram_clear(struct histogram *histogram)
{
	if (histogram->count > FEW)
		g_free(histogram->list);
	*histogram = (struct histogram){};
}
