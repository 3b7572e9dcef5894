/* Puts together the replies to tracectl. */
#pragma once

#include "daemon/connection.h"
#include "daemon/session.h"

/* A session's message, with what it points to beyond the session. */
struct description {
	Control__Session session;
	Control__Options options;
	Control__Sched sched;
};

Control__Session *report_describe(const struct session *session, struct description *ret);

[[gnu::format(printf, 2, 3)]] void report_error(struct connection *connection, const char *format,
						...);
/* The session, and how many processes its owner sees. */
void report_session(struct connection *connection, const struct session *session, bool is_last);
/* The same, with what it wrote and why it failed. */
void report_session_end(struct connection *connection, const struct session *session);
/* Tells the session's tracectl that a file is wanted, or done. */
void report_file(const struct session *session, const struct trace_file *file, const char *reason);
void report_status(struct connection *connection);

/* The reply for a dump that starts now, which report_dump() completes. */
Control__Reply *report_prepare_dump(const struct session *session);
void report_dump(struct connection *connection, const struct export *export);
