/*
 * Takes a chunk's records into a nesting. Most are simple, and well inside the window or well
 * before it. The loops here take those, and leave the first that is anything else to nesting.c.
 */
#include "proto/event/place.h"
#include "proto/event/run.h"
#include "proto/event/state_window.h"
#include "proto/heap/record.h"

enum {
	SKIM_DEPTH = 32
};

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

G_ALWAYS_INLINE static inline bool send_shared(const struct place *place, struct stack *stack,
					       enum event_kind kind, struct event *event)
{
	bool sent;

	event->track = &stack->track;
	sent = shows_all(stack) && send_on(place, stack, kind, event);
	event->track = nullptr;
	return sent;
}

/* These two are apart from the loop, where the compiler would take them for rare. */
G_GNUC_NO_INLINE static bool send_async(const struct place *place, enum event_kind kind,
					struct event *event)
{
	struct tracks *tracks = &place->nesting->tracks;
	struct process_tracks *process = place->thread->process;
	struct stack *stack;

	if (event->extras_size == 0 || event->extras[0] != EXTRA_ID)
		return false;

	stack = tracks_get(tracks, process, event->thread, event->site->category,
			   load64(event->extras + 4), event->site->name);
	/* With several open, an end looks for its name. */
	if ((kind == EVENT_END && stack->depth > 1) || !send_shared(place, stack, kind, event))
		return false;
	if (kind != EVENT_BEGIN)
		tracks_put(tracks, process, stack);
	return true;
}

G_GNUC_NO_INLINE static bool send_on_fiber(const struct place *place, enum event_kind kind,
					   struct event *event)
{
	struct process_tracks *process = place->thread->process;
	struct stack *stack;

	if (event->extras_size > 0 && event->extras[0] == EXTRA_HEAP)
		return false;

	stack = tracks_get(&place->nesting->tracks, process, event->thread, nullptr,
			   place->label->fiber, place->label->fiber_name);
	return event->time >= MAX(stack->gap_until, process->gap_until) &&
	       send_shared(place, stack, kind, event);
}

G_ALWAYS_INLINE static inline bool send_nested(const struct place *place, enum event_kind kind,
					       struct event *event)
{
	return G_UNLIKELY(place->label->fiber) ? send_on_fiber(place, kind, event)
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
		return send_async(place, EVENT_BEGIN, event);
	if (kind == RECORD_ASYNC_END)
		return send_async(place, EVENT_END, event);
	return kind == RECORD_ASYNC_INSTANT && send_async(place, EVENT_INSTANT, event);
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

/* `kind` comes with the flags of its tag. */
static inline bool fits_run(unsigned kind, const uint8_t *at)
{
	if (G_LIKELY(kind - RECORD_BEGIN <= RECORD_INSTANT - RECORD_BEGIN))
		return true;
	if (!(kind & TAG_PAYLOAD) || load16(at + RECORD_HEAD) == 0)
		return false;
	if (kind == (RECORD_COUNTER | TAG_PAYLOAD))
		return at[RECORD_PAYLOAD_HEAD] <= EXTRA_DOUBLE;
	return kind - (RECORD_BEGIN | TAG_PAYLOAD) <= RECORD_INSTANT - RECORD_BEGIN &&
	       at[RECORD_PAYLOAD_HEAD] != EXTRA_HEAP;
}

/*
 * Hands the sink all that makes a run from `start`, and returns its end. Only the spans that
 * outlast it go on the stack. No branch asks whether a record begins or ends, which is hard to
 * predict.
 */
G_GNUC_NO_INLINE static const uint8_t *send_as_run(const struct place *place,
						   const struct cursor *cursor,
						   const uint8_t *start, uint64_t until)
{
	struct stack *own = &place->thread->own;
	const struct site *const *sites = (void *)own->thread->process->sites->pdata;
	const uint32_t latest = (uint32_t)MIN(until - cursor->base, UINT32_MAX);
	const size_t room = TRACK_DEPTH_MAX - MIN(own->depth, TRACK_DEPTH_MAX);
	/* From 1 to `depth`, the spans that began in the run and are still open. */
	const struct category *categories[TRACK_DEPTH_MAX + 1];
	const uint8_t *begins[TRACK_DEPTH_MAX + 1];
	const uint8_t *at = start, *end = cursor->end;
	size_t depth = 0, events = 0;
	uint32_t last = 0;

	if (cursor->base + load32(start) < own->last)
		return start;

	for (categories[0] = nullptr; at != end && load32(at) <= latest && depth < room; events++) {
		const uint32_t tag = load32(at + 4), kind = tag & TAG_KIND;
		const size_t begins_span = kind == RECORD_BEGIN, ends_span = kind == RECORD_END;
		const struct site *site;

		if (G_UNLIKELY(!fits_run(tag & 0xff, at)))
			break;

		site = sites[tag >> TAG_SITE_SHIFT];
		if (G_UNLIKELY(((uintptr_t)categories[depth] ^ (uintptr_t)site->category) &
			       -ends_span)) {
			if (depth > 0 || !stack_pop_shown(own, site))
				break;
		} else {
			categories[depth + 1] = site->category;
			begins[depth + 1] = at;
			depth += begins_span - ends_span;
		}
		last = load32(at);
		at = record_end(at, tag);
	}
	if (at == start)
		return start;

	for (size_t i = 1; i <= depth; i++)
		stack_push_shown(own, sites[load32(begins[i] + 4) >> TAG_SITE_SHIFT],
				 cursor->base + load32(begins[i]), place->label);
	own->last = cursor->base + last;
	own->used = true;
	place->outlet->totals.events += events;
	place->outlet->sink->run(place->outlet->sink,
				 &(struct run){ own->thread, start, at, cursor->base,
						place->label->context, place->label->group });
	return at;
}

G_ALWAYS_INLINE static inline void send_all(const struct place *place, struct cursor *cursor,
					    uint64_t until)
{
	struct event event = { .thread = place->thread->own.thread };
	const struct site *const *sites = (void *)event.thread->process->sites->pdata;
	const bool has_leaf = place->outlet->sink->leaf, has_run = place->outlet->sink->run;
	const uint8_t *at = cursor->at, *end = cursor->end, *next;
	const uint64_t base = cursor->base;

	for (; at != end && (event.time = base + load32(at)) <= until; at = next) {
		uint32_t tag = load32(at + 4), kind = tag & (0xff & ~TAG_PAYLOAD);

		if (has_leaf && send_leaf(place, cursor, at, until)) {
			next = at + RECORD_HEAD + RECORD_HEAD;
			continue;
		}

		next = record_end(at, tag);
		if (has_run && kind <= RECORD_COUNTER && next != end &&
		    base + load32(next) <= until && !place->label->fiber) {
			const uint8_t *run_end = send_as_run(place, cursor, at, until);

			if (run_end != at) {
				next = run_end;
				continue;
			}
		}

		event.extras = tag & TAG_PAYLOAD ? at + RECORD_PAYLOAD_HEAD : nullptr;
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

/* What is over before the window is only counted. Just the begins left at the end are nested. */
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
			send_all(&place, cursor, MIN(until, filter->until));

		if (!cursor_next(cursor, until, &record) || !place_take_record(&place, &record))
			return;
	}
}
