/*
 * Most of a trace is long runs of simple records on a thread's own track, well inside the window or
 * well before it. These loops take such a run, and stop at the first record that is anything else.
 */
#include "proto/event/place.h"
#include "proto/heap/record.h"

enum {
	SKIM_DEPTH = 32
};

static inline const uint8_t *record_end(const uint8_t *at, uint32_t tag)
{
	return G_LIKELY(!(tag & TAG_PAYLOAD)) ? at + RECORD_HEAD
					      : at + RECORD_PAYLOAD_HEAD + load16(at + RECORD_HEAD);
}

/* Unlike a collected heap's, these need not pass the gauge. */
static inline bool is_malloc_record(const uint8_t *at, uint32_t tag)
{
	const uint8_t *extras = at + RECORD_PAYLOAD_HEAD;

	return (uint8_t)tag == (RECORD_INSTANT | TAG_PAYLOAD) &&
	       load16(at + RECORD_HEAD) > HEAP_EXTRA_HEAD && extras[0] == EXTRA_HEAP &&
	       extras[HEAP_EXTRA_HEAD] >= HEAP_MALLOC_FIRST;
}

/* Whether the plain begin at `at` is followed at once by its plain end. */
static inline bool is_leaf(const uint8_t *at, const uint8_t *end, const struct site *const *sites)
{
	uint32_t next = at + RECORD_HEAD != end ? load32(at + RECORD_HEAD + 4) : 0;

	return (uint8_t)next == RECORD_END &&
	       sites[next >> TAG_SITE_SHIFT]->category ==
		       sites[load32(at + 4) >> TAG_SITE_SHIFT]->category;
}

/* Sends begins and ends, instants that have no extras, and the records of malloc. */
static void send_run(const struct place *place, struct cursor *cursor, uint64_t until)
{
	struct stack *own = &place->thread->own;
	const struct site *const *sites = (void *)own->thread->process->sites->pdata;
	const struct label *label = place->label;
	const uint8_t *at = cursor->at, *end = cursor->end, *next;
	const uint64_t base = cursor->base;
	struct sink *sink = place->outlet->sink;
	struct event event = { .thread = own->thread,
			       .context = label->context,
			       .group = label->group };
	uint64_t last = own->last, sent = 0;

	for (; at != end && base + load32(at) <= until; at = next, sent++) {
		uint32_t tag = load32(at + 4), kind = tag & (0xff & ~TAG_PAYLOAD);
		uint64_t time = MAX(base + load32(at), last), leaf_end;
		const struct span *span;

		if (sink->leaf && (uint8_t)tag == RECORD_BEGIN && is_leaf(at, end, sites) &&
		    (leaf_end = MAX(base + load32(at + RECORD_HEAD), time)) <= until &&
		    own->depth < TRACK_DEPTH_MAX &&
		    sink->leaf(sink, own->thread, sites[tag >> TAG_SITE_SHIFT], time, leaf_end)) {
			next = at + RECORD_HEAD + RECORD_HEAD;
			last = leaf_end;
			sent++;
			continue;
		}

		if (kind == RECORD_BEGIN) {
			span = stack_push_shown(own, sites[tag >> TAG_SITE_SHIFT], time, label);
			if (!span)
				break;
			event.kind = EVENT_BEGIN;
			event.site = span->site;
		} else if (kind == RECORD_END) {
			span = stack_pop_shown(own, sites[tag >> TAG_SITE_SHIFT], label);
			if (!span)
				break;
			event.kind = EVENT_END;
			event.site = span->site;
			event.start = span->time;
		} else if ((uint8_t)tag == RECORD_INSTANT || is_malloc_record(at, tag)) {
			event.kind = EVENT_INSTANT;
			event.site = sites[tag >> TAG_SITE_SHIFT];
		} else {
			break;
		}

		next = record_end(at, tag);
		event.extras = tag & TAG_PAYLOAD ? at + RECORD_PAYLOAD_HEAD : NULL;
		event.extras_size = tag & TAG_PAYLOAD ? (uint32_t)(next - event.extras) : 0;
		event.time = last = time;
		sink->event(sink, &event);
	}

	cursor->at = at;
	own->last = last;
	own->used |= sent > 0;
	place->outlet->totals.events += sent;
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
		} else if (kind != RECORD_INSTANT && kind != RECORD_COUNTER) {
			break;
		}
		at = record_end(at, tag);
	}

	place->outlet->early += taken - depth;
	for (unsigned i = 0; i < depth; i++) {
		struct record record;

		cursor->at = begins[i];
		if (cursor_next(cursor, UINT64_MAX, &record))
			place_take_event(place, &record);
	}
	cursor->at = at;
}

void place_take_run(const struct place *place, struct cursor *cursor, uint64_t until)
{
	const struct filter *filter = &place->outlet->filter;
	const struct stack *own = &place->thread->own;

	if (cursor->at == cursor->end || (load32(cursor->at + 4) & TAG_KIND) > RECORD_COUNTER ||
	    place->label->fiber || place->nesting->picky || !place->thread->process->wanted)
		return;

	until = MIN(until, filter->until);
	if (!place->nesting->is_open && own->last < filter->since)
		skim_run(place, cursor, MIN(until, filter->since - 1));
	else if (place->nesting->is_open && filter->min_duration == 0 && own->shown == own->real &&
		 !own->switched_off && !own->too_deep && cursor_time(cursor) >= filter->since)
		send_run(place, cursor, until);
}
