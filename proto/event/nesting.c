#include "proto/event/nesting.h"

#include "proto/event/place.h"
#include "proto/event/state_window.h"

struct nesting *nesting_new(struct sink *sink, const struct filter *filter)
{
	struct nesting *nesting = g_new0(struct nesting, 1);

	tracks_init(&nesting->tracks, sink, filter);
	nesting->picky = filter->categories || filter->context || filter->group;
	return nesting;
}

struct nesting *nesting_new_closed(void)
{
	return nesting_new(nullptr, &(struct filter){ .since = UINT64_MAX, .until = UINT64_MAX });
}

void nesting_free(struct nesting *nesting)
{
	if (!nesting)
		return;
	tracks_free(&nesting->tracks);
	gauge_free(nesting->gauge);
	g_free(nesting);
}

void nesting_gauge_heaps(struct nesting *nesting)
{
	nesting->gauge = gauge_new();
}

static int by_held_since(const void *a, const void *b)
{
	uint64_t left = stack_held_since(*(struct stack *const *)a);
	uint64_t right = stack_held_since(*(struct stack *const *)b);

	return (left > right) - (left < right);
}

static void show_held(struct nesting *nesting, uint64_t begun_by)
{
	g_autoptr(GPtrArray) stacks = tracks_list(&nesting->tracks);

	g_ptr_array_sort(stacks, by_held_since);
	for (unsigned i = 0; i < stacks->len; i++)
		stack_show(stacks->pdata[i], &nesting->tracks.outlet, begun_by);
}

void nesting_advance(struct nesting *nesting, uint64_t now)
{
	uint64_t min_duration = nesting->tracks.outlet.filter.min_duration;

	if (min_duration > 0 && now > min_duration)
		show_held(nesting, now - min_duration);
}

static void take_wait_end(const struct place *place, uint64_t time)
{
	struct stack *own = &place->thread->own;
	struct event event = { .time = MAX(place->thread->wait_start, own->last),
			       .kind = EVENT_BEGIN,
			       .site = &site_waiting };

	if (place->thread->wait_start == 0 || time < place->outlet->filter.since ||
	    time < event.time + place->outlet->filter.min_duration)
		return;

	stack_show(own, place->outlet, UINT64_MAX);
	stack_send(own, place->outlet, &event);
	event.kind = EVENT_END;
	event.start = event.time;
	event.time = own->last = time;
	place->thread->wait_start = 0;
	stack_send(own, place->outlet, &event);
}

static void take_exit(const struct place *place, uint64_t time)
{
	struct tracks *tracks = &place->nesting->tracks;
	bool in_window = time >= place->outlet->filter.since;

	if (place->thread->own.thread->tid == 0 && place->nesting->gauge)
		gauge_forget_process(place->nesting->gauge, place->thread->process->process);
	if (place->thread->own.thread->tid == 0)
		tracks_remove_process(tracks, place->thread->process, in_window);
	else
		tracks_remove_thread(tracks, place->thread, in_window);
}

/* Applies the extras that say what the event is. */
static void read_extras(const struct process *process, const struct record *record,
			struct event *event)
{
	unsigned kind = record_kind(record);
	bool may_be_timed = kind == RECORD_INSTANT || kind >= RECORD_COUNTER;
	struct extra extra;

	for (const uint8_t *at = record->payload; at < record->payload + record->size;) {
		at = extra_read(process, at, &extra);
		if (extra.type == EXTRA_NAME)
			event->name = extra.text;
		else if (extra.type == EXTRA_START)
			event->start = extra.word;
		else if (extra.type == EXTRA_AT && may_be_timed)
			event->time = MIN(extra.word, INT64_MAX);
	}
}

static bool has_category(const struct place *place, const struct category *category)
{
	struct process_tracks *process = place->thread->process;

	if (category->index >= process->selection.on->len)
		selection_update(&process->selection, process->process,
				 place->outlet->filter.categories);
	return selection_has(&process->selection, category->index);
}

static void lose_with_its_begin(const struct place *place, const struct stack *stack, uint64_t time)
{
	place->nesting->lost_ends += stack == &place->thread->own;
	place_report_lost(place, time, time, 1);
}

static void take_end(const struct place *place, struct stack *stack, struct event *event,
		     bool by_name)
{
	uint64_t time = event->time;
	enum end_result result;

	event->kind = EVENT_END;
	result = stack_end(stack, place->outlet, event, by_name);
	if (G_UNLIKELY(result == END_LOST)) {
		lose_with_its_begin(place, stack, time);
	} else if (G_UNLIKELY(result == END_UNMATCHED) && time < place->outlet->filter.since) {
		place->outlet->early++;
	}
}

/* For events that open and close nothing. */
static void take_moment(const struct place *place, struct stack *stack, struct event *event)
{
	if (event->time < place->outlet->filter.since) {
		place->outlet->early++;
		return;
	}

	/* An operation's place among others depends on when it began. */
	if (stack->track.kind == TRACK_ASYNC)
		stack_show(stack, place->outlet, UINT64_MAX);
	stack_emit(stack, place->outlet, event);
	if (G_UNLIKELY(event_is_heap_record(event)) && place->nesting->gauge)
		gauge_take(place->nesting->gauge, event, place->outlet->sink);
}

static struct stack *fiber_of(const struct place *place)
{
	return tracks_get(&place->nesting->tracks, place->thread->process,
			  place->thread->own.thread, nullptr, place->label->fiber,
			  place->label->fiber_name);
}

static struct stack *stack_of_event(const struct place *place, const struct record *record,
				    const struct site *site)
{
	unsigned kind = record_kind(record);
	struct thread_tracks *thread = place->thread;

	if (kind >= RECORD_ASYNC_BEGIN)
		return tracks_get(&place->nesting->tracks, thread->process, thread->own.thread,
				  site->category, record_async_id(record), site->name);
	/* A heap record stays with its thread, whose order is what counts. */
	if (G_UNLIKELY(place->label->fiber) && kind <= RECORD_ANNOTATE &&
	    !(kind == RECORD_INSTANT && record->size && record->payload[0] == EXTRA_HEAP))
		return fiber_of(place);
	return &thread->own;
}

void place_take_event(const struct place *place, const struct record *record)
{
	const struct filter *filter = &place->outlet->filter;
	unsigned kind = record_kind(record);
	struct event event = {
		.time = record->time,
		.start = UINT64_MAX,
		.emitted = record->tag & TAG_TIMED ? record->time : 0,
		.site = record_site(record, place->thread->own.thread->process),
		.context = place->label->context,
		.group = place->label->group,
		.extras = record->payload,
		.extras_size = record->size,
		.flags = record->tag & TAG_CUT ? EVENT_CUT : 0,
	};
	bool wanted = true;
	struct stack *stack;

	if (G_UNLIKELY(record->tag & (TAG_NAMED | TAG_TIMED)))
		read_extras(place->thread->process->process, record, &event);
	event.start = MIN(event.start, event.time);
	if ((kind == RECORD_COMPLETE ? event.start : event.time) > filter->until)
		return;
	if (G_UNLIKELY(place->nesting->picky)) {
		if (!has_category(place, event.site->category))
			return;
		wanted = filter_wants_label(filter, event.context, event.group);
	}

	stack = stack_of_event(place, record, event.site);
	place_doubt_if_in_gap(place, stack, record->time);
	switch (kind) {
	case RECORD_BEGIN:
	case RECORD_ASYNC_BEGIN:
		event.kind = EVENT_BEGIN;
		if (wanted)
			stack_begin(stack, place->outlet, &event);
		else
			stack_add_ghosts(stack, place->outlet, event.site->category, SPAN_GHOST, 1);
		break;
	case RECORD_END:
	case RECORD_ASYNC_END:
		take_end(place, stack, &event, kind == RECORD_ASYNC_END);
		break;
	case RECORD_ANNOTATE:
		if (!stack_annotate(stack, place->outlet, &event))
			lose_with_its_begin(place, stack, event.time);
		break;
	case RECORD_COMPLETE:
		event.kind = EVENT_COMPLETE;
		if (wanted && event.time - event.start >= filter->min_duration)
			take_moment(place, stack, &event);
		break;
	default:
		/* A counter that was given no number still shows, as an instant. */
		event.kind =
			kind == RECORD_COUNTER && record->size && record->payload[0] <= EXTRA_DOUBLE
				? EVENT_COUNTER
				: EVENT_INSTANT;
		if (wanted)
			take_moment(place, stack, &event);
	}

	place_doubt_if_in_gap(place, stack, record->time);
	if (kind >= RECORD_ASYNC_BEGIN)
		tracks_put(&place->nesting->tracks, place->thread->process, stack);
}

static void take_notice(const struct place *place, const struct record *record)
{
	struct event event = {
		.time = record->time,
		.kind = EVENT_INSTANT,
		.site = own_sites[record->tag >> TAG_SITE_SHIFT],
		.extras = record->payload,
		.extras_size = record->size,
	};

	if (event.time >= place->outlet->filter.since)
		stack_send(place->label->fiber ? fiber_of(place) : &place->thread->own,
			   place->outlet, &event);
}

static void open_window(struct nesting *nesting, uint64_t time)
{
	nesting->is_open = true;
	states_reach(&nesting->tracks, time);
	if (nesting->tracks.outlet.filter.min_duration == 0)
		show_held(nesting, UINT64_MAX);
}

bool place_take_record(const struct place *place, const struct record *record)
{
	unsigned kind = record_kind(record);

	if (G_UNLIKELY(!place->nesting->is_open && record->time >= place->outlet->filter.since))
		open_window(place->nesting, record->time);
	if (G_UNLIKELY(!place->thread->process->wanted))
		return true;

	if (G_LIKELY(record_is_event(kind))) {
		place_take_event(place, record);
	} else if (kind == RECORD_STATE) {
		states_take(&place->nesting->tracks, place->thread, record->time,
			    (uint16_t)(record->tag >> TAG_SITE_SHIFT));
	} else if (record->time > place->outlet->filter.until) {
		return true;
	} else if (kind == RECORD_GAP) {
		place_take_gap(place, record);
	} else if (kind == RECORD_NOTICE) {
		take_notice(place, record);
	} else if (kind == RECORD_WAIT_BEGIN) {
		place->thread->wait_start = record->time;
	} else if (kind == RECORD_WAIT_END) {
		take_wait_end(place, record->time);
	} else {
		take_exit(place, record->time);
		return false;
	}
	return true;
}

void nesting_end_states(struct nesting *nesting, uint64_t time)
{
	states_end(&nesting->tracks, time);
}

void nesting_finish(struct nesting *nesting)
{
	struct tracks *tracks = &nesting->tracks;

	show_held(nesting, UINT64_MAX);
	for (unsigned i = 0; i < tracks->processes->len; i++)
		if (tracks->processes->pdata[i])
			tracks_remove_process(tracks, tracks->processes->pdata[i], true);
}

struct totals nesting_totals(const struct nesting *nesting)
{
	struct totals totals = nesting->tracks.outlet.totals;

	if (!nesting->tracks.outlet.sink) {
		totals.overwritten = nesting->tracks.outlet.early;
		totals.lost = nesting->lost_early;
	}
	return totals;
}

uint64_t nesting_lost_ends(const struct nesting *nesting)
{
	return nesting->lost_ends;
}

bool nesting_awaits_lost_ends(struct nesting *nesting, struct thread *thread)
{
	const struct thread_tracks *found = *table_entry(nesting->tracks.threads, thread->index);

	return found && (found->own.lost > 0 || found->own.unsure);
}
