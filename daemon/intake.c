#include "daemon/intake.h"

#include "daemon/narrow.h"
#include "daemon/session.h"
#include "proto/event/nesting.h"

/* Where a chunk that is made here goes. */
struct target {
	struct subscription *subscription;
	struct thread *thread;
};

static uint64_t lost_in(const struct chunk *chunk, bool *ret_opens)
{
	struct cursor cursor;
	struct record record;
	uint64_t lost = 0;

	for (cursor_start(&cursor, chunk); cursor_next(&cursor, UINT64_MAX, &record);) {
		if (record_kind(&record) == RECORD_GAP) {
			struct gap gap = record_gap(&record);

			lost += gap_total(&gap);
			*ret_opens |= gap.n_spans > 0 || (gap.flags & GAP_ANY_OWN);
		}
	}
	return lost;
}

/*
 * An end whose begin was lost counts as lost too. A buffer is nested only when it is dumped, so for
 * its figures to agree with the file's, a thread is followed for as long as such an end may come.
 */
static void tally(struct subscription *subscription, struct thread *thread,
		  const struct chunk *chunk, bool gap_opens)
{
	struct session *session = subscription->session;
	uint64_t before;
	struct cursor cursor;

	if (!subscription->tally && gap_opens)
		subscription->tally = nesting_new_closed();
	if (!subscription->tally || !(gap_opens || (chunk->flags & CHUNK_EXITS) ||
				      nesting_awaits_lost_ends(subscription->tally, thread)))
		return;

	before = nesting_lost_ends(subscription->tally);
	cursor_start(&cursor, chunk);
	nesting_read(subscription->tally, thread, &cursor, UINT64_MAX);
	session->events -= nesting_lost_ends(subscription->tally) - before;
	session->lost += nesting_lost_ends(subscription->tally) - before;
}

static void store(struct subscription *subscription, struct thread *thread, struct chunk *chunk)
{
	struct session *session = subscription->session;
	bool gap_opens = false;

	/* The end of one that the session never heard of is no news. */
	if ((chunk->flags & CHUNK_EXITS) && chunk->size == RECORD_HEAD &&
	    !(thread->tid ? (void *)store_lane(session->store, thread)
			  : store_shelf(session->store, thread->process)))
		return;

	session->events += chunk->events;
	if (chunk->flags & CHUNK_HAS_GAP)
		session->lost += lost_in(chunk, &gap_opens);
	tally(subscription, thread, chunk, gap_opens);
	if (!session->watcher) {
		session_store(session, thread, chunk);
		return;
	}

	chunk = watcher_see_chunk(session->watcher, thread, chunk);
	session_store(session, thread, chunk);
	chunk_unref(chunk);
}

static void drop(struct subscription *subscription, struct thread *thread,
		 const struct chunk *chunk)
{
	struct gap *gap = g_hash_table_lookup(subscription->gaps, thread);
	struct cursor cursor;
	struct record record;

	if (!gap) {
		gap = g_new0(struct gap, 1);
		gap->first = chunk->first;
		g_hash_table_insert(subscription->gaps, thread_ref(thread), gap);
	}
	gap->last = MAX(gap->first, chunk->last);

	for (cursor_start(&cursor, chunk); cursor_next(&cursor, UINT64_MAX, &record);) {
		if (record_is_event(record_kind(&record))) {
			uint32_t category = record_site(&record, thread->process)->category->index;

			if (selection_has(&subscription->selection, category))
				gap_add(gap, &(struct lost_event){ record_kind(&record),
								   (uint16_t)category,
								   cursor.label.fiber,
								   record_async_id(&record) });
		} else if (record_kind(&record) == RECORD_GAP) {
			struct gap inner = record_gap(&record);

			selection_narrow_gap(&subscription->selection, &inner);
			gap_append(gap, &inner);
		}
	}
}

static void store_packed(void *context, struct chunk *chunk, bool has_memory)
{
	const struct target *target = context;

	if (has_memory && !g_hash_table_contains(target->subscription->gaps, target->thread))
		store(target->subscription, target->thread, chunk);
	else
		drop(target->subscription, target->thread, chunk);
}

void intake_setup(struct daemon *daemon)
{
	packer_init(&daemon->narrowed, store_packed);
}

static struct packer *packer_for(struct target *target)
{
	struct packer *packer = &target->subscription->session->daemon->narrowed;

	packer->context = target;
	packer_set_label(packer, &(struct label){});
	return packer;
}

static void store_gap(struct subscription *subscription, struct thread *thread,
		      const struct gap *gap)
{
	struct target target = { subscription, thread };
	struct packer *packer = packer_for(&target);

	packer_put_gap(packer, gap);
	packer_flush(packer);
}

static void store_pending_gap(struct subscription *subscription, struct thread *thread)
{
	g_autofree struct gap *gap = nullptr;

	if (G_UNLIKELY(g_hash_table_size(subscription->gaps) > 0) &&
	    g_hash_table_steal_extended(subscription->gaps, thread, nullptr, (void **)&gap)) {
		if (gap_total(gap) > 0 || gap->n_spans > 0 || gap->flags)
			store_gap(subscription, thread, gap);
		thread_unref(thread);
	}
}

static void store_pending_gaps(struct subscription *subscription)
{
	g_autoptr(GList) threads = g_hash_table_get_keys(subscription->gaps);

	for (const GList *link = threads; link; link = link->next)
		store_pending_gap(subscription, link->data);
}

uint64_t intake_pending_lost(const struct subscription *subscription)
{
	GHashTableIter each;
	uint64_t lost = 0;
	void *gap;

	g_hash_table_iter_init(&each, subscription->gaps);
	while (g_hash_table_iter_next(&each, nullptr, &gap))
		lost += gap_total(gap);
	return lost;
}

void intake_settle(struct subscription *subscription)
{
	if (g_hash_table_size(subscription->gaps) > 0 && session_has_room(subscription->session))
		store_pending_gaps(subscription);
}

void intake_take(struct subscription *subscription, struct thread *thread, struct chunk *chunk,
		 bool has_memory)
{
	struct session *session = subscription->session;
	struct target target = { subscription, thread };

	if (chunk->last < session->since && !(chunk->flags & CHUNK_EXITS))
		return;

	selection_update(&subscription->selection, thread->process, session->categories);
	if (!(has_memory && session_has_room(session)) && !(chunk->flags & CHUNK_EXITS)) {
		drop(subscription, thread, chunk);
		return;
	}

	if (thread->tid == 0 && (chunk->flags & CHUNK_EXITS))
		store_pending_gaps(subscription);
	store_pending_gap(subscription, thread);
	if (narrow_keeps_all(subscription, chunk))
		store(subscription, thread, chunk);
	else
		narrow_chunk(subscription, chunk, packer_for(&target));
}

static void store_switch_off(struct subscription *subscription, struct gap *gap)
{
	struct shelf *shelf =
		store_shelf(subscription->session->store, subscription->producer->process);
	struct thread *whole = subscription->producer->whole.decoder.thread;
	struct lane *lane;

	if (!shelf || gap->n_counts == 0)
		return;

	LIST_FOREACH(lane, &shelf->lanes)
		if (!lane->exited && lane->thread != whole)
			store_gap(subscription, lane->thread, gap);
	store_gap(subscription, whole, gap);
	gap->n_counts = 0;
}

void intake_reselect(struct subscription *subscription, uint64_t time)
{
	struct selection before = subscription->selection;
	struct gap gap = { .first = time, .last = time, .flags = GAP_SWITCHED_OFF };

	if (!producer_is_traced(subscription->producer))
		return;

	store_pending_gaps(subscription);
	subscription->selection = (struct selection){ nullptr, 0 };
	selection_update(&subscription->selection, subscription->producer->process,
			 subscription->session->categories);

	for (uint32_t i = 0; i < before.on->len; i++) {
		if (selection_has(&before, i) && !selection_has(&subscription->selection, i))
			gap.counts[gap.n_counts++] = i;
		if (gap.n_counts == GAP_COUNTS || i + 1 == before.on->len)
			store_switch_off(subscription, &gap);
	}
	selection_free(&before);
}

void intake_subscribe(struct session *session, struct producer *producer)
{
	struct subscription *subscription = g_new(struct subscription, 1);

	*subscription = (struct subscription){
		.session = session,
		.producer = producer,
		.session_link.data = subscription,
		.producer_link.data = subscription,
		.gaps = g_hash_table_new(nullptr, nullptr),
	};
	selection_update(&subscription->selection, producer->process, session->categories);
	g_queue_push_tail_link(&session->subscriptions, &subscription->session_link);
	g_queue_push_tail_link(&producer->subscriptions, &subscription->producer_link);
}

void intake_unsubscribe(struct subscription *subscription)
{
	store_pending_gaps(subscription);
	g_queue_unlink(&subscription->session->subscriptions, &subscription->session_link);
	g_queue_unlink(&subscription->producer->subscriptions, &subscription->producer_link);
	g_hash_table_unref(subscription->gaps);
	nesting_free(subscription->tally);
	selection_free(&subscription->selection);
	g_free(subscription);
}
