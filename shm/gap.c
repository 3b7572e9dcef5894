#include "shm/gap.h"

#include <stdatomic.h>

#include "shm/record.h"

/* The entry first: the daemon reads what a thread that is killed here leaves behind. */
static void grow(uint8_t *size)
{
	atomic_signal_fence(memory_order_seq_cst);
	++*size;
}

static void count(struct gap *gap, uint16_t category, uint64_t events)
{
	unsigned i = 0;

	while (i < gap->n_counts && (uint16_t)gap->counts[i] != category)
		i++;

	if (category == 0 || i >= GAP_COUNTS) {
		gap->unsorted += events;
		return;
	}
	if (i == gap->n_counts) {
		gap->counts[i] = category;
		grow(&gap->n_counts);
	}
	gap->counts[i] += events << GAP_CATEGORY_BITS;
}

static void remove_span(struct gap *gap, unsigned i)
{
	gap->spans[i] = gap->spans[--gap->n_spans];
}

static void give_up_on(struct gap *gap, uint8_t flag)
{
	gap->flags |= flag;
	for (unsigned i = gap->n_spans; i-- > 0;)
		if ((gap->spans[i].track == GAP_THREAD) == (flag == GAP_ANY_OWN))
			remove_span(gap, i);
}

/* The entry for the track and category of `key`, or nullptr if a flag stands for it. */
static struct gap_span *entry_for(struct gap *gap, const struct gap_span *key, uint8_t flag)
{
	struct gap_span *span = gap->spans;
	bool has_shared = false;

	for (; span < gap->spans + gap->n_spans; span++) {
		if (span->id == key->id && span->category == key->category &&
		    span->track == key->track)
			return span;
		has_shared |= span->track != GAP_THREAD;
	}

	/* Async ids soon fill the table, which should not cost the thread its own spans. */
	if (gap->n_spans == GAP_SPANS && !(gap->flags & flag))
		give_up_on(gap, has_shared ? GAP_ANY_SHARED : flag);
	if (gap->flags & flag)
		return nullptr;

	span = &gap->spans[gap->n_spans];
	*span = (struct gap_span){ key->id, key->category, key->track, 0, 0 };
	grow(&gap->n_spans);
	return span;
}

/* Adds `next->closed` ends and then `next->opened` begins. */
static void nest(struct gap *gap, const struct gap_span *next)
{
	uint8_t flag = next->track == GAP_THREAD ? GAP_ANY_OWN : GAP_ANY_SHARED;
	struct gap_span *span = entry_for(gap, next, flag);
	unsigned pairs, closed, opened;

	if (!span)
		return;

	pairs = span->opened < next->closed ? span->opened : next->closed;
	closed = (unsigned)span->closed + next->closed - pairs;
	opened = (unsigned)span->opened + next->opened - pairs;
	span->closed = (uint16_t)closed;
	span->opened = (uint16_t)opened;

	/* A fiber stays listed: it may have run on other threads between the two of a pair. */
	if (closed >= UINT16_MAX || opened >= UINT16_MAX)
		give_up_on(gap, flag);
	else if (closed == 0 && opened == 0 && span->track != GAP_FIBER)
		remove_span(gap, (unsigned)(span - gap->spans));
}

void gap_add(struct gap *gap, const struct lost_event *event)
{
	struct gap_span span = {
		.id = event->fiber,
		.category = event->category,
		.track = event->fiber ? GAP_FIBER : GAP_THREAD,
		.closed = event->kind == RECORD_END || event->kind == RECORD_ASYNC_END,
		.opened = event->kind == RECORD_BEGIN || event->kind == RECORD_ASYNC_BEGIN,
	};

	if (event->kind >= RECORD_ASYNC_BEGIN) {
		span.id = event->async_id;
		span.track = GAP_ASYNC;
	}
	count(gap, event->category, 1);
	if (event->category != 0 && (span.closed || span.opened))
		nest(gap, &span);
}

void gap_append(struct gap *gap, const struct gap *next)
{
	gap->unsorted += next->unsorted;
	for (unsigned i = 0; i < next->n_counts; i++)
		count(gap, (uint16_t)next->counts[i], next->counts[i] >> GAP_CATEGORY_BITS);

	if (next->flags & GAP_ANY_OWN)
		give_up_on(gap, GAP_ANY_OWN);
	if (next->flags & GAP_ANY_SHARED)
		give_up_on(gap, GAP_ANY_SHARED);
	for (unsigned i = 0; i < next->n_spans; i++)
		nest(gap, &next->spans[i]);
}

uint64_t gap_total(const struct gap *gap)
{
	uint64_t total = gap->unsorted;

	for (unsigned i = 0; i < gap->n_counts; i++)
		total += gap->counts[i] >> GAP_CATEGORY_BITS;
	return total;
}
