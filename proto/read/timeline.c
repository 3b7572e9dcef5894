#include "proto/read/timeline.h"

#include <inttypes.h>

#include "proto/event/state_window.h"

static bool is_own(const struct category *category)
{
	return category->index == 0;
}

static bool is_wanted(struct timeline *timeline, struct process_tracks *process,
		      const struct event *event)
{
	const struct filter *filter = &timeline->tracks.outlet.filter;
	const struct category *category = event->site->category;

	if (timeline->takes_all || is_own(category))
		return true;
	selection_update(&process->selection, process->process, filter->categories);
	return selection_has(&process->selection, category->index) &&
	       filter_wants_label(filter, event->context, event->group);
}

/* Ids from files are unique in their process, so one category serves as the key of them all. */
static const struct category *key_category(const struct process_tracks *process,
					   const struct item *item)
{
	return item->track_kind == TRACK_ASYNC ? process_category(process->process, 0) : nullptr;
}

/* Moves an end to the process in which its operation is open, if that is another. */
static struct process_tracks *find_owner(struct tracks *tracks, struct process_tracks *process,
					 struct item *item)
{
	struct event *event = &item->event;

	if (tracks_find(process, event->thread, key_category(process, item), item->id))
		return process;

	for (unsigned i = 0; i < tracks->processes->len; i++) {
		struct process_tracks *other = tracks->processes->pdata[i];
		struct thread_tracks *user = other ? g_queue_peek_head(&other->threads) : nullptr;

		if (user &&
		    tracks_find(other, user->own.thread, key_category(other, item), item->id)) {
			event->thread = user->own.thread;
			item->options &= (uint8_t)~ITEM_BY_NAME;
			return other;
		}
	}
	return process;
}

static void take_end(struct timeline *timeline, struct stack *stack, struct item *item)
{
	struct outlet *outlet = &timeline->tracks.outlet;
	struct event *event = &item->event;
	uint64_t counted = outlet->totals.events;
	bool by_name = item->options & ITEM_BY_NAME;
	struct site innermost = { .name = "" };
	struct span *span;

	if (stack->depth == 0) {
		remarks_omit_span(timeline->remarks, "ends without a begin");
		return;
	}

	span = &stack->spans[stack->depth - 1];
	innermost.category = span->category;
	if (by_name)
		innermost.name = event->site->name;
	event->site = &innermost;
	/* A truncated span is kept whatever its length, which is unknown. */
	if (event->flags & EVENT_TRUNCATED && event->time >= outlet->filter.since &&
	    span->state == SPAN_HELD) {
		stack_show(stack, outlet, UINT64_MAX);
		counted = outlet->totals.events;
	}

	stack_end(stack, outlet, event, by_name);
	if (outlet->totals.events != counted)
		outlet->totals.events -=
			is_own(innermost.category) ? 2 : (event->flags & EVENT_TRUNCATED) != 0;
	event->site = nullptr;
}

static uint64_t count_in(const struct event *event)
{
	struct extra extra;

	EXTRAS_FOREACH(&extra, event)
		if (extra.type == EXTRA_UINT)
			return extra.word;
	return 0;
}

static void take_notice(struct stack *stack, struct outlet *outlet, struct event *event)
{
	const struct site *site = event->site;
	struct totals *totals = &outlet->totals;
	uint64_t *total = site == &site_events_lost      ? &totals->lost
			  : site == &site_history_starts ? &totals->overwritten
			  : site == &site_too_deep       ? &totals->too_deep
							 : nullptr;

	if (!total) {
		stack_send(stack, outlet, event);
		return;
	}
	*total += count_in(event);
	stack_notice(stack, outlet, site, event->time,
		     site == &site_history_starts ? "overwritten" : "count", count_in(event));
}

static void take_moment(struct outlet *outlet, struct stack *stack, struct event *event)
{
	const struct filter *filter = &outlet->filter;

	if (event->time < filter->since ||
	    (event->kind == EVENT_COMPLETE && event->time - event->start < filter->min_duration))
		return;

	if (filter->min_duration == 0 || stack->track.kind == TRACK_ASYNC)
		stack_show(stack, outlet, UINT64_MAX);
	if (is_own(event->site->category))
		take_notice(stack, outlet, event);
	else
		stack_emit(stack, outlet, event);
}

static void take_on_stack(struct timeline *timeline, struct process_tracks *process,
			  struct stack *stack, struct item *item)
{
	struct outlet *outlet = &timeline->tracks.outlet;
	struct event *event = &item->event;

	timeline->disordered += event->kind <= EVENT_END && event->time < stack->last;
	if (event->kind == EVENT_END) {
		take_end(timeline, stack, item);
	} else if (!is_wanted(timeline, process, event)) {
		if (event->kind == EVENT_BEGIN)
			stack_add_ghosts(stack, outlet, event->site->category, SPAN_GHOST, 1);
	} else if (event->kind == EVENT_BEGIN) {
		stack_begin(stack, outlet, event);
	} else {
		take_moment(outlet, stack, event);
	}
}

static void take_gone(struct tracks *tracks, struct thread_tracks *thread)
{
	/* A file does not say when, so a span that was left open may reach into the window. */
	if (thread->own.thread->tid)
		tracks_remove_thread(tracks, thread, true);
	else
		tracks_remove_process(tracks, thread->process, true);
}

/* Returns false for an item that makes no event. */
static bool normalise(struct timeline *timeline, struct item *item)
{
	struct event *event = &item->event;

	/* These are left only if somebody has added them to one of tracedd's files. */
	if (event->kind == ITEM_FLOW)
		remarks_omit(timeline->remarks, "flow events outside any span");
	if (event->kind == ITEM_SPAN) {
		uint64_t duration = event->start;

		event->kind = EVENT_COMPLETE;
		event->start = event->time;
		event->time += duration;
	}

	/* Sinks rely on what tracedd's own sites look like. */
	return event->kind <= EVENT_COMPLETE && event->time <= INT64_MAX &&
	       (event->kind != EVENT_COMPLETE || event->start <= event->time) &&
	       (event->kind == EVENT_END || !is_own(event->site->category) ||
		event->kind == (event->site == &site_waiting ? EVENT_BEGIN : EVENT_INSTANT));
}

G_GNUC_NO_INLINE static void take_any(struct timeline *timeline, struct thread_tracks *thread,
				      struct item *item)
{
	struct tracks *tracks = &timeline->tracks;
	struct process_tracks *process = thread->process;
	struct event *event = &item->event;
	struct stack *stack = &thread->own;

	if (event->kind == ITEM_GONE) {
		take_gone(tracks, thread);
		return;
	}
	if (event_is_state(event)) {
		if (process->wanted && event->time <= INT64_MAX)
			states_take(tracks, thread, event->time, event->state);
		return;
	}
	if (event->kind <= EVENT_END && !item->track_kind)
		states_reach(tracks, event->time);
	if (!normalise(timeline, item) ||
	    (event->kind == EVENT_COMPLETE ? event->start : event->time) >
		    tracks->outlet.filter.until)
		return;
	if (item->options & ITEM_ANYWHERE && event->kind == EVENT_END)
		process = find_owner(tracks, process, item);
	if (!process->wanted)
		return;

	if (item->track_kind && event->kind <= EVENT_INSTANT)
		stack = tracks_get(tracks, process, event->thread, key_category(process, item),
				   item->id, item->track_name);
	take_on_stack(timeline, process, stack, item);
	if (stack->track.kind)
		tracks_put(tracks, process, stack);
}

/* The common case: nothing to filter, nothing to keep, and the thread's own track. */
static inline bool nest_plain(struct stack *stack, struct event *event)
{
	static const struct label no_label;
	const struct span *span;

	if (event->kind == EVENT_BEGIN)
		return !is_own(event->site->category) &&
		       stack_push_shown(stack, event->site, event->time, &no_label);
	if (event->kind != EVENT_END || stack->depth == 0)
		return event_is_heap_record(event);

	span = &stack->spans[stack->depth - 1];
	if (span->state != SPAN_SHOWN || is_own(span->category) ||
	    !stack_pop_shown(stack, span->site))
		return false;
	event->site = span->site;
	event->start = span->time;
	event->context = span->context;
	event->group = span->group;
	return true;
}

static void take(struct stage *stage, struct item *item)
{
	struct timeline *timeline = (struct timeline *)stage;
	struct outlet *outlet = &timeline->tracks.outlet;
	struct event *event = &item->event;
	struct thread_tracks *thread = tracks_of_thread(&timeline->tracks, event->thread);
	struct stack *own = &thread->own;

	if (G_UNLIKELY(!timeline->takes_all || item->track_kind || own->too_deep ||
		       event->context | event->group | event->flags || event->name.bytes ||
		       event->time < own->last || event->time > INT64_MAX ||
		       !nest_plain(own, event))) {
		take_any(timeline, thread, item);
		return;
	}

	own->last = event->time;
	own->used = true;
	outlet->totals.events++;
	outlet->sink->event(outlet->sink, event);
}

void timeline_init(struct timeline *timeline, struct sink *sink, const struct filter *filter,
		   struct read_result *remarks)
{
	*timeline = (struct timeline){
		.stage = { take },
		.remarks = remarks,
		.takes_all = !filter->since && filter->until == UINT64_MAX &&
			     !filter->min_duration && !filter->context && !filter->group &&
			     !filter->categories && !filter->pid && !filter->process_glob,
	};
	tracks_init(&timeline->tracks, sink, filter);
}

void timeline_finish(struct timeline *timeline)
{
	struct tracks *tracks = &timeline->tracks;

	for (unsigned i = 0; i < tracks->processes->len; i++)
		if (tracks->processes->pdata[i])
			tracks_remove_process(tracks, tracks->processes->pdata[i], true);
	timeline->remarks->totals = tracks->outlet.totals;
	tracks_free(tracks);

	if (timeline->disordered)
		remarks_warn(timeline->remarks,
			     "%" PRIu64
			     " begins and ends went back in time on their track and were "
			     "moved forward, so their spans' times are wrong",
			     timeline->disordered);
}
