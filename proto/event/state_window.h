/* Cuts thread states to a window: the one that a thread is in when it opens starts there. */
#pragma once

#include "proto/event/state.h"
#include "proto/event/tracks.h"

/* For a state from before the window, which may last into it. */
void states_hold(struct tracks *tracks, struct thread_tracks *thread, uint16_t state);
void states_take(struct tracks *tracks, struct thread_tracks *thread, uint64_t time,
		 uint16_t state);
void states_release(struct tracks *tracks, uint64_t time);
/* Makes all threads' states unknown, since nothing is known past `time`. */
void states_end(struct tracks *tracks, uint64_t time);

/* Call before sending anything from `time`. */
static inline void states_reach(struct tracks *tracks, uint64_t time)
{
	if (G_UNLIKELY(tracks->states_due) && time >= tracks->states_due)
		states_release(tracks, time);
}
