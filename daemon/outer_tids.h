/* A program in another pid namespace knows its threads by other numbers than the daemon does. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts as zeros. */
struct outer_tids {
	GHashTable *inner_of, *outer_of;
	uint64_t listed_at;
};

/* The daemon's number for a thread, or `inner` if it is gone. Looks once for each `now`. */
pid_t outer_tid(struct outer_tids *tids, pid_t pid, pid_t inner, uint64_t now);
void outer_tids_free(struct outer_tids *tids);
