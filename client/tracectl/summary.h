/* The closing words of a command: what was recorded, what was written, and why it may be empty. */
#pragma once

#include "client/tracectl/arguments.h"
#include "client/tracectl/output.h"

/* Says what a session that has just started sees, and then `next_step`. */
void summary_started(const Control__Reply *reply, const char *destination, const char *next_step);
/* Whether there are traced processes, and a session that has just started has none of them. */
bool summary_sees_nothing(const Control__Reply *reply);
/* nullptr, or a sentence to free about the rules whose name may be mistyped. */
char *summary_idle_rules(const Control__Session *session);
/* Says that a session in memory has stopped, what it holds and how to get that. */
void summary_held(const struct arguments *arguments, const Control__Session *session);
/* Says why the session stopped, if nobody asked it to. */
void summary_stopped_by_itself(const Control__Session *session);

/* `filtered` says that a dump's filters may be the reason. */
void summary_explain_no_events(const struct arguments *arguments, const Control__Session *session,
			       bool filtered);

/* Why the daemon refused or could not complete the output, or nullptr. */
const char *summary_failure(const Control__Reply *reply);
/*
 * Commits, keeps or leaves `output` to be removed, as the daemon's last reply calls for, and says
 * what was written. `output` is nullptr if an earlier tracectl opened it.
 */
int summary_conclude(const struct arguments *arguments, const Control__Reply *reply,
		     struct output *output);
/* Says what --sched has missed, if anything. */
void summary_sched(const Control__Session *session);
/* nullptr, or a sentence to free about the processes that have no thread states. */
char *summary_unwatched(const Control__Sched *sched);
