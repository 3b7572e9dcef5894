#include "daemon/report.h"

#include <stdarg.h>

#include "daemon/intake.h"
#include "proto/control/wire.h"
#include "proto/event/fold.h"
#include "shm/patterns.h"

enum {
	STATUS_CATEGORIES_MAX = 16384
};

void report_error(struct connection *connection, const char *format, ...)
{
	Control__Reply reply = CONTROL__REPLY__INIT;
	va_list arguments;

	va_start(arguments, format);
	reply.error = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	connection_reply(connection, &reply, true);
	g_free(reply.error);
}

Control__Session *report_describe(const struct session *session, struct description *ret)
{
	Control__Session *out = &ret->session;
	const struct export *stream = session->buffer ? nullptr : session->export;
	uint64_t folded = fold_events(stream          ? stream->fold
				      : session->live ? session->live->fold
						      : nullptr);
	uint64_t end =
		session_is_running(session) ? clock_now() : MAX(session->stopped, session->started);

	ret->options = *session->options;
	ret->options.categories = session->categories;

	control__session__init(out);
	out->name = session->name;
	out->uid = session->owner.uid;
	out->options = &ret->options;
	out->state = session->state;
	out->error = session->error;
	out->output = session->export  ? session->export->name
		      : session->saver ? session->saver->folder.name
				       : session->at_end.name;
	out->restart = session->restart.count > 0 ? (Control__Restart *)&session->restart : nullptr;
	out->sched = watcher_describe(session->watcher, &ret->sched);
	out->dumped = session->dumped;
	out->elapsed_ns = end - session->started;
	out->has_processes_abandoned = true;
	out->processes_abandoned = session->processes_abandoned;
	out->processes_seen = session->processes_seen;
	out->categories_off = (char **)session->categories_off->pdata;
	out->n_categories_off = session->categories_off->len;

	out->bytes = stream ? export_bytes(stream) : session_memory(session);
	out->overwritten =
		session->buffer ? nesting_totals(session->buffer->evicted).overwritten : 0;
	out->events = session->events - MIN(out->overwritten + folded, session->events);
	out->has_history_ns = out->has_history_start_ns = out->overwritten > 0;
	out->history_start_ns = session->buffer ? session->buffer->evicted_until : 0;
	out->history_ns = end - MIN(out->history_start_ns, end);
	out->has_folded = out->has_rules_named = true;
	out->folded = folded;
	out->rules_named = session->live ? rules_named_so_far(session->live->rules) : 0;
	out->has_matches = out->has_matches_skipped = session->saver != nullptr;
	out->matches = session->saver ? session->saver->matches : 0;
	out->matches_skipped = session->saver ? session->saver->skipped : 0;
	out->lost = session->lost + session_pending_lost(session);
	if (stream && session->is_complete) {
		out->events = stream->totals.events;
		out->lost = stream->totals.lost;
		out->folded = stream->folded;
	}
	return out;
}

static Control__Written *describe_written(char *name, uint64_t bytes, const struct totals *totals,
					  Control__Written *ret)
{
	control__written__init(ret);
	ret->name = name;
	ret->bytes = bytes;
	ret->events = totals->events;
	ret->lost = totals->lost;
	ret->overwritten = totals->overwritten;
	ret->too_deep = totals->too_deep;
	ret->processes = totals->processes;
	ret->has_heap_records_left_out = true;
	ret->heap_records_left_out = totals->heap_records_left_out;
	ret->has_states_left_out = true;
	ret->states_left_out = totals->states_left_out;
	return ret;
}

/* A process with two copies of the library is still one. */
static void count_processes(const struct daemon *daemon, const struct peer *peer,
			    Control__Reply *reply)
{
	g_autoptr(GHashTable) counted = g_hash_table_new(nullptr, nullptr);
	const struct producer *producer;

	reply->has_processes_visible = reply->has_processes_hidden = true;
	LIST_FOREACH(producer, &daemon->producers) {
		if (!producer_is_traced(producer) ||
		    !g_hash_table_add(counted, GSIZE_TO_POINTER(producer->process->id)))
			continue;
		if (peer_sees(peer, producer->uid))
			reply->processes_visible++;
		else
			reply->processes_hidden++;
	}
}

static void send_session(struct connection *connection, const struct session *session,
			 Control__Reply *reply, bool is_last)
{
	struct description description;
	Control__Session *described = report_describe(session, &description);

	reply->sessions = &described;
	reply->n_sessions = 1;
	count_processes(session->daemon, &session->owner, reply);
	connection_reply(connection, reply, is_last);
	reply->sessions = nullptr;
}

void report_session(struct connection *connection, const struct session *session, bool is_last)
{
	Control__Reply reply = CONTROL__REPLY__INIT;

	send_session(connection, session, &reply, is_last);
}

void report_session_end(struct connection *connection, const struct session *session)
{
	Control__Reply reply = CONTROL__REPLY__INIT;
	Control__Written written;

	reply.error = session->error;
	if (session->export)
		reply.written = describe_written(session->export->name, session->export->bytes,
						 &session->export->totals, &written);
	send_session(connection, session, &reply, true);
}

void report_file(const struct session *session, const struct trace_file *file, const char *reason)
{
	Control__Reply reply = CONTROL__REPLY__INIT;
	Control__Notice notice = CONTROL__NOTICE__INIT;
	struct connection *waiter;
	Control__Written written;

	notice.reason = (char *)reason;
	reply.notice = &notice;
	reply.error = file->error;
	if (file->is_done)
		reply.written = describe_written(file->name, file->bytes, &file->totals, &written);

	LIST_FOREACH(waiter, &session->waiters)
		if (waiter->started_session)
			send_session(waiter, session, &reply, false);
}

Control__Reply *report_prepare_dump(const struct session *session)
{
	Control__Reply reply = CONTROL__REPLY__INIT;
	struct description description;
	Control__Session *described = report_describe(session, &description);

	reply.sessions = &described;
	reply.n_sessions = 1;
	return (Control__Reply *)wire_copy(&reply.base);
}

void report_dump(struct connection *connection, const struct export *export)
{
	Control__Reply reply = *connection->dump_reply;
	Control__Written written;

	reply.error = export->error;
	reply.written = describe_written(export->name, export->bytes, &export->totals, &written);
	connection_reply(connection, &reply, true);
}

static Control__Process *describe_process(const struct producer *producer)
{
	Control__Process *out = g_new(Control__Process, 1);

	control__process__init(out);
	out->pid = producer->process->pid;
	out->uid = producer->uid;
	out->name = producer->process->name;
	out->problem = (char *)producer->problem;
	for (unsigned i = 0; i < producer->streams->len; i++)
		out->threads += producer->streams->pdata[i] != nullptr;
	return out;
}

static bool is_on_for(const struct producer *producer, const struct peer *peer,
		      const char *category)
{
	const struct subscription *subscription;

	LIST_FOREACH(subscription, &producer->subscriptions)
		if (peer_sees(peer, subscription->session->owner.uid) &&
		    patterns_match(subscription->session->categories, category))
			return true;
	return false;
}

static void add_categories(struct producer *producer, const struct peer *peer, GHashTable *by_name,
			   GPtrArray *list)
{
	if (producer_is_traced(producer))
		(void)catalog_read_categories(&producer->catalog);

	for (uint32_t i = 1; i < producer->process->categories->len; i++) {
		char *name = (char *)process_category(producer->process, i)->name;
		Control__Category *category = g_hash_table_lookup(by_name, name);

		if (!category) {
			if (list->len == STATUS_CATEGORIES_MAX)
				continue;
			category = g_new(Control__Category, 1);
			control__category__init(category);
			category->name = name;
			g_hash_table_insert(by_name, name, category);
			g_ptr_array_add(list, category);
		}
		category->processes++;
		category->on = category->on || is_on_for(producer, peer, name);
	}
}

static int by_category_name(const void *a, const void *b)
{
	return strcmp((*(Control__Category *const *)a)->name,
		      (*(Control__Category *const *)b)->name);
}

void report_status(struct connection *connection)
{
	g_autoptr(GPtrArray) sessions = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) processes = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) categories = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	struct daemon *daemon = connection->daemon;
	Control__Reply reply = CONTROL__REPLY__INIT;
	const struct session *session;
	struct producer *producer;

	LIST_FOREACH(session, &daemon->sessions)
		if (peer_sees(&connection->peer, session->owner.uid))
			g_ptr_array_add(sessions,
					report_describe(session, g_new(struct description, 1)));

	LIST_FOREACH(producer, &daemon->producers) {
		if (peer_sees(&connection->peer, producer->uid)) {
			g_ptr_array_add(processes, describe_process(producer));
			add_categories(producer, &connection->peer, by_name, categories);
		}
	}
	g_ptr_array_sort(categories, by_category_name);

	reply.sessions = (Control__Session **)sessions->pdata;
	reply.n_sessions = sessions->len;
	reply.processes = (Control__Process **)processes->pdata;
	reply.n_processes = processes->len;
	reply.categories = (Control__Category **)categories->pdata;
	reply.n_categories = categories->len;
	count_processes(daemon, &connection->peer, &reply);
	connection_reply(connection, &reply, true);
}
