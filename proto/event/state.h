/*
 * What the scheduler did with a thread.
 *
 * A sink gets each change as an instant at `site_state` on the thread's own track. Those of all
 * threads come in time order, and before any later end. A thread starts as unknown and, unless its
 * file was torn, ends so.
 */
#pragma once

#include "proto/event/event.h"

enum state_kind {
	STATE_UNKNOWN,
	STATE_RUNNING,
	STATE_PREEMPTED,
	STATE_SLEEPING, /* until it runs again, since the kernel does not say when it was woken */
	STATE_KINDS,
};

enum {
	STATE_CPUS_MAX = 4096 /* as in Perfetto */
};

/* A state is a kind with the CPU that the thread is on or has left. The unknown one is 0. */
static inline uint16_t state_make(enum state_kind kind, unsigned cpu)
{
	return kind == STATE_UNKNOWN ? 0 : (uint16_t)(cpu * STATE_KINDS + kind);
}

static inline enum state_kind state_kind(uint16_t state)
{
	return state % STATE_KINDS;
}

static inline unsigned state_cpu(uint16_t state)
{
	return state / STATE_KINDS;
}

static inline const char *state_name(enum state_kind kind)
{
	static const char *const names[STATE_KINDS] = { "unknown", "running", "preempted",
							"sleeping" };

	return names[kind];
}

static inline bool event_is_state(const struct event *event)
{
	return event->site == &site_state;
}

static inline struct event state_event(struct thread *thread, uint64_t time, uint16_t state)
{
	return (struct event){ .time = time,
			       .thread = thread,
			       .site = &site_state,
			       .kind = EVENT_INSTANT,
			       .state = state };
}
