#include "shm/gap.h"

#include "shm/record.h"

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
		gap->n_counts++;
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

static void nest(struct gap *gap, struct gap_span key, bool begins)
{
	uint8_t flag = key.track == GAP_THREAD ? GAP_ANY_OWN : GAP_ANY_SHARED;
	struct gap_span *span = gap->spans;

	while (span < gap->spans + gap->n_spans &&
	       (span->id != key.id || span->category != key.category || span->track != key.track))
		span++;

	if (span == gap->spans + gap->n_spans) {
		bool has_shared = false;

		/* Async ids soon fill the table, which should not cost the thread its own spans. */
		for (unsigned i = 0; i < gap->n_spans; i++)
			has_shared |= gap->spans[i].track != GAP_THREAD;
		if (gap->n_spans == GAP_SPANS && !(gap->flags & flag))
			give_up_on(gap, has_shared ? GAP_ANY_SHARED : flag);
		if (gap->flags & flag)
			return;

		span = &gap->spans[gap->n_spans];
		*span = key;
		gap->n_spans++;
	}

	if (begins)
		span->opened++;
	else if (span->opened > 0)
		span->opened--;
	else
		span->closed++;

	if (span->opened == UINT16_MAX || span->closed == UINT16_MAX)
		give_up_on(gap, flag);
	else if (span->opened == 0 && span->closed == 0)
		remove_span(gap, (unsigned)(span - gap->spans));
}

void gap_add(struct gap *gap, const struct lost_event *event)
{
	struct gap_span key = { .category = event->category };

	count(gap, event->category, 1);
	if (event->category == 0)
		return;

	if (event->kind == RECORD_BEGIN || event->kind == RECORD_END) {
		key.id = event->fiber;
		key.track = event->fiber ? GAP_FIBER : GAP_THREAD;
		nest(gap, key, event->kind == RECORD_BEGIN);
	} else if (event->kind == RECORD_ASYNC_BEGIN || event->kind == RECORD_ASYNC_END) {
		key.id = event->async_id;
		key.track = GAP_ASYNC;
		nest(gap, key, event->kind == RECORD_ASYNC_BEGIN);
	}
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
	for (const struct gap_span *span = next->spans; span < next->spans + next->n_spans;
	     span++) {
		struct gap_span key = { span->id, span->category, span->track, 0, 0 };

		for (unsigned i = 0; i < (unsigned)span->closed + span->opened; i++)
			nest(gap, key, i >= span->closed);
	}
}

uint64_t gap_total(const struct gap *gap)
{
	uint64_t total = gap->unsorted;

	for (unsigned i = 0; i < gap->n_counts; i++)
		total += gap->counts[i] >> GAP_CATEGORY_BITS;
	return total;
}
