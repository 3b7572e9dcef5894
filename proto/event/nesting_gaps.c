/* What a gap, or a category that was switched off, does to the spans that are open. */
#include "proto/event/place.h"

void place_report_lost(const struct place *place, uint64_t first, uint64_t last, uint64_t count)
{
	struct outlet *outlet = place->outlet;

	if (last < outlet->filter.since) {
		place->thread->lost_early += count;
		place->nesting->lost_early += count;
	} else if (count > 0) {
		outlet->totals.lost += count;
		stack_notice(&place->thread->own, outlet, &site_events_lost,
			     MAX(first, outlet->filter.since), "count", count);
	}
}

struct gap_visit {
	struct outlet *outlet;
	const struct category *category;
	uint64_t time;
};

static void visit_truncate(struct stack *stack, void *context)
{
	const struct gap_visit *visit = context;

	stack_truncate_all(stack, visit->outlet, visit->time);
}

static void visit_switch_off(struct stack *stack, void *context)
{
	const struct gap_visit *visit = context;

	stack_switch_off(stack, visit->outlet, visit->category, visit->time);
}

static void take_switch_off(const struct place *place, const struct gap *gap)
{
	struct process_tracks *process = place->thread->process;
	struct stack *own = &place->thread->own;

	for (unsigned i = 0; i < gap->n_counts; i++) {
		struct gap_visit visit = {
			place->outlet, process_category(process->process, (uint16_t)gap->counts[i]),
			gap->first
		};

		if (own->thread->tid == 0)
			tracks_each_shared(&place->nesting->tracks, process, visit_switch_off,
					   &visit);
		else
			visit_switch_off(own, &visit);
	}
}

static struct stack *stack_of_gap_span(const struct place *place, const struct gap_span *span)
{
	struct process_tracks *process = place->thread->process;

	if (span->track == GAP_THREAD)
		return &place->thread->own;
	return tracks_get(&place->nesting->tracks, process, place->thread->own.thread,
			  span->track == GAP_ASYNC
				  ? process_category(process->process, span->category)
				  : nullptr,
			  span->id, "");
}

/*
 * A gap's summary is exact for a fiber that stayed on the thread. If another thread ran it
 * meanwhile, the order of what was lost and what was kept is unknown, so no span may stay open.
 */
void place_doubt_if_in_gap(const struct place *place, struct stack *stack, uint64_t time)
{
	if (stack->track.kind == TRACK_FIBER &&
	    time < MAX(stack->gap_until, place->thread->process->gap_until))
		stack_truncate_all(stack, place->outlet, stack->last);
}

void place_take_gap(const struct place *place, const struct record *record)
{
	struct process_tracks *process = place->thread->process;
	struct tracks *tracks = &place->nesting->tracks;
	struct gap gap = record_gap(record);

	if (gap.flags & GAP_SWITCHED_OFF) {
		take_switch_off(place, &gap);
		return;
	}

	selection_update(&process->selection, process->process, place->outlet->filter.categories);
	selection_narrow_gap(&process->selection, &gap);
	if (gap.flags & GAP_ANY_OWN)
		stack_truncate_all(&place->thread->own, place->outlet, gap.first);
	if (gap.flags & GAP_ANY_SHARED) {
		process->unsure = true;
		process->gap_until = MAX(process->gap_until, gap.last);
		tracks_each_shared(tracks, process, visit_truncate,
				   &(struct gap_visit){ place->outlet, nullptr, gap.first });
	}

	for (const struct gap_span *span = gap.spans; span < gap.spans + gap.n_spans; span++) {
		const struct category *category =
			process_category(process->process, span->category);
		struct stack *stack = stack_of_gap_span(place, span);

		place_doubt_if_in_gap(place, stack, gap.first);
		stack_lose_ends(stack, place->outlet, category, span->closed, gap.first);
		if (span->opened)
			stack_add_ghosts(stack, place->outlet, category, SPAN_LOST, span->opened);
		place_doubt_if_in_gap(place, stack, gap.first);
		tracks_put(tracks, process, stack);
	}
	/* Only now, since a fiber may be listed once for each category. */
	for (const struct gap_span *span = gap.spans; span < gap.spans + gap.n_spans; span++) {
		struct stack *fiber =
			span->track == GAP_FIBER ? stack_of_gap_span(place, span) : nullptr;

		if (fiber)
			fiber->gap_until = MAX(fiber->gap_until, gap.last);
	}
	place_report_lost(place, gap.first, gap.last, gap_total(&gap));
}
