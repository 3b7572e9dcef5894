#include "daemon/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/autopsy.h"
#include "daemon/clients.h"
#include "daemon/connection.h"
#include "daemon/drain.h"
#include "daemon/intake.h"
#include "daemon/log.h"
#include "daemon/manager.h"
#include "daemon/output.h"
#include "daemon/poll.h"
#include "daemon/procfs.h"
#include "daemon/session.h"
#include "daemon/tidy.h"

enum {
	EXIT_PATIENCE_US = 20 * 1000 * 1000
};

int daemon_setup(struct daemon *daemon, bool use_io_uring)
{
	int r;

	daemon->users = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
	daemon->spare_fd = fcntl(daemon->control.fd, F_DUPFD_CLOEXEC, 0);
	timebase_init(&daemon->timebase, timebase_read_clocks());
	daemon->clock_offset = procfs_clock_offset(0, 0);
	drain_setup(daemon);
	intake_setup(daemon);

	daemon->outputs = outputs_new(daemon->event, use_io_uring);
	r = daemon->outputs ? poll_setup(daemon) : -EMFILE;
	if (r >= 0)
		r = tidy_setup(daemon);
	if (r >= 0)
		r = exports_setup(daemon);
	if (r >= 0)
		r = clients_setup(daemon);
	return r < 0 ? r : connections_setup(daemon);
}

void daemon_free(struct daemon *daemon)
{
	struct connection *connection;
	struct producer *producer;
	struct session *session;

	if (!daemon->users)
		return;

	daemon->exiting = true;
	LIST_FOREACH(session, &daemon->sessions)
		session_free(session);
	LIST_FOREACH(connection, &daemon->connections)
		connection_free(connection);
	clients_free(daemon);
	autopsies_advance(daemon, true);
	LIST_FOREACH(producer, &daemon->producers)
		producer_retire(producer);

	outputs_free(daemon->outputs);
	sd_event_source_disable_unref(daemon->poll_timer);
	sd_event_source_disable_unref(daemon->tidy_timer);
	sd_event_source_disable_unref(daemon->export_work);
	packer_free(&daemon->drained);
	packer_free(&daemon->narrowed);
	g_array_unref(daemon->found_blocks);
	g_hash_table_unref(daemon->users);
	if (daemon->saved_fd >= 0)
		close(daemon->saved_fd);
	if (daemon->spare_fd >= 0)
		close(daemon->spare_fd);
}

void daemon_exit_if_done(struct daemon *daemon)
{
	bool is_spent = daemon->is_private && daemon->had_session && daemon->sessions.length == 0;

	if ((daemon->exiting || is_spent) && daemon->exports.length == 0)
		(void)sd_event_exit(daemon->event, 0);
}

static int on_patience_over(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct daemon *daemon = userdata;
	const struct export *export;

	(void)source, (void)usec;
	LIST_FOREACH(export, &daemon->exports)
		log_message(LOG_ERR, "leaving %s incomplete: it is being read too slowly",
			    export->name);
	return sd_event_exit(daemon->event, 1);
}

void daemon_shut_down(struct daemon *daemon)
{
	struct session *session;

	if (daemon->exiting)
		return;

	poll_thoroughly(daemon, &(struct peer){ .sees_all = true }, false);
	manager_save_sessions(daemon, true);
	daemon->exiting = true;
	LIST_FOREACH(session, &daemon->sessions)
		if (session_is_running(session))
			session_stop(session, CONTROL__SESSION__STATE__STOPPED);

	(void)sd_event_add_time_relative(daemon->event, nullptr, CLOCK_MONOTONIC, EXIT_PATIENCE_US,
					 0, on_patience_over, daemon);
	daemon_exit_if_done(daemon);
}
