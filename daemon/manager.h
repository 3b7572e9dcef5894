/*
 * systemd, if it started the daemon: its sockets, and its descriptor store, which carries regions
 * and the sessions' settings over a restart. Without systemd all of this does nothing.
 */
#pragma once

#include "daemon/producer.h"

/* Takes the listening sockets, if they were passed. Returns whether they were. */
bool manager_take_sockets(struct daemon *daemon);
/* Restores the sessions and programs of the previous daemon, and says that this one is ready. */
void manager_start(struct daemon *daemon);

void manager_keep_region(struct producer *producer);
void manager_drop_region(struct producer *producer);
/* Call when sessions have changed, and now and then for their counts. */
void manager_save_sessions(struct daemon *daemon, bool is_last);
