#include "daemon/intake.h"

#include "daemon/session.h"
#include "proto/event/nesting.h"

enum {
	SHORT_SPANS_DEPTH = 64
};

/* Where a repacked chunk goes. */
struct target {
	struct subscription *subscription;
	struct thread *thread;
};

/* The begins at the very end of the open chunk, which a quick end takes back out. */
struct trailing_begins {
	struct {
		const struct category *category;
		uint64_t time;
		uint32_t offset;
	} begins[SHORT_SPANS_DEPTH];
	unsigned depth;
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
	packer_init(&daemon->repacked, store_packed);
}

static struct packer *packer_for(struct target *target)
{
	struct packer *packer = &target->subscription->session->daemon->repacked;

	packer->context = target;
	packer_set_label(packer, &(struct label){ 0 });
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
	g_autofree struct gap *gap = NULL;

	if (G_UNLIKELY(g_hash_table_size(subscription->gaps) > 0) &&
	    g_hash_table_steal_extended(subscription->gaps, thread, NULL, (void **)&gap)) {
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
	while (g_hash_table_iter_next(&each, NULL, &gap))
		lost += gap_total(gap);
	return lost;
}

void intake_settle(struct subscription *subscription)
{
	if (g_hash_table_size(subscription->gaps) > 0 && session_has_room(subscription->session))
		store_pending_gaps(subscription);
}

/*
 * Most short spans never take up room: see nesting for the rest, which have something inside them
 * or reach over two chunks. Returns whether the record is dealt with.
 */
static bool cancel_short_span(struct packer *packer, struct trailing_begins *trailing,
			      const struct record *record, const struct category *category,
			      uint64_t min_duration)
{
	struct chunk *open = packer->open;
	uint32_t size = open->size;

	if (record_kind(record) == RECORD_END && trailing->depth > 0 && !packer->label_due &&
	    trailing->begins[trailing->depth - 1].category == category &&
	    record->time - trailing->begins[trailing->depth - 1].time < min_duration) {
		open->size = trailing->begins[--trailing->depth].offset;
		open->events--;
		return true;
	}

	packer_prepare(packer, record->time);
	if (record_kind(record) != RECORD_BEGIN || open->size != size ||
	    trailing->depth == SHORT_SPANS_DEPTH)
		trailing->depth = 0;
	if (record_kind(record) == RECORD_BEGIN) {
		trailing->begins[trailing->depth].category = category;
		trailing->begins[trailing->depth].time = record->time;
		trailing->begins[trailing->depth++].offset = open->size;
	}
	return false;
}

/* Returns whether anything is left of it. */
static bool narrow_gap(const struct subscription *subscription, struct gap *gap)
{
	selection_narrow_gap(&subscription->selection, gap);
	return gap->last >= subscription->session->since &&
	       (gap_total(gap) > 0 || gap->n_spans > 0 || gap->flags);
}

/* Moves the record onto a copy of its payload in `room`, which has only what is no argument. */
static void strip_arguments(struct record *record, const struct process *process, uint8_t *room)
{
	const uint8_t *at = record->payload, *end = at + record->size;
	uint8_t *kept = room;

	while (at < end) {
		struct extra extra;
		const uint8_t *next = extra_read(process, at, &extra);
		bool is_value = at == record->payload && record_kind(record) == RECORD_COUNTER;

		if (is_value || !extra_is_argument(extra.type))
			kept = mempcpy(kept, at, (size_t)(next - at));
		at = next;
	}
	record->payload = room;
	record->size = (uint32_t)(kept - room);
}

static void repack(struct target *target, const struct chunk *chunk)
{
	const struct subscription *subscription = target->subscription;
	const struct session *session = subscription->session;
	struct packer *packer = packer_for(target);
	struct trailing_begins trailing = { .depth = 0 };
	const uint8_t *previous_end = chunk->bytes;
	struct cursor cursor;
	struct record record;
	struct gap gap;
	uint8_t stripped[EVENT_PAYLOAD_MAX];

	for (cursor_start(&cursor, chunk); cursor_next(&cursor, UINT64_MAX, &record);
	     previous_end = cursor.at) {
		const struct category *category = NULL;

		if ((load32(previous_end + 4) & TAG_KIND) == RECORD_LABEL)
			packer_set_label(packer, &cursor.label);

		if (record_is_event(record_kind(&record))) {
			category = record_site(&record, target->thread->process)->category;
			if (record.time < session->since ||
			    !selection_has(&subscription->selection, category->index))
				continue;
			if (record.size > 0 && session->options->without_arguments)
				strip_arguments(&record, target->thread->process, stripped);
		} else if (record_kind(&record) == RECORD_GAP) {
			gap = record_gap(&record);
			record.payload = (const uint8_t *)&gap;
			if (!narrow_gap(subscription, &gap))
				continue;
			packer->open->flags |= chunk->flags & CHUNK_SHARED;
		} else if (record.time < session->since && record_kind(&record) != RECORD_EXIT) {
			continue;
		}

		if (!session->filter.min_duration ||
		    !cancel_short_span(packer, &trailing, &record, category,
				       session->filter.min_duration))
			packer_put(packer, &record, category);
	}
	packer_flush(packer);
}

static bool takes_whole(const struct subscription *subscription, const struct chunk *chunk)
{
	const struct session *session = subscription->session;
	bool has_payloads = chunk->size > chunk->events * RECORD_HEAD;

	return chunk->first >= session->since && !(chunk->flags & CHUNK_HAS_GAP) &&
	       !(chunk->categories & subscription->selection.off_bits) &&
	       !session->filter.min_duration &&
	       !(has_payloads && session->options->without_arguments);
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
	if (takes_whole(subscription, chunk))
		store(subscription, thread, chunk);
	else
		repack(&target, chunk);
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
	subscription->selection = (struct selection){ NULL, 0 };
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
		.gaps = g_hash_table_new(NULL, NULL),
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
