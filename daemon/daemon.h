/* The daemon's state. It is one thread on sd-event, so nothing here is locked. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/timebase.h"
#include "proto/event/chunk.h"

struct listener {
	int fd;
	sd_event_source *source;
};

struct daemon {
	sd_event *event;
	bool is_private;  /* serves one `tracectl record` */
	bool use_counter; /* as long as the kernel trusts it */
	bool check_counter;
	bool had_session, exiting;
	uint64_t last_buffer_id;

	bool is_managed; /* by systemd */
	unsigned regions_stored;
	int saved_fd;

	struct listener clients, control;
	int spare_fd;      /* given up to turn a connection away when descriptors run out */
	GHashTable *users; /* by uid */
	GQueue greetings;  /* connections whose region is yet to come */
	GQueue producers, sessions, connections, exports, autopsies;

	struct timebase timebase;
	uint64_t clock_offset; /* of its own time namespace */
	struct packer drained, narrowed;
	GArray *found_blocks;
	struct outputs *outputs;

	sd_event_source *poll_timer, *tidy_timer, *export_work;
	uint64_t poll_interval_us;
};

/* For one that has its event loop and listeners. Returns a negative errno. */
int daemon_setup(struct daemon *daemon, bool use_io_uring);
void daemon_free(struct daemon *daemon);
/* Ends the event loop if the daemon is on its way out and has nothing left to complete. */
void daemon_exit_if_done(struct daemon *daemon);
/* Stops all sessions, and exits once their files are complete. */
void daemon_shut_down(struct daemon *daemon);
