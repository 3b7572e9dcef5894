/* Where a session's events go: a buffer, a stream, and the stages in front of them. */
#include "daemon/drain.h"
#include "daemon/intake.h"
#include "daemon/report.h"
#include "daemon/session.h"
#include "daemon/tidy.h"
#include "proto/event/repack.h"

/* Exits are stored even when there is no room, so a reader that never returns must end. */
enum {
	STREAM_OVERDRAFT = 64 * 1024 * 1024
};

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
				: session_memory(session);
	}
	return limit - MIN(used, limit);
}

static struct export *new_export(struct session *session, struct destination *destination,
				 struct export_stages stages, const struct export_owner *owner)
{
	struct format_options *format = &destination->format;

	format->encoder.cpu_time = session->options->cpu_time;
	format->compress_packets = format->kind == FORMAT_PERFETTO &&
				   (format->compress_packets || session->options->compress_packets);
	stages.filter.min_duration = MAX(stages.filter.min_duration, session->filter.min_duration);
	return export_new(session->daemon, destination, &stages, owner);
}

struct export *session_dump(struct session *session, struct destination *destination,
			    struct filter filter, const struct export_owner *owner)
{
	struct export *export =
		new_export(session, destination, (struct export_stages){ .filter = filter }, owner);

	buffer_snapshot(session->buffer, &export->store, export->nesting);
	if (session->live)
		live_show(session->live, &export->store);
	if (session->watcher)
		states_end_in(&session->watcher->states, &export->store);
	export_end(export, session->buffer->until);
	return export;
}

void session_renew_buffer(struct session *session)
{
	const Control__Options *options = session->options;
	struct rule rules[RULES_MAX];
	struct live_stages stages = { options->fold, rules, 0, saver_match, session->saver };

	for (; session->saver && stages.n_rules < options->n_rules; stages.n_rules++) {
		const Control__Rule *rule = options->rules[stages.n_rules];

		rules[stages.n_rules] =
			(struct rule){ rule->name, rule->has_limit_ns, rule->limit_ns };
	}

	g_clear_pointer(&session->live, live_free);
	buffer_free(session->buffer);
	session->buffer = buffer_new();
	session->buffer_id = ++session->daemon->last_buffer_id;
	if (stages.fold || stages.n_rules > 0)
		session->live = live_new(session->buffer, &stages);
	session->store = session->live ? &session->live->store : &session->buffer->store;
}

static void on_rotated_file(void *session, struct export *export, const struct trace_file *file)
{
	(void)export;
	report_file(session, file, nullptr);
	if (!file->is_done)
		session_note_forgetting(session);
}

void session_set_up_storage(struct session *session, struct destination *destination)
{
	const Control__Options *options = session->options;

	if (options->mode != CONTROL__OPTIONS__MODE__STREAM) {
		if (options->n_rules > 0)
			session->saver = saver_new(session, destination);
		session->at_end = *destination;
		destination->name = nullptr;
		session_renew_buffer(session);
		return;
	}

	session->is_marker = destination->format.kind == FORMAT_ATRACE;
	session->export = new_export(
		session, destination,
		(struct export_stages){ FILTER_ALL, options->fold, options->rotate_size },
		&(struct export_owner){ session_export_done,
					options->rotate_size ? on_rotated_file : nullptr,
					session });
	session->store = &session->export->store;
}

void session_store(struct session *session, struct thread *thread, struct chunk *chunk)
{
	store_add(session->store, thread, chunk);
	if (session->live && !session->live->fold)
		store_add(&session->buffer->store, thread, chunk);
	session->bytes_taken += chunk->size;
}

void session_store_states(struct session *session, struct thread *lane, struct chunk *chunk)
{
	store_add(session->buffer ? &session->buffer->store : session->store, lane, chunk);
	if (session->live && session->live->repack)
		repack_note_time(session->live->repack, chunk->last);
	session->bytes_taken += chunk->size;
}

/* Unless it makes them wait, it waits only so long for programs that are behind. */
static uint64_t note_progress(struct session *session)
{
	uint64_t cut = session->daemon->timebase.cut.ns, time = cut;
	const struct subscription *subscription;

	LIST_FOREACH(subscription, &session->subscriptions)
		if (subscription->producer->is_behind)
			time = MIN(time, subscription->producer->drained_until);
	if (!session->options->lossless)
		time = MAX(time, cut - MIN(cut, NS_PER_S));
	return session->has_all_until = MAX(session->has_all_until, time);
}

void session_make_room(struct session *session)
{
	if (session->live)
		live_advance(session->live, note_progress(session));
	if (session->saver)
		saver_advance(session->saver, note_progress(session));
	if (session->options->mode == CONTROL__OPTIONS__MODE__RING)
		buffer_keep_newest(session->buffer, session->options->buffer_size);
}

static void stop_if_full(struct session *session)
{
	uint64_t size = session->options->buffer_size, events, lost;
	const struct subscription *subscription;

	if (session->options->mode == CONTROL__OPTIONS__MODE__ENDLESS) {
		uint64_t room = sessions_free_memory(session->daemon, &session->owner, session);

		size = MIN(size, room);
	}
	if (session_memory(session) <= size)
		return;

	/* The oldest events may be among those that are still to come. */
	LIST_FOREACH(subscription, &session->subscriptions)
		if (subscription->producer->is_behind)
			drain_producer(subscription->producer, DRAIN_ALL);
	if (session->live)
		live_advance(session->live, note_progress(session));

	buffer_keep_oldest(session->buffer, size, &events, &lost);
	session->events -= MIN(events, session->events);
	session->lost -= MIN(lost, session->lost);
	session_end_soon(session, CONTROL__SESSION__STATE__FULL);
}

static void advance_stream(struct session *session, uint64_t time)
{
	struct subscription *subscription;

	LIST_FOREACH(subscription, &session->subscriptions)
		intake_settle(subscription);
	export_advance(session->export, time);
	if (!session->options->lossless &&
	    session->store->bytes > session->options->buffer_size + STREAM_OVERDRAFT) {
		session->error = g_strdup_printf("stopped, since nothing has been reading %s",
						 session->export->name);
		session_end_soon(session, CONTROL__SESSION__STATE__FAILED);
	}
}

/* A ring forgets all the time. Saying so three times a round keeps an announcement inside it. */
static bool has_forgotten(const struct session *session)
{
	return session->lost != session->lost_when_forgot ||
	       (session->options->mode == CONTROL__OPTIONS__MODE__RING &&
		session->bytes_taken - session->bytes_when_forgot >
			session->options->buffer_size / 3);
}

void session_advance(struct session *session)
{
	uint64_t time = note_progress(session);

	if (session->must_end)
		return;

	watcher_advance(session->watcher, time);
	session_make_room(session);
	if (has_forgotten(session))
		session_note_forgetting(session);
	if (!session->buffer)
		advance_stream(session, time);
	else if (session->options->mode != CONTROL__OPTIONS__MODE__RING)
		stop_if_full(session);
}

bool session_finish_output(struct session *session)
{
	if (session->live)
		live_advance(session->live, INT64_MAX);

	if (session->saver)
		return saver_finish(session->saver);
	if (session->at_end.name)
		session->export = session_dump(
			session, &session->at_end, FILTER_ALL,
			&(struct export_owner){ session_export_done, nullptr, session });
	else if (session->export)
		export_end(session->export, UINT64_MAX);
	return session->export != nullptr;
}

struct export *session_series(const struct session *session)
{
	return session->saver                  ? session->saver->export
	       : session->options->rotate_size ? session->export
					       : nullptr;
}

void session_orphan(struct session *session)
{
	if (session->saver)
		session->saver->orphaned = true;
	if (session_series(session))
		export_orphan(session_series(session));
}

void session_clear(struct session *session)
{
	struct subscription *subscription;

	session_renew_buffer(session);
	if (session->watcher)
		states_start_over(&session->watcher->states);
	session->events = session->lost = 0;
	session->dumped = false;
	LIST_FOREACH(subscription, &session->subscriptions)
		g_clear_pointer(&subscription->tally, nesting_free);

	if (!session->must_end)
		session->since = session->daemon->timebase.cut.ns;
	session_publish(session); /* which starts a new epoch for heaps */
	tidy_soon(session->daemon);
}
