/* One request to a daemon, and its replies. */
#pragma once

#include <glib.h>

#include "proto/control/control.pb-c.h"

struct connection {
	const char *folder; /* borrowed */
	int socket;
	GByteArray *input; /* nullptr while it is closed */
};

enum patience {
	/* A few seconds. */
	PATIENCE_SHORT,
	/* For an output to be written: as long as the daemon answers other requests. */
	PATIENCE_LONG,
	/* The same, and what asked for the stop may arrive twice, so signals count only later. */
	PATIENCE_STOPPING,
};

void reply_free(Control__Reply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Control__Reply, reply_free)

Control__Request request_new(Control__Request__Command command, char *session);

/* Refuses a session that would wait in vain for a process that does not exist. */
int request_check_process(const Control__Request *request);

/* Connects to the daemon in `folder`, and sends `request` with `fd` unless that is negative. */
int connection_open(struct connection *connection, const char *folder,
		    const Control__Request *request, int fd);
void connection_close(struct connection *connection);
/* Waits for the next reply, whose `error` is the caller's to report. A signal ends the wait. */
int connection_wait(struct connection *connection, enum patience patience, Control__Reply **ret);

/* All three of the above, with the user's daemon. */
int connection_ask(const Control__Request *request, int fd, enum patience patience,
		   Control__Reply **ret);
/* Says why the daemon refused or failed, if it did. */
int reply_check(const Control__Reply *reply);
/* The session that a reply to anything but STATUS is about, or nullptr. */
const Control__Session *reply_session(const Control__Reply *reply);
