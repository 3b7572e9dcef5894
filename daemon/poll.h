/* When the regions are drained: more often as they fill, and not at all while no session runs. */
#pragma once

#include "daemon/daemon.h"

int poll_setup(struct daemon *daemon);
/* For when a session has started or a program has come. */
void poll_resume(struct daemon *daemon);
/* Takes in every program that has started and all that was written before this call. */
void poll_thoroughly(struct daemon *daemon, bool with_names);
