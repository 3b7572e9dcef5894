#include "daemon/session.h"

#include "daemon/connection.h"
#include "daemon/intake.h"
#include "daemon/poll.h"
#include "daemon/procfs.h"
#include "daemon/report.h"
#include "daemon/tidy.h"
#include "daemon/timer.h"
#include "proto/control/wire.h"
#include "shm/patterns.h"

enum {
	CATEGORIES_OFF_MAX = 8,
	/* Exits are stored even when there is no room, so a reader that never returns must end. */
	STREAM_OVERDRAFT = 64 * 1024 * 1024,
};

struct session *session_find(struct daemon *daemon, uid_t uid, const char *name)
{
	struct session *session;

	LIST_FOREACH(session, &daemon->sessions)
		if (session->owner.uid == uid && g_str_equal(session->name, name))
			return session;
	return NULL;
}

bool sessions_any_running(const struct daemon *daemon)
{
	const struct session *session;

	LIST_FOREACH(session, &daemon->sessions)
		if (session_is_running(session))
			return true;
	return false;
}

static bool is_subscribed(const struct session *session, const struct producer *producer)
{
	const struct subscription *subscription;

	LIST_FOREACH(subscription, &producer->subscriptions)
		if (subscription->session == session)
			return true;
	return false;
}

static bool may_take(const struct session *session, const struct producer *producer)
{
	return session_is_running(session) && producer_is_traced(producer) &&
	       peer_sees(&session->owner, producer->uid);
}

static void consider(struct session *session, struct producer *producer)
{
	struct process *process = producer->process;

	if (!may_take(session, producer) || is_subscribed(session, producer))
		return;

	/* Now, while they are alive: a dump may ask for them much later. */
	if (process->ancestors->len == 0)
		procfs_ancestors(process->pid, process->ancestors);
	if (filter_wants_process(&session->filter, process)) {
		intake_subscribe(session, producer);
		session->processes_seen++;
	}
}

void sessions_consider(struct producer *producer)
{
	struct session *session;

	LIST_FOREACH(session, &producer->daemon->sessions)
		consider(session, producer);
	producer_publish(producer);
}

static void note_categories_off(const struct subscription *subscription)
{
	const struct session *session = subscription->session;
	struct producer *producer = subscription->producer;
	const struct process *process = producer->process;
	GPtrArray *off = session->categories_off;

	if (producer_is_traced(producer))
		(void)catalog_read_categories(&producer->catalog);
	for (uint32_t i = 1; i < process->categories->len && off->len < CATEGORIES_OFF_MAX; i++) {
		const char *name = process_category(process, i)->name;

		if (!patterns_match(session->categories, name) &&
		    !g_ptr_array_find_with_equal_func(off, name, g_str_equal, NULL))
			g_ptr_array_add(off, g_strdup(name));
	}
}

void session_note_categories_off(struct session *session)
{
	const struct subscription *subscription;

	LIST_FOREACH(subscription, &session->subscriptions)
		note_categories_off(subscription);
}

uint64_t session_pending_lost(const struct session *session)
{
	const struct subscription *subscription;
	uint64_t lost = 0;

	LIST_FOREACH(subscription, &session->subscriptions)
		lost += intake_pending_lost(subscription);
	return lost;
}

static void unsubscribe(struct subscription *subscription)
{
	note_categories_off(subscription);
	intake_unsubscribe(subscription);
}

void sessions_note_abandoned(const struct producer *producer)
{
	const struct subscription *subscription;

	LIST_FOREACH(subscription, &producer->subscriptions)
		subscription->session->processes_abandoned++;
}

void sessions_forget(struct producer *producer)
{
	struct subscription *subscription;

	LIST_FOREACH(subscription, &producer->subscriptions) {
		struct session *session = subscription->session;

		unsubscribe(subscription);
		session_make_room(session);
	}
}

uint32_t sessions_wishes(const struct producer *producer, GString *patterns)
{
	const struct subscription *subscription;
	const struct session *session;
	uint32_t settings = 0;

	LIST_FOREACH(subscription, &producer->subscriptions) {
		session = subscription->session;
		g_string_append_printf(patterns, "%s\n", session->categories);
		if (session->next_categories)
			g_string_append_printf(patterns, "%s\n", session->next_categories);
		settings |= session->options->cpu_time ? SETTING_CPU_TIME : 0;
		settings |= session->options->lossless ? SETTING_LOSSLESS : 0;
	}
	LIST_FOREACH(session, &producer->daemon->sessions)
		if (session->filter.process_glob && may_take(session, producer))
			settings |= SETTING_NAME_MATTERS;
	return settings;
}

uint64_t sessions_free_memory(struct daemon *daemon, const struct peer *owner,
			      const struct session *except)
{
	uint64_t limit = user_memory_limit(owner), used = 0;
	const struct session *session;

	LIST_FOREACH(session, &daemon->sessions) {
		if (session->owner.uid != owner->uid || session == except)
			continue;
		used += session_is_running(session) &&
					session->options->mode != CONTROL__OPTIONS__MODE__ENDLESS
				? session->options->buffer_size
				: session->store->bytes;
	}
	return limit - MIN(used, limit);
}

static void publish_to_visible(struct session *session)
{
	struct producer *producer;

	LIST_FOREACH(producer, &session->daemon->producers)
		if (peer_sees(&session->owner, producer->uid))
			producer_publish(producer);
}

static void complete(struct session *session)
{
	struct daemon *daemon = session->daemon;
	struct connection *waiter;
	/* Whoever waits is told now, and nothing is left to dump. */
	bool is_spent = session->is_attached || (session->export && session->waiters.length > 0);

	session->is_complete = true;
	while ((waiter = g_queue_pop_head(&session->waiters))) {
		waiter->awaited = NULL;
		report_session_end(waiter, session);
	}
	if (is_spent)
		session_free(session);
	daemon_exit_if_done(daemon);
}

/* Takes in nothing more. */
static void halt(struct session *session, Control__Session__State why)
{
	struct subscription *subscription;

	session->state = why;
	session->stopped = session->daemon->timebase.cut.ns;
	session->deadline = sd_event_source_disable_unref(session->deadline);
	LIST_FOREACH(subscription, &session->subscriptions)
		unsubscribe(subscription);
	publish_to_visible(session);
	tidy_soon(session->daemon);
}

static void on_export_done(void *context, struct export *export)
{
	struct session *session = context;

	if (session_is_running(session))
		halt(session, CONTROL__SESSION__STATE__FAILED);
	if (export->error) {
		session->state = CONTROL__SESSION__STATE__FAILED;
		g_free(session->error);
		session->error = g_strdup(export->error);
	}
	complete(session);
}

static void wind_up(struct session *session, Control__Session__State why)
{
	halt(session, why);
	if (session->at_end.name)
		session->export = session_dump(session, &session->at_end, FILTER_ALL,
					       on_export_done, session);
	else if (session->export)
		export_end(session->export, UINT64_MAX);
	else
		complete(session);
}

void session_stop(struct session *session, Control__Session__State why)
{
	poll_thoroughly(session->daemon, true);
	wind_up(session, session->must_end ? session->must_end : why);
}

static int on_deadline(sd_event_source *source, uint64_t usec, void *session)
{
	(void)source, (void)usec;
	session_stop(session, CONTROL__SESSION__STATE__TIME_UP);
	return 0;
}

/* Not at once: whoever is draining may have a pointer to it. */
static void end_soon(struct session *session, Control__Session__State why)
{
	session->must_end = why;
	session->since = UINT64_MAX;
	timer_arm(session->deadline, 0);
}

void session_make_room(struct session *session)
{
	if (session->options->mode == CONTROL__OPTIONS__MODE__RING)
		buffer_keep_newest(session->buffer, session->options->buffer_size);
}

static void stop_if_full(struct session *session)
{
	uint64_t size =
		session->options->mode == CONTROL__OPTIONS__MODE__STARTUP
			? session->options->buffer_size
			: MIN(session->options->buffer_size,
			      sessions_free_memory(session->daemon, &session->owner, session));
	uint64_t events, lost;

	if (session->store->bytes <= size)
		return;

	buffer_keep_oldest(session->buffer, size, &events, &lost);
	session->events -= MIN(events, session->events);
	session->lost -= MIN(lost, session->lost);
	end_soon(session, CONTROL__SESSION__STATE__FULL);
}

void session_advance(struct session *session, uint64_t time)
{
	struct subscription *subscription;

	if (session->must_end || session->options->mode == CONTROL__OPTIONS__MODE__RING)
		return;
	if (session->buffer) {
		stop_if_full(session);
		return;
	}

	LIST_FOREACH(subscription, &session->subscriptions)
		intake_settle(subscription);
	export_advance(session->export, time);
	if (!session->options->lossless &&
	    session->store->bytes > session->options->buffer_size + STREAM_OVERDRAFT) {
		session->error = g_strdup_printf("stopped, since nothing has been reading %s",
						 session->export->name);
		end_soon(session, CONTROL__SESSION__STATE__FAILED);
	}
}

static void renew_buffer(struct session *session)
{
	buffer_free(session->buffer);
	session->buffer = buffer_new();
	session->buffer_id = ++session->daemon->last_buffer_id;
	session->store = &session->buffer->store;
}

static void set_up_storage(struct session *session, struct destination *destination)
{
	if (session->options->mode != CONTROL__OPTIONS__MODE__STREAM) {
		renew_buffer(session);
		session->at_end = *destination;
		destination->name = NULL;
		return;
	}

	session->is_marker = destination->format.kind == FORMAT_ATRACE;
	session->export = session_dump(session, destination, FILTER_ALL, on_export_done, session);
	session->store = &session->export->store;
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
	g_queue_push_tail_link(&daemon->sessions, &session->link);
	daemon->had_session = true;
	return session;
}

static void begin_recording(struct session *session, uint64_t started, uint64_t since)
{
	uint64_t duration = session->options->duration_ns;

	session->started = started;
	session->since = since;
	if (duration)
		timer_arm(session->deadline,
			  (duration - MIN(clock_now() - started, duration)) / NS_PER_US);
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
	poll_thoroughly(daemon, false);
	LIST_FOREACH(producer, &daemon->producers)
		if (options->process_glob && producer_is_traced(producer))
			producer_check_name(producer, UINT64_MAX);

	session = session_new(daemon, owner, charge, name, options);
	set_up_storage(session, destination);
	LIST_FOREACH(producer, &daemon->producers)
		consider(session, producer);
	publish_to_visible(session);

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

	renew_buffer(session);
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
		waiter->awaited = NULL;
		report_error(waiter, "session '%s' was cleared before its output was complete",
			     session->name);
	}

	g_queue_unlink(&session->daemon->sessions, &session->link);
	export_free(session->export);
	buffer_free(session->buffer);
	destination_clear(&session->at_end);
	control__options__free_unpacked(session->options, NULL);
	g_ptr_array_unref(session->categories_off);
	charge_release(&session->charge);
	tidy_soon(session->daemon);
	g_free(session->categories);
	g_free(session->error);
	g_free(session->name);
	g_free(session);
}

/* Both lists are on across the cut, so that each is whole on its own side of it. */
void session_set_categories(struct session *session, const char *categories)
{
	struct subscription *subscription;

	session->next_categories = g_strdup(categories);
	publish_to_visible(session);
	poll_thoroughly(session->daemon, false);

	g_free(session->categories);
	session->categories = g_steal_pointer(&session->next_categories);
	g_ptr_array_set_size(session->categories_off, 0);
	LIST_FOREACH(subscription, &session->subscriptions)
		intake_reselect(subscription, session->daemon->timebase.cut.ns);
	publish_to_visible(session);
}

void session_clear(struct session *session)
{
	struct subscription *subscription;

	renew_buffer(session);
	session->events = session->lost = 0;
	session->dumped = false;
	LIST_FOREACH(subscription, &session->subscriptions)
		g_clear_pointer(&subscription->tally, nesting_free);

	if (!session->must_end)
		session->since = session->daemon->timebase.cut.ns;
	tidy_soon(session->daemon);
}

struct export *session_dump(struct session *session, struct destination *destination,
			    struct filter filter, export_done *done, void *context)
{
	struct format_options *format = &destination->format;
	struct export *export;

	format->encoder.cpu_time = session->options->cpu_time;
	format->compress_packets = format->kind == FORMAT_PERFETTO &&
				   (format->compress_packets || session->options->compress_packets);
	filter.min_duration = MAX(filter.min_duration, session->filter.min_duration);
	export = export_new(session->daemon, destination, &filter, done, context);

	if (session->buffer) {
		buffer_snapshot(session->buffer, &export->store, export->nesting);
		export_end(export, session->buffer->until);
	}
	return export;
}
