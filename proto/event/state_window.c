#include "proto/event/state_window.h"

/* A ring keeps more of one process than of another. */
static uint64_t opens_at(const struct tracks *tracks, const struct thread_tracks *thread)
{
	return MAX(tracks->outlet.filter.since, thread->process->history_start);
}

static void send(struct tracks *tracks, struct thread_tracks *thread, uint64_t time, uint16_t state)
{
	struct thread *own = thread->own.thread;
	struct event event;

	if (time > tracks->outlet.filter.until) {
		time = tracks->outlet.filter.until;
		state = STATE_UNKNOWN;
	}
	if (state == thread->state)
		return;

	thread->state = state;
	event = state_event(own->subject ? own->subject : own, time, state);
	tracks->outlet.sink->event(tracks->outlet.sink, &event);
}

void states_hold(struct tracks *tracks, struct thread_tracks *thread, uint16_t state)
{
	uint64_t due = MAX(opens_at(tracks, thread), 1);

	thread->held_state = state;
	if (state && (!tracks->states_due || due < tracks->states_due))
		tracks->states_due = due;
}

/* Among equals those that run come last, so that the others find their CPUs free. */
static int by_opening(const void *a, const void *b, void *tracks)
{
	const struct thread_tracks *left = *(void *const *)a, *right = *(void *const *)b;

	if (opens_at(tracks, left) != opens_at(tracks, right))
		return opens_at(tracks, left) < opens_at(tracks, right) ? -1 : 1;
	return (state_kind(left->held_state) == STATE_RUNNING) -
	       (state_kind(right->held_state) == STATE_RUNNING);
}

void states_release(struct tracks *tracks, uint64_t time)
{
	g_autoptr(GPtrArray) due = g_ptr_array_new();

	tracks->states_due = 0;
	for (unsigned i = 0; i < tracks->threads->len; i++) {
		struct thread_tracks *thread = tracks->threads->pdata[i];

		if (thread && thread->held_state && opens_at(tracks, thread) <= time)
			g_ptr_array_add(due, thread);
		else if (thread)
			states_hold(tracks, thread, thread->held_state);
	}

	g_ptr_array_sort_with_data(due, by_opening, tracks);
	for (unsigned i = 0; i < due->len; i++) {
		struct thread_tracks *thread = due->pdata[i];

		send(tracks, thread, opens_at(tracks, thread), thread->held_state);
		thread->held_state = STATE_UNKNOWN;
	}
}

void states_take(struct tracks *tracks, struct thread_tracks *thread, uint64_t time, uint16_t state)
{
	if (time < opens_at(tracks, thread)) {
		states_hold(tracks, thread, state);
		return;
	}
	states_reach(tracks, time);
	send(tracks, thread, time, state);
}

void states_end(struct tracks *tracks, uint64_t time)
{
	states_reach(tracks, time);
	for (unsigned i = 0; i < tracks->threads->len; i++)
		if (tracks->threads->pdata[i])
			send(tracks, tracks->threads->pdata[i], time, STATE_UNKNOWN);
}
