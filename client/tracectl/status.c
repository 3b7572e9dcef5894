/* `tracectl status`, as tables for people and as JSON for programs. */
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/tracectl/commands.h"
#include "client/tracectl/connection.h"
#include "client/tracectl/finder.h"
#include "client/tracectl/message.h"
#include "client/tracectl/options.h"
#include "client/tracectl/summary.h"
#include "client/tracectl/table.h"
#include "proto/json/write.h"
#include "proto/text/terminal.h"
#include "shm/clock.h"
#include "shm/socket.h"

static const char *state_name(Control__Session__State state)
{
	switch (state) {
	case CONTROL__SESSION__STATE__RUNNING:
		return "running";
	case CONTROL__SESSION__STATE__TIME_UP:
		return "time_up";
	case CONTROL__SESSION__STATE__FULL:
		return "full";
	case CONTROL__SESSION__STATE__FAILED:
		return "failed";
	default:
		return "stopped";
	}
}

static void member_string(GString *out, const char *key, const char *value)
{
	g_string_append_printf(out, "\"%s\":", key);
	if (value)
		json_append_string(out, value);
	else
		g_string_append(out, "null");
	g_string_append_c(out, ',');
}

static void member_number(GString *out, const char *key, uint64_t value)
{
	g_string_append_printf(out, "\"%s\":%" PRIu64 ",", key, value);
}

static void member_bool(GString *out, const char *key, bool value)
{
	g_string_append_printf(out, "\"%s\":%s,", key, value ? "true" : "false");
}

static void close_member(GString *out, char bracket)
{
	json_close(out, bracket);
	g_string_append_c(out, ',');
}

static void sched_as_json(GString *out, const Control__Sched *sched)
{
	g_string_append(out, "\"sched\":{");
	member_number(out, "switches", sched->switches);
	member_number(out, "lost", sched->lost);
	member_number(out, "processes_unwatched", sched->processes_unwatched);
	if (sched->refusal)
		member_string(out, "refusal", sched->refusal);
	if (sched->error)
		member_string(out, "error", sched->error);
	close_member(out, '}');
}

static void session_as_json(GString *out, const Control__Session *session)
{
	const Control__Options *options = session->options;

	g_string_append_c(out, '{');
	member_string(out, "name", session->name);
	member_number(out, "uid", session->uid);
	member_string(out, "state", state_name(session->state));
	member_string(out, "mode", mode_name(options->mode));
	member_string(out, "categories", options->categories);
	member_number(out, "buffer_size", options->buffer_size);
	member_string(out, "output", session->output);
	member_number(out, "bytes", session->bytes);
	member_number(out, "events", session->events);
	member_number(out, "overwritten", session->overwritten);
	member_number(out, "lost", session->lost);
	member_number(out, "elapsed_ns", session->elapsed_ns);
	member_number(out, "processes_seen", session->processes_seen);
	member_bool(out, "dumped", session->dumped);
	member_bool(out, "cpu_time", options->cpu_time);
	if (session->sched)
		sched_as_json(out, session->sched);
	if (session->has_history_ns)
		member_number(out, "history_ns", session->history_ns);
	if (options->duration_ns > 0)
		member_number(out, "duration_ns", options->duration_ns);
	if (options->min_duration_ns > 0)
		member_number(out, "min_duration_ns", options->min_duration_ns);
	if (options->pid > 0)
		member_number(out, "pid", (uint64_t)options->pid);
	if (options->process_glob)
		member_string(out, "process", options->process_glob);
	if (options->fold)
		member_string(out, "fold", options->fold);
	if (session->has_matches) {
		member_number(out, "matches", session->matches);
		member_number(out, "matches_skipped", session->matches_skipped);
	}
	if (session->error)
		member_string(out, "error", session->error);
	if (session->restart) {
		g_string_append(out, "\"restart\":{");
		member_number(out, "count", session->restart->count);
		member_number(out, "at_ns", session->restart->at_ns);
		member_bool(out, "killed", session->restart->was_killed);
		member_number(out, "discarded", session->restart->discarded);
		member_number(out, "unrecorded_ns", session->restart->unrecorded_ns);
		close_member(out, '}');
	}
	close_member(out, '}');
}

static void status_as_json(GString *out, const Control__Reply *reply)
{
	g_string_append(out, "{\"sessions\":[");
	for (size_t i = 0; i < reply->n_sessions; i++)
		session_as_json(out, reply->sessions[i]);
	close_member(out, ']');

	g_string_append(out, "\"processes\":[");
	for (size_t i = 0; i < reply->n_processes; i++) {
		const Control__Process *process = reply->processes[i];

		g_string_append_c(out, '{');
		member_number(out, "pid", (uint64_t)process->pid);
		member_number(out, "uid", process->uid);
		member_string(out, "name", process->name);
		member_number(out, "threads", process->threads);
		if (process->problem)
			member_string(out, "problem", process->problem);
		close_member(out, '}');
	}
	close_member(out, ']');

	g_string_append(out, "\"categories\":[");
	for (size_t i = 0; i < reply->n_categories; i++) {
		g_string_append_c(out, '{');
		member_string(out, "name", reply->categories[i]->name);
		member_bool(out, "on", reply->categories[i]->on);
		member_number(out, "processes", reply->categories[i]->processes);
		close_member(out, '}');
	}
	close_member(out, ']');

	member_number(out, "hidden_processes", reply->processes_hidden);
	json_close(out, '}');
	g_string_append_c(out, '\n');
}

static void add_user(struct table *table, uid_t uid)
{
	const struct passwd *user = getpwuid(uid);

	if (user)
		table_add_text(table, user->pw_name);
	else
		table_add(table, "%u", (unsigned)uid);
}

/* What the table has no column for, as the options that were given. */
static void add_settings(struct table *table, const Control__Session *session)
{
	const Control__Options *options = session->options;
	g_autoptr(GString) text = g_string_new(nullptr);

	g_string_printf(text, "-c '%s'", options->categories);
	if (options->pid > 0)
		g_string_append_printf(text, " -p %d", options->pid);
	if (options->process_glob)
		g_string_append_printf(text, " --process '%s'", options->process_glob);
	if (options->min_duration_ns > 0)
		g_string_append_printf(text, " --min-duration %s",
				       phrase_duration(options->min_duration_ns).text);
	if (options->duration_ns > 0)
		g_string_append_printf(text, " -t %s", phrase_duration(options->duration_ns).text);
	if (options->fold)
		g_string_append_printf(text, " --fold '%s'", options->fold);
	if (options->rotate_size > 0)
		g_string_append_printf(text, " --rotate '%s'",
				       phrase_size(options->rotate_size).text);
	for (size_t i = 0; i < options->n_rules; i++)
		g_string_append_printf(text, " --save-on '%s'", options->rules[i]->text);
	if (options->cpu_time)
		g_string_append(text, " --cpu-time");
	if (options->sched)
		g_string_append(text, " --sched");
	if (session->output)
		g_string_append_printf(text, " -o %s", session->output);
	table_add_text(table, text->str);
}

static void append_restart(GString *out, const Control__Session *session)
{
	const Control__Restart *restart = session->restart;

	g_string_append_printf(
		out, "Session %s: the daemon's restart %s ago%s discarded %s%" PRIu64 " events",
		session->name, phrase_duration(clock_now() - restart->at_ns).text,
		restart->was_killed ? ", after it was killed," : "",
		restart->was_killed ? "about " : "", restart->discarded);
	if (restart->unrecorded_ns > 0)
		g_string_append_printf(out, ", and running programs went unrecorded for %s",
				       phrase_duration(restart->unrecorded_ns).text);
	g_string_append(out, ".\n");
}

static void append_sched(GString *out, const Control__Session *session)
{
	const Control__Sched *sched = session->sched;
	g_autofree char *unwatched = summary_unwatched(sched);

	g_string_append_printf(out,
			       "Session %s: %" PRIu64 " context switches, %" PRIu64
			       "%s of the kernel's records lost",
			       session->name, sched->switches, sched->lost,
			       sched->lost ? " or more" : "");
	if (sched->error)
		g_string_append_printf(out, "; thread states are unknown since %s", sched->error);
	if (unwatched) {
		g_string_append(out, "; ");
		terminal_append(out, (struct text){ unwatched, strlen(unwatched) });
	}
	g_string_append(out, ".\n");
}

static void append_remark(GString *out, const Control__Session *session, const char *verb,
			  const char *remark)
{
	if (!remark)
		return;
	g_string_append_printf(out, "Session %s%s: ", session->name, verb);
	terminal_append(out, (struct text){ remark, strlen(remark) });
	g_string_append_c(out, '\n');
}

static void sessions_as_table(GString *out, const Control__Reply *reply)
{
	struct table *table = table_new(
		"llllrrrrrl",
		"SESSION\tUSER\tSTATE\tMODE\tTIME\tSIZE\tEVENTS\tOVERWRITTEN\tLOST\tOPTIONS");

	for (size_t i = 0; i < reply->n_sessions; i++) {
		const Control__Session *session = reply->sessions[i];
		const Control__Options *options = session->options;
		bool bounded = options->mode == CONTROL__OPTIONS__MODE__RING ||
			       options->mode == CONTROL__OPTIONS__MODE__STARTUP;

		table_add_text(table, session->name);
		add_user(table, session->uid);
		table_add_text(table, state_name(session->state));
		table_add_text(table, mode_name(options->mode));
		table_add(table, "%s%s%s",
			  session->has_history_ns ? phrase_duration(session->history_ns).text : "",
			  session->has_history_ns ? " of " : "",
			  phrase_duration(session->elapsed_ns).text);
		table_add(table, "%s%s%s", phrase_size(session->bytes).text, bounded ? " of " : "",
			  bounded ? phrase_size(options->buffer_size).text : "");
		table_add(table, "%" PRIu64, session->events);
		table_add(table, "%" PRIu64, session->overwritten);
		table_add(table, "%" PRIu64, session->lost);
		add_settings(table, session);
	}
	table_finish(table, out);

	for (size_t i = 0; i < reply->n_sessions; i++) {
		const Control__Session *session = reply->sessions[i];
		g_autofree char *idle_rules = summary_idle_rules(session);

		if (session->restart && session->options->mode != CONTROL__OPTIONS__MODE__STREAM)
			append_restart(out, session);
		if (session->sched)
			append_sched(out, session);
		append_remark(out, session, "", idle_rules);
		append_remark(out, session, " failed", session->error);
	}
}

static void processes_as_table(GString *out, const Control__Reply *reply)
{
	struct table *table = table_new("rlrl", "PID\tUSER\tTHREADS\tPROCESS");

	for (size_t i = 0; i < reply->n_processes; i++) {
		const Control__Process *process = reply->processes[i];

		table_add(table, "%d", process->pid);
		add_user(table, process->uid);
		table_add(table, "%u", process->threads);
		if (process->problem)
			table_add(table, "%s (not traced: %s)", process->name, process->problem);
		else
			table_add_text(table, process->name);
	}
	table_finish(table, out);
}

static void categories_as_table(GString *out, const Control__Reply *reply)
{
	struct table *table = table_new("llr", "CATEGORY\tSTATE\tPROCESSES");

	for (size_t i = 0; i < reply->n_categories; i++) {
		table_add_text(table, reply->categories[i]->name);
		table_add_text(table, reply->categories[i]->on ? "on" : "off");
		table_add(table, "%u", reply->categories[i]->processes);
	}
	table_finish(table, out);
}

static void status_as_tables(GString *out, const Control__Reply *reply)
{
	if (reply->n_sessions > 0)
		sessions_as_table(out, reply);
	else
		g_string_append(out, "No session; 'tracectl start' starts one.\n");

	g_string_append_c(out, '\n');
	if (reply->n_processes > 0)
		processes_as_table(out, reply);
	else
		g_string_append(out, "No traced process; programs that are linked with libtracedd "
				     "show up here.\n");
	if (reply->processes_hidden > 0)
		g_string_append_printf(
			out, "Hidden: %s of other users; root and the group tracedd see all.\n",
			phrase_processes(reply->processes_hidden).text);

	if (reply->n_categories > 0) {
		g_string_append_c(out, '\n');
		categories_as_table(out, reply);
	}
}

int command_status(const struct arguments *arguments)
{
	Control__Request request =
		request_new(CONTROL__REQUEST__COMMAND__STATUS,
			    GIVEN(arguments, SESSION) ? arguments->session : nullptr);
	g_autoptr(GPtrArray) sessions = g_ptr_array_new();
	g_autoptr(GString) out = g_string_new(nullptr);
	g_autoptr(Control__Reply) reply = nullptr;
	Control__Reply shown;

	finder_run(socket_folder());
	if (connection_ask(&request, -1, PATIENCE_SHORT, &reply) < 0 || reply_check(reply) < 0)
		return EXIT_FAILURE;

	for (size_t i = 0; i < reply->n_sessions; i++)
		if (!request.session || g_str_equal(reply->sessions[i]->name, request.session))
			g_ptr_array_add(sessions, reply->sessions[i]);
	if (request.session && sessions->len == 0) {
		say("there is no session %s; 'tracectl status' lists them all", request.session);
		return EXIT_FAILURE;
	}

	shown = *reply;
	shown.sessions = (Control__Session **)sessions->pdata;
	shown.n_sessions = sessions->len;
	if (GIVEN(arguments, JSON))
		status_as_json(out, &shown);
	else
		status_as_tables(out, &shown);
	fputs(out->str, stdout);
	return EXIT_SUCCESS;
}
