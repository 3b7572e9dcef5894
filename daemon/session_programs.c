/* Which programs a session records, and what each program is told to record. */
#include "daemon/intake.h"
#include "daemon/poll.h"
#include "daemon/procfs.h"
#include "daemon/session.h"
#include "shm/patterns.h"

enum {
	CATEGORIES_OFF_MAX = 8
};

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
		watcher_add(session->watcher, producer);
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
		    !g_ptr_array_find_with_equal_func(off, name, g_str_equal, nullptr))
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
	struct watcher *watcher = subscription->session->watcher;
	const struct producer *producer = subscription->producer;

	note_categories_off(subscription);
	intake_unsubscribe(subscription);
	watcher_remove(watcher, producer);
}

void sessions_hold(const struct producer *producer, int socket)
{
	const struct subscription *subscription;

	LIST_FOREACH(subscription, &producer->subscriptions)
		watcher_hold(subscription->session->watcher, producer, socket);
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

void session_publish(struct session *session)
{
	struct producer *producer;

	LIST_FOREACH(producer, &session->daemon->producers)
		if (peer_sees(&session->owner, producer->uid))
			producer_publish(producer);
}

void session_note_forgetting(struct session *session)
{
	const struct subscription *subscription;

	session->bytes_when_forgot = session->bytes_taken;
	session->lost_when_forgot = session->lost;
	LIST_FOREACH(subscription, &session->subscriptions)
		if (producer_is_traced(subscription->producer))
			reader_header(&subscription->producer->reader)->forgotten++;
}

void session_subscribe_all(struct session *session)
{
	struct producer *producer;

	LIST_FOREACH(producer, &session->daemon->producers)
		consider(session, producer);
	session_publish(session);
}

void session_unsubscribe_all(struct session *session)
{
	struct subscription *subscription;

	LIST_FOREACH(subscription, &session->subscriptions)
		unsubscribe(subscription);
	session_publish(session);
}

/* Both lists are on across the cut, so that each is whole on its own side of it. */
void session_set_categories(struct session *session, const char *categories)
{
	struct subscription *subscription;

	session->next_categories = g_strdup(categories);
	session_publish(session);
	poll_thoroughly(session->daemon, &session->owner, false);

	g_free(session->categories);
	session->categories = g_steal_pointer(&session->next_categories);
	g_ptr_array_set_size(session->categories_off, 0);
	LIST_FOREACH(subscription, &session->subscriptions)
		intake_reselect(subscription, session->daemon->timebase.cut.ns);
	session_publish(session);
}
