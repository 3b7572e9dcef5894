/* A connection to the control socket: one request in, and its replies out. */
#pragma once

#include "daemon/user.h"
#include "proto/control/control.pb-c.h"

struct session;
struct export;
struct watcher;

struct connection {
	struct daemon *daemon;
	GList link;
	struct charge charge;
	struct peer peer;
	int fd;
	sd_event_source *source;

	GByteArray *in, *out;
	int passed_fd;
	bool has_request, has_last_reply;

	Control__Request *postponed; /* until its user's programs are drained up to `asked_at` */
	uint64_t asked_at;
	unsigned turns_waited;

	struct session *awaited; /* it is among that one's waiters */
	bool started_session;
	bool is_attached;        /* and stops it by hanging up */
	struct watcher *watcher; /* that it serves */

	/* A dump goes on if its session is cleared, so it keeps what it will say about it. */
	struct export *dump;
	struct charge dump_charge;
	Control__Reply *dump_reply;
	uint64_t dump_buffer_id;
};

int connections_setup(struct daemon *daemon);
void connection_free(struct connection *connection);
/* After the last reply the connection goes away, but never before the event loop runs again. */
void connection_reply(struct connection *connection, const Control__Reply *reply, bool is_last);
