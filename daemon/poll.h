/* When the regions are drained: more often as they fill, and not at all while no session runs. */
#pragma once

#include "daemon/user.h"

int poll_setup(struct daemon *daemon);
/* For when a session has started or a program has come. */
void poll_resume(struct daemon *daemon);
/*
 * Takes in every program that has started, and all that those which `asker` sees wrote before this
 * call. Nobody has to wait for the backlog of programs that are not theirs.
 */
void poll_thoroughly(struct daemon *daemon, const struct peer *asker, bool with_names);
/*
 * Drains a slice of each backlog that poll_thoroughly() would take at once. Returns whether nothing
 * from before `time` is left.
 */
bool poll_catch_up(struct daemon *daemon, const struct peer *asker, uint64_t time);
