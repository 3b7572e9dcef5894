/*
 * Most of a trace is long runs of simple records well inside the window or well before
 * it. These loops take such a run, and stop at the first record that is anything else.
 */
#include "proto/event/place.h"
#include "proto/event/state_window.h"
#include "proto/heap/record.h"

enum {
	SKIM_DEPTH = 32
};

static inline const uint8_t *record_end(const uint8_t *at, uint32_t tag)
{
	return G_LIKELY(!(tag & TAG_PAYLOAD)) ? at + RECORD_HEAD
					      : at + RECORD_PAYLOAD_HEAD + load16(at + RECORD_HEAD);
}

/* Unlike those of malloc, these must pass the gauge. */
static inline bool is_collected_heap_record(const struct event *event)
{
	return event->extras_size > 0 && event->extras[0] == EXTRA_HEAP &&
	       (event->extras_size <= HEAP_EXTRA_HEAD ||
		event->extras[HEAP_EXTRA_HEAD] < HEAP_MALLOC_FIRST);
}

/* Whether the plain begin at `at` is followed at once by its plain end. */
static inline bool is_leaf(const uint8_t *at, const uint8_t *end, const struct site *const *sites)
{
	uint32_t next = at + RECORD_HEAD != end ? load32(at + RECORD_HEAD + 4) : 0;

	return (uint8_t)next == RECORD_END &&
	       sites[next >> TAG_SITE_SHIFT]->category ==
		       sites[load32(at + 4) >> TAG_SITE_SHIFT]->category;
}

static inline bool shows_all(const struct stack *stack)
{
	return !((stack->shown ^ stack->real) | stack->switched_off | stack->too_deep);
}

/* Sends an event of one of these kinds on the stack, unless it returns false. */
G_ALWAYS_INLINE static inline bool send_on(const struct place *place, struct stack *stack,
					   enum event_kind kind, struct event *event)
{
	const struct span *span;

	event->context = place->label->context;
	event->group = place->label->group;
	if (kind == EVENT_BEGIN) {
		event->time = MAX(event->time, stack->last);
		if (!stack_push_shown(stack, event->site, event->time, place->label))
			return false;
		stack->last = event->time;
	} else if (kind == EVENT_END) {
		span = stack_pop_shown(stack, event->site);
		if (!span)
			return false;
		event->site = span->site;
		event->start = span->time;
		event->context = span->context;
		event->group = span->group;
		event->time = stack->last = MAX(event->time, stack->last);
	}

	event->kind = (uint8_t)kind;
	stack->used = true;
	place->outlet->totals.events++;
	place->outlet->sink->event(place->outlet->sink, event);
	return true;
}

/* The same for a record that belongs to a fiber or an async operation. */
G_ALWAYS_INLINE static inline bool send_shared(const struct place *place, bool is_async,
					       enum event_kind kind, struct event *event)
{
	struct tracks *tracks = &place->nesting->tracks;
	struct process_tracks *process = place->thread->process;
	struct stack *stack;
	bool sent;

	if (event->extras_size == 0 ? is_async
	    : is_async              ? event->extras[0] != EXTRA_ID
				    : event->extras[0] == EXTRA_HEAP)
		return false;

	stack = is_async ? tracks_get(tracks, process, event->thread, event->site->category,
				      load64(event->extras + 4), event->site->name)
			 : tracks_get(tracks, process, event->thread, NULL, place->label->fiber,
				      place->label->fiber_name);
	/* With several open, an async end looks for its name. */
	if (!shows_all(stack) ||
	    (is_async ? kind == EVENT_END && stack->depth > 1
		      : event->time < MAX(stack->gap_until, process->gap_until)))
		return false;

	event->track = &stack->track;
	sent = send_on(place, stack, kind, event);
	event->track = NULL;
	if (is_async && kind != EVENT_BEGIN && sent)
		tracks_put(tracks, process, stack);
	return sent;
}

G_ALWAYS_INLINE static inline bool send_nested(const struct place *place, enum event_kind kind,
					       struct event *event)
{
	return G_UNLIKELY(place->label->fiber) ? send_shared(place, false, kind, event)
					       : send_on(place, &place->thread->own, kind, event);
}

/* `kind` comes with the flags of its tag, any of which calls for the general rules. */
G_ALWAYS_INLINE static inline bool send(const struct place *place, unsigned kind,
					struct event *event)
{
	if (kind == RECORD_BEGIN)
		return send_nested(place, EVENT_BEGIN, event);
	if (kind == RECORD_END)
		return send_nested(place, EVENT_END, event);
	if (kind == RECORD_INSTANT)
		return !is_collected_heap_record(event) && send_nested(place, EVENT_INSTANT, event);
	if (kind == RECORD_COUNTER)
		return event->extras_size > 0 && event->extras[0] <= EXTRA_DOUBLE &&
		       send_on(place, &place->thread->own, EVENT_COUNTER, event);
	if (kind == RECORD_ASYNC_BEGIN)
		return send_shared(place, true, EVENT_BEGIN, event);
	if (kind == RECORD_ASYNC_END)
		return send_shared(place, true, EVENT_END, event);
	return kind == RECORD_ASYNC_INSTANT && send_shared(place, true, EVENT_INSTANT, event);
}

static inline bool send_leaf(const struct place *place, const struct cursor *cursor,
			     const uint8_t *at, uint64_t until)
{
	struct stack *own = &place->thread->own;
	const struct site *const *sites = (void *)own->thread->process->sites->pdata;
	struct sink *sink = place->outlet->sink;
	uint32_t tag = load32(at + 4);
	uint64_t start = MAX(cursor->base + load32(at), own->last), end;

	if ((uint8_t)tag != RECORD_BEGIN || !is_leaf(at, cursor->end, sites) ||
	    place->label->fiber || own->depth >= TRACK_DEPTH_MAX)
		return false;

	end = MAX(cursor->base + load32(at + RECORD_HEAD), start);
	if (end > until || !sink->leaf(sink, own->thread, sites[tag >> TAG_SITE_SHIFT], start, end))
		return false;

	own->last = end;
	own->used = true;
	place->outlet->totals.events += 2;
	return true;
}

G_ALWAYS_INLINE static inline void send_run(const struct place *place, struct cursor *cursor,
					    uint64_t until)
{
	struct event event = { .thread = place->thread->own.thread };
	const struct site *const *sites = (void *)event.thread->process->sites->pdata;
	const bool has_leaf = place->outlet->sink->leaf;
	const uint8_t *at = cursor->at, *end = cursor->end, *next;
	const uint64_t base = cursor->base;

	for (; at != end && (event.time = base + load32(at)) <= until; at = next) {
		uint32_t tag = load32(at + 4), kind = tag & (0xff & ~TAG_PAYLOAD);

		if (has_leaf && send_leaf(place, cursor, at, until)) {
			next = at + RECORD_HEAD + RECORD_HEAD;
			continue;
		}

		next = record_end(at, tag);
		event.extras = tag & TAG_PAYLOAD ? at + RECORD_PAYLOAD_HEAD : NULL;
		event.extras_size = tag & TAG_PAYLOAD ? (uint32_t)(next - event.extras) : 0;
		if (G_UNLIKELY(!record_is_event(kind))) {
			if (kind != RECORD_LABEL)
				break;
			label_load(&cursor->label, at + RECORD_PAYLOAD_HEAD, event.extras_size);
			continue;
		}

		event.site = sites[tag >> TAG_SITE_SHIFT];
		if (!send(place, kind, &event))
			break;
	}
	cursor->at = at;
}

static void take_event_at(const struct place *place, struct cursor *cursor, const uint8_t *at)
{
	struct record record;

	cursor->at = at;
	if (cursor_next(cursor, UINT64_MAX, &record))
		place_take_event(place, &record);
}

/* What is over before the window needs only counting: just the begins left at the end are nested.
 */
static void skim_run(const struct place *place, struct cursor *cursor, uint64_t until)
{
	struct stack *own = &place->thread->own;
	const struct site *const *sites = (void *)own->thread->process->sites->pdata;
	const uint8_t *at = cursor->at, *end = cursor->end, *begins[SKIM_DEPTH];
	const struct category *categories[SKIM_DEPTH];
	const uint64_t base = cursor->base;
	uint64_t taken = 0;
	unsigned depth = 0;

	for (; at != end && base + load32(at) <= until; taken++) {
		uint32_t tag = load32(at + 4), kind = tag & (TAG_KIND | TAG_TIMED);

		if (kind == RECORD_BEGIN && depth < SKIM_DEPTH) {
			categories[depth] = sites[tag >> TAG_SITE_SHIFT]->category;
			begins[depth++] = at;
		} else if (kind == RECORD_END && depth > 0 &&
			   categories[depth - 1] == sites[tag >> TAG_SITE_SHIFT]->category) {
			depth--;
		} else if (kind == RECORD_LABEL && depth == 0) {
			label_load(&cursor->label, at + RECORD_PAYLOAD_HEAD,
				   load16(at + RECORD_HEAD));
			taken--;
		} else if (kind >= RECORD_ASYNC_BEGIN && kind <= RECORD_ASYNC_END) {
			take_event_at(place, cursor, at);
			taken--;
		} else if (kind != RECORD_INSTANT && kind != RECORD_COUNTER) {
			break;
		}
		at = record_end(at, tag);
	}

	place->outlet->early += taken - depth;
	for (unsigned i = 0; i < depth; i++)
		take_event_at(place, cursor, begins[i]);
	cursor->at = at;
}

void nesting_read(struct nesting *nesting, struct thread *thread, struct cursor *cursor,
		  uint64_t until)
{
	const struct place place = { nesting, &nesting->tracks.outlet,
				     tracks_of_thread(&nesting->tracks, thread), &cursor->label };
	const struct filter *filter = &nesting->tracks.outlet.filter;
	const struct stack *own = &place.thread->own;
	const bool has_runs = !nesting->picky && place.thread->process->wanted;
	struct record record;

	if (cursor->at != cursor->end)
		states_reach(&nesting->tracks, cursor_time(cursor));
	while (cursor->at != cursor->end) {
		if (has_runs && !nesting->is_open && own->last < filter->since)
			skim_run(&place, cursor, MIN(MIN(until, filter->until), filter->since - 1));
		else if (has_runs && nesting->is_open && filter->min_duration == 0 &&
			 shows_all(own) && cursor_time(cursor) >= filter->since)
			send_run(&place, cursor, MIN(until, filter->until));

		if (!cursor_next(cursor, until, &record) || !place_take_record(&place, &record))
			return;
	}
}
