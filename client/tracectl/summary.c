#include "client/tracectl/summary.h"

#include <inttypes.h>
#include <string.h>

#include "client/tracectl/connection.h"
#include "client/tracectl/message.h"

void summary_started(const Control__Reply *reply, const char *destination, const char *next_step)
{
	const Control__Session *session = reply_session(reply);
	g_autoptr(GString) line = g_string_new(nullptr);

	if (!session)
		return;

	g_string_printf(line, "session %s is recording %s", session->name, destination);
	if (session->options->duration_ns > 0)
		g_string_append_printf(line, " for %s",
				       phrase_duration(session->options->duration_ns).text);
	g_string_append_printf(line, "; it sees %s",
			       phrase_processes(reply->processes_visible).text);
	if (session->options->has_pid || session->options->process_glob)
		g_string_append_printf(line, " (%u matching)", session->processes_seen);
	if (reply->processes_hidden > 0)
		g_string_append_printf(line,
				       " and may not see %u of other users (root and the group "
				       "tracedd see all)",
				       reply->processes_hidden);
	say("%s; %s", line->str, next_step);
}

bool summary_sees_nothing(const Control__Reply *reply)
{
	const Control__Session *session = reply_session(reply);

	return session && session->processes_seen == 0 &&
	       (reply->processes_visible > 0 || reply->processes_hidden > 0);
}

char *summary_idle_rules(const Control__Session *session)
{
	g_autoptr(GString) names = g_string_new(nullptr);

	for (size_t i = 0; i < session->options->n_rules; i++) {
		const Control__Rule *rule = session->options->rules[i];

		/* A rule without a limit waits for an event that is meant to be rare. */
		if (rule->has_limit_ns && !(session->rules_named >> i & 1))
			g_string_append_printf(names, "%s'%s'", names->len ? " or " : "",
					       rule->name);
	}
	return names->len ? g_strdup_printf("no span named %s has ended; 'tracectl top' and "
					    "'tracectl report' show the names that --save-on takes",
					    names->str)
			  : nullptr;
}

void summary_stopped_by_itself(const Control__Session *session)
{
	struct phrase elapsed = phrase_duration(session->elapsed_ns);
	bool startup = session->options->mode == CONTROL__OPTIONS__MODE__STARTUP;

	if (session->state == CONTROL__SESSION__STATE__TIME_UP)
		say("session %s stopped by itself when its time was up (-t %s)", session->name,
		    phrase_duration(session->options->duration_ns).text);
	else if (session->state == CONTROL__SESSION__STATE__FULL)
		say("session %s stopped by itself after %s because its buffer was full; %s",
		    session->name, elapsed.text,
		    startup ? "a larger -b holds more"
			    : "a session that streams to a file holds more");
	else if (session->state == CONTROL__SESSION__STATE__FAILED &&
		 session->options->mode != CONTROL__OPTIONS__MODE__STREAM)
		say("session %s stopped by itself after %s: %s", session->name, elapsed.text,
		    session->error ? session->error : "it failed");
}

void summary_explain_no_events(const struct arguments *arguments, const Control__Session *session,
			       bool filtered)
{
	const Control__Options *options = session->options;
	g_autoptr(GString) off = g_string_new(nullptr);

	if (session->folded > 0 && !filtered)
		return;

	for (size_t i = 0; i < session->n_categories_off; i++)
		g_string_append_printf(off, "%s%s", i ? ", " : "", session->categories_off[i]);

	if (filtered && session->events > 0)
		say("no events: none of the %" PRIu64
		    " in the buffer passed the filters; widen them",
		    session->events);
	else if (session->overwritten > 0)
		say("no events: all were overwritten; each thread takes room too, so raise -b");
	else if (session->lost > 0)
		say("no events: all were lost; a larger TRACEDD_BUFFER gives a program more room");
	else if (session->processes_seen == 0 && (options->has_pid || options->process_glob))
		say("no events: no traced process matched %s; check it against 'tracectl status'",
		    options->has_pid ? "-p" : "--process");
	else if (session->processes_seen == 0 && arguments->operands)
		say("no events: no traced process was seen under %s; a program must be linked with "
		    "libtracedd, be built without TRACEDD_DISABLE and inherit TRACEDD_DIR",
		    arguments->operands[0]);
	else if (session->processes_seen == 0)
		say("no events: no traced process was seen; programs must be linked with "
		    "libtracedd, "
		    "use the same TRACEDD_DIR and be yours to see");
	else if (arguments->only && options->min_duration_ns == 0)
		say("no events: --only '%s' selects none of the functions that were called; a C++ "
		    "name has its scope, as in '*::draw'",
		    arguments->only);
	else if (off->len > 0)
		say("no events: '%s' selects none of the categories that were reached (%s); choose "
		    "them with -c",
		    options->categories, off->str);
	else if (options->min_duration_ns > 0)
		say("no events: no span lasted %s; lower --min-duration",
		    phrase_duration(options->min_duration_ns).text);
	else
		say("no events: the session saw %s, but no trace point ran while it recorded",
		    phrase_processes(session->processes_seen).text);
}

char *summary_unwatched(const Control__Sched *sched)
{
	return sched->refusal
		       ? g_strdup_printf("no thread states for %s; %s; --cpu-time works for all",
					 phrase_processes(sched->processes_unwatched).text,
					 sched->refusal)
		       : nullptr;
}

void summary_sched(const Control__Session *session)
{
	const Control__Sched *sched = session ? session->sched : nullptr;
	g_autofree char *unwatched = sched ? summary_unwatched(sched) : nullptr;

	if (unwatched)
		say("--sched: %s", unwatched);
	if (sched && sched->error)
		say("--sched: thread states are unknown since %s", sched->error);
	if (sched && sched->lost > 0)
		say("--sched: %" PRIu64 " or more of the kernel's records were lost, and thread "
		    "states are unknown there",
		    sched->lost);
}

static void append_losses(GString *line, uint64_t overwritten, uint64_t lost)
{
	if (overwritten > 0)
		g_string_append_printf(line, ", %" PRIu64 " overwritten", overwritten);
	g_string_append_printf(line, ", %" PRIu64 " lost", lost);
}

void summary_held(const struct arguments *arguments, const Control__Session *session)
{
	g_autoptr(GString) line = g_string_new(nullptr);

	summary_stopped_by_itself(session);
	summary_sched(session);
	if (session->events == 0)
		summary_explain_no_events(arguments, session, false);

	g_string_printf(line, "session %s is stopped and holds %s, %" PRIu64 " events",
			session->name, phrase_size(session->bytes).text, session->events);
	append_losses(line, session->overwritten, session->lost);
	say("%s; write them with 'tracectl dump%s -o FILE'", line->str,
	    phrase_session_option(session->name).text);
}

static void say_written(const char *name, const Control__Written *written)
{
	g_autoptr(GString) line = g_string_new(nullptr);

	g_string_printf(line, "wrote %s: %s, %" PRIu64 " events from %s", name,
			phrase_size(written->bytes).text, written->events,
			phrase_processes(written->processes).text);
	append_losses(line, written->overwritten, written->lost);
	if (written->too_deep > 0)
		g_string_append_printf(line, ", %" PRIu64 " nested too deep to show",
				       written->too_deep);
	if (written->heap_records_left_out > 0)
		g_string_append_printf(
			line, "; left out %" PRIu64 " heap records, which only Perfetto files hold",
			written->heap_records_left_out);
	if (written->states_left_out > 0)
		g_string_append_printf(line,
				       "; left out %" PRIu64
				       " thread states, which only Perfetto files hold",
				       written->states_left_out);
	say("%s", line->str);
}

const char *summary_failure(const Control__Reply *reply)
{
	const Control__Session *session = reply_session(reply);

	if (!reply->error && session && session->state == CONTROL__SESSION__STATE__FAILED &&
	    session->options->mode == CONTROL__OPTIONS__MODE__STREAM)
		return session->error;
	return reply->error;
}

static void say_failure(const char *failure)
{
	bool no_room = strstr(failure, strerror(ENOSPC)) || strstr(failure, strerror(EDQUOT));

	say("%s%s", failure, no_room ? "; free some space, or write elsewhere with -o" : "");
}

static void explain_shortfall(const Control__Filter *window, const Control__Session *session)
{
	if (session->options->fold && session->folded == 0 && session->events > 0)
		say("--fold '%s' selected no span", session->options->fold);
	if (session->has_history_ns &&
	    (window->last_ns > session->history_ns ||
	     (window->has_since_ns && window->since_ns < session->history_start_ns)))
		say("the ring reaches back only %s; start it with a larger -b or fewer categories "
		    "for more",
		    phrase_duration(session->history_ns).text);
}

int summary_conclude(const struct arguments *arguments, const Control__Reply *reply,
		     struct output *output)
{
	const Control__Session *session = reply_session(reply);
	const Control__Written *written = reply->written;
	const char *failure = summary_failure(reply);
	int r;

	if (failure || !written) {
		say_failure(failure ? failure : "the daemon wrote no trace; see 'tracectl status'");
		if (output && written && written->bytes > 0)
			output_keep_partial(output);
		return -EREMOTEIO;
	}

	r = output ? output_commit(output) : 0;
	if (r < 0)
		return r;

	if (session)
		summary_stopped_by_itself(session);
	summary_sched(session);
	if (session && session->processes_abandoned > 0)
		say("the daemon stopped reading %s part-way, so more may be missing than is "
		    "counted; its log says why",
		    phrase_processes(session->processes_abandoned).text);
	if (session)
		explain_shortfall(&arguments->filter, session);
	if (session && written->events == 0)
		summary_explain_no_events(arguments, session, arguments->given & FILTER_OPTIONS);
	say_written(output ? output->name : written->name, written);
	return 0;
}
