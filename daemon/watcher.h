/*
 * The daemon's side of --sched. It may not ask the kernel for a process's switches, so a tracectl
 * with the user's rights does that on its orders, and hands over the rings that they go to.
 */
#pragma once

#include "daemon/connection.h"
#include "daemon/producer.h"
#include "daemon/states.h"

#define WATCHER_GONE "the tracectl process that served it has gone"

struct watcher {
	struct session *session;
	struct states states;
	struct connection *connection; /* these two are nullptr while no tracectl serves it */
	struct switch_rings *rings;
	uint64_t clock_shift; /* from that one's clock to ours */
	uint64_t last_order;
	sd_event_source *hold_timer;
	unsigned held;
	uint64_t lost; /* by the kernel, as far as the rings or that tracectl have said */
	bool is_recounting, is_recount_due;

	uint32_t unwatched;
	char *refusal;       /* for the latest of those */
	const char *absence; /* why no tracectl serves it */
};

/* All of these take nullptr for a session without --sched. */
struct watcher *watcher_new(struct session *session);
void watcher_free(struct watcher *watcher);
void watcher_add(struct watcher *watcher, const struct producer *producer);
void watcher_remove(struct watcher *watcher, const struct producer *producer);
/* Keeps a new program's connection open for a moment, so that it starts once it is watched. */
void watcher_hold(struct watcher *watcher, const struct producer *producer, int socket);
/* Call once all programs are drained up to `time`. */
void watcher_advance(struct watcher *watcher, uint64_t time);
/* The session has stopped. Its tracectl may stay for a moment, to finish a recount. */
void watcher_dismiss(struct watcher *watcher);
/* Points `ret` at the watcher's text, and returns it. */
Control__Sched *watcher_describe(const struct watcher *watcher, Control__Sched *ret);

/* For a chunk that the session is about to store. Returns a reference to the one to store. */
struct chunk *watcher_see_chunk(struct watcher *watcher, struct thread *thread,
				struct chunk *chunk);

/* From here on the connection brings watcher_hear() its messages. */
void watcher_connect(struct watcher *watcher, struct connection *connection);
/* Takes over `fd`, unless it is negative. */
void watcher_hear(struct watcher *watcher, const Control__Watching *message, int fd);
/* Gives up its tracectl. `why` is static. */
void watcher_disconnect(struct watcher *watcher, const char *why);
