#include "daemon/session.h"

#include "daemon/autopsy.h"
#include "daemon/connection.h"
#include "daemon/poll.h"
#include "daemon/report.h"
#include "daemon/tidy.h"
#include "daemon/timer.h"
#include "proto/control/wire.h"

struct session *session_find(struct daemon *daemon, uid_t uid, const char *name)
{
	struct session *session;

	LIST_FOREACH(session, &daemon->sessions)
		if (session->owner.uid == uid && g_str_equal(session->name, name))
			return session;
	return nullptr;
}

bool sessions_any_running(const struct daemon *daemon)
{
	const struct session *session;

	LIST_FOREACH(session, &daemon->sessions)
		if (session_is_running(session))
			return true;
	return false;
}

void session_complete(struct session *session)
{
	struct daemon *daemon = session->daemon;
	struct connection *waiter;
	/* Whoever waits is told now, and nothing is left to dump. */
	bool is_spent = session->is_attached || (session->export && session->waiters.length > 0);

	session->is_complete = true;
	while ((waiter = g_queue_pop_head(&session->waiters))) {
		waiter->awaited = nullptr;
		report_session_end(waiter, session);
	}
	if (is_spent)
		session_free(session);
	daemon_exit_if_done(daemon);
}

/* Takes in nothing more. */
static void halt(struct session *session, Control__Session__State why)
{
	session->state = why;
	session->stopped = session->daemon->timebase.cut.ns;
	session->deadline = sd_event_source_disable_unref(session->deadline);
	session_unsubscribe_all(session);
	watcher_dismiss(session->watcher);
	tidy_soon(session->daemon);
}

void session_export_done(void *context, struct export *export)
{
	struct session *session = context;

	if (session_is_running(session))
		halt(session, CONTROL__SESSION__STATE__FAILED);
	if (export->error) {
		session->state = CONTROL__SESSION__STATE__FAILED;
		g_free(session->error);
		session->error = g_strdup(export->error);
	}
	session_complete(session);
}

void session_stop(struct session *session, Control__Session__State why)
{
	poll_thoroughly(session->daemon, &session->owner, true);
	/* `record` stops as soon as its command has ended, which may be before we hear of it. */
	if (saver_wants_crashes(session->saver)) {
		producers_retire_exited(session->daemon);
		autopsies_advance(session->daemon, true);
	}

	halt(session, session->must_end ? session->must_end : why);
	if (!session_finish_output(session))
		session_complete(session);
}

static int on_deadline(sd_event_source *source, uint64_t usec, void *session)
{
	(void)source, (void)usec;
	session_stop(session, CONTROL__SESSION__STATE__TIME_UP);
	return 0;
}

void session_end_soon(struct session *session, Control__Session__State why)
{
	session->must_end = why;
	session->since = UINT64_MAX;
	timer_arm(session->deadline, 0);
}

static struct session *session_new(struct daemon *daemon, const struct peer *owner,
				   struct charge charge, const char *name,
				   const Control__Options *options)
{
	struct session *session = g_new(struct session, 1);

	*session = (struct session){
		.daemon = daemon,
		.link.data = session,
		.charge = charge,
		.owner = *owner,
		.name = g_strdup(name),
		.options = (Control__Options *)wire_copy(&options->base),
		.categories = g_strdup(options->categories),
		.since = UINT64_MAX,
		.categories_off = g_ptr_array_new_with_free_func(g_free),
		.restart = CONTROL__RESTART__INIT,
	};
	if (timer_add(daemon->event, &session->deadline, on_deadline, session) < 0)
		g_error("out of memory");

	session->filter = (struct filter){ .until = UINT64_MAX,
					   .min_duration = options->min_duration_ns,
					   .pid = options->pid,
					   .process_glob = session->options->process_glob };
	session->watcher = watcher_new(session);
	g_queue_push_tail_link(&daemon->sessions, &session->link);
	daemon->had_session = true;
	return session;
}

static void begin_recording(struct session *session, uint64_t started, uint64_t since)
{
	uint64_t duration = session->options->duration_ns, elapsed = clock_now() - started;

	session->started = started;
	session->since = since;
	if (duration)
		timer_arm(session->deadline, (duration - MIN(elapsed, duration)) / NS_PER_US);
	poll_resume(session->daemon);
	tidy_soon(session->daemon);
}

struct session *session_start(struct daemon *daemon, const struct peer *owner, struct charge charge,
			      const char *name, const Control__Options *options,
			      struct destination *destination)
{
	struct producer *producer;
	struct session *session;
	uint64_t now;

	/* What programs wrote for others or before an answer is out of the way first. */
	poll_thoroughly(daemon, owner, false);
	LIST_FOREACH(producer, &daemon->producers)
		if (options->process_glob && producer_is_traced(producer))
			producer_check_name(producer, UINT64_MAX);

	session = session_new(daemon, owner, charge, name, options);
	session_set_up_storage(session, destination);
	session_subscribe_all(session);

	/* Only from here on has every switch been on, so that no end goes missing. */
	now = clock_now();
	begin_recording(session, now, now);
	return session;
}

struct session *session_resume(struct daemon *daemon, const struct peer *owner,
			       struct charge charge, const Control__Session *old, uint64_t started,
			       uint64_t since, char *error)
{
	struct session *session = session_new(daemon, owner, charge, old->name, old->options);

	session_renew_buffer(session);
	if (!error) {
		begin_recording(session, started, MAX(since, started));
		return session;
	}

	halt(session, CONTROL__SESSION__STATE__FAILED);
	session->error = error;
	session->started = started;
	session->stopped = started + old->elapsed_ns;
	session->is_complete = true;
	return session;
}

void session_free(struct session *session)
{
	struct connection *waiter;

	if (session_is_running(session))
		halt(session, CONTROL__SESSION__STATE__STOPPED);
	while ((waiter = g_queue_pop_head(&session->waiters))) {
		waiter->awaited = nullptr;
		report_error(waiter, "session '%s' was cleared before its output was complete",
			     session->name);
	}

	g_queue_unlink(&session->daemon->sessions, &session->link);
	export_free(session->export);
	saver_free(session->saver);
	watcher_free(session->watcher);
	live_free(session->live);
	buffer_free(session->buffer);
	destination_clear(&session->at_end);
	control__options__free_unpacked(session->options, nullptr);
	g_ptr_array_unref(session->categories_off);
	charge_release(&session->charge);
	tidy_soon(session->daemon);
	g_free(session->categories);
	g_free(session->error);
	g_free(session->name);
	g_free(session);
}
