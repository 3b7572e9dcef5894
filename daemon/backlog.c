#include "daemon/backlog.h"

#include <stdlib.h>

enum {
	SLICE_BLOCKS = 512,
	SLICES_MAX = 16, /* since each looks at all blocks */
	SAMPLES = 256,
};

struct start {
	struct time_base base;
	uint64_t ns;
};

/* False unless the block starts with a time. What it says decides only when it is read. */
static bool read_start(const struct producer *producer, const struct found_block *found,
		       struct time_base *ret)
{
	const struct block *block = &producer->reader.region.blocks[found->index];
	uint32_t used = reader_block_state(block) & ~(uint32_t)BLOCK_FINISHED;

	if (used < BLOCK_HEAD + RECORD_PAYLOAD_HEAD + sizeof(*ret) ||
	    (load32(block->records + 4) & TAG_KIND) != RECORD_TIME)
		return false;

	memcpy(ret, block->records + RECORD_PAYLOAD_HEAD, sizeof(*ret));
	ret->stamp = catalog_our_stamp(&producer->catalog, ret->clock, ret->stamp);
	return ret->clock <= CLOCK_KIND_COUNTER;
}

static int by_time(const void *a, const void *b)
{
	const struct start *left = a, *right = b;

	return (left->ns > right->ns) - (left->ns < right->ns);
}

/* Of blocks that start after the previous slice, so that each gets further. */
static size_t sample_starts(const struct producer *producer, const struct found_block *blocks,
			    size_t count, struct start ret[SAMPLES])
{
	const struct timebase *timebase = &producer->daemon->timebase;
	size_t n = 0;

	for (size_t i = 0; i < SAMPLES; i++) {
		struct time_base base;
		struct segment segment;

		if (!read_start(producer, &blocks[i * count / SAMPLES], &base) ||
		    base.stamp > timebase_cut_stamp(timebase, (enum clock_kind)base.clock))
			continue;
		segment = timebase_segment(timebase, (enum clock_kind)base.clock, base.stamp);
		ret[n] = (struct start){ base, segment_ns(&segment, base.stamp) };
		n += ret[n].ns > producer->drained_until + 1;
	}
	qsort(ret, n, sizeof(*ret), by_time);
	return n;
}

uint64_t backlog_slice(const struct producer *producer, struct found_block *blocks, size_t count,
		       size_t *ret_count)
{
	struct start starts[SAMPLES], last;
	size_t in_slice;

	*ret_count = count;
	if (count < 2 * (size_t)SLICE_BLOCKS)
		return UINT64_MAX;

	in_slice = MAX(SLICE_BLOCKS * (size_t)SAMPLES / count, SAMPLES / SLICES_MAX);
	if (sample_starts(producer, blocks, count, starts) <= in_slice)
		return UINT64_MAX;

	last = starts[in_slice];
	*ret_count = 0;
	for (size_t i = 0; i < count; i++) {
		struct found_block block = blocks[i];
		struct time_base base;

		if (read_start(producer, &block, &base) && base.clock == last.base.clock &&
		    base.stamp > last.base.stamp)
			continue;
		blocks[i] = blocks[*ret_count];
		blocks[(*ret_count)++] = block;
	}
	/* A later stamp may round to the same nanosecond. */
	return last.ns - 1;
}
