/*
 * The process that serves --sched. It holds the kernel's events for each process that the daemon
 * names, reads none of their records, and ends with the session.
 */
#pragma once

#include "client/tracectl/arguments.h"

struct watcher {
	int channel; /* 0 without --sched */
};

/* Call before any file or thread. Fails if the kernel refuses; does nothing without --sched. */
int watcher_launch(struct watcher *watcher, const struct arguments *arguments, bool is_attached);
/* For a session that has just started. Returns once its processes are watched, or says why not. */
void watcher_serve(struct watcher *watcher, const char *folder, const char *session);
/* One that does not serve a session yet goes away. */
void watcher_leave(struct watcher *watcher);
