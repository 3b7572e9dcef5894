/* How a dump goes on from what a ring has overwritten. */
#include "proto/event/list.h"
#include "proto/event/place.h"
#include "proto/event/state_window.h"

void nesting_note_history(struct nesting *closed, struct process *process, uint64_t time)
{
	struct process_tracks *found = *table_entry(closed->tracks.processes, process->index);

	if (found) {
		found->overwritten += closed->tracks.outlet.early - closed->early_noted;
		found->history_start = MAX(found->history_start, time);
	}
	closed->early_noted = closed->tracks.outlet.early;
}

struct heir {
	struct tracks *tracks;
	struct process_tracks *process;
};

static void inherit_shared(struct stack *from, void *context)
{
	const struct heir *heir = context;
	const struct shared_stack *shared = (struct shared_stack *)from;
	struct stack *to;

	if (from->depth == 0 && from->gap_until == 0)
		return;
	to = tracks_get(heir->tracks, heir->process, from->thread, shared->node.scope,
			from->track.id, shared->node.scope ? from->track.name : shared->fiber_name);
	stack_copy(to, from, &heir->tracks->outlet, &heir->process->selection);
	tracks_put(heir->tracks, heir->process, to);
}

static void inherit_process(struct nesting *nesting, struct nesting *closed,
			    struct process_tracks *from)
{
	struct tracks *tracks = &nesting->tracks;
	struct heir heir = { tracks, tracks_of_process(tracks, from->process) };
	struct place place = { nesting, &tracks->outlet, nullptr, nullptr };
	uint64_t start = from->history_start;
	struct thread_tracks *thread;
	struct thread *whole;

	if (!heir.process->wanted)
		return;

	heir.process->unsure = from->unsure;
	heir.process->gap_until = from->gap_until;
	heir.process->history_start = start;
	tracks_each_shared(&closed->tracks, from, inherit_shared, &heir);
	LIST_FOREACH(thread, &from->threads) {
		place.thread = tracks_of_thread(tracks, thread->own.thread);
		place.thread->wait_start = thread->wait_start;
		states_hold(tracks, place.thread, thread->held_state);
		stack_copy(&place.thread->own, &thread->own, &tracks->outlet,
			   &heir.process->selection);
		if (start > tracks->outlet.filter.until)
			continue;

		/* Gaps that were overwritten still count, at the first moment that can show them.
		 */
		place_report_lost(&place, start, start, thread->lost_early);
	}
	if (start < tracks->outlet.filter.since || start > tracks->outlet.filter.until)
		return;

	whole = thread_new(from->process, 0, "");
	place.thread = tracks_of_thread(tracks, whole);
	place_report_lost(&place, start, start, from->lost_early);
	if (from->overwritten > 0)
		stack_notice(&place.thread->own, &tracks->outlet, &site_history_starts, start,
			     "overwritten", from->overwritten);
	thread_unref(whole);
}

void nesting_inherit(struct nesting *nesting, struct nesting *closed)
{
	struct outlet *outlet = &nesting->tracks.outlet;

	for (unsigned i = 0; i < closed->tracks.processes->len; i++)
		if (closed->tracks.processes->pdata[i])
			inherit_process(nesting, closed, closed->tracks.processes->pdata[i]);

	outlet->totals.overwritten = closed->tracks.outlet.early;
	/* Nothing is left of these processes to show their losses on, or to filter them by. */
	if (outlet->filter.since == 0 && !outlet->filter.pid && !outlet->filter.process_glob)
		outlet->totals.lost += closed->tracks.lost_early;
}
