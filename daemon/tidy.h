/* Housekeeping: every few seconds while a session runs, and once after the last has ended. */
#pragma once

#include "daemon/daemon.h"

int tidy_setup(struct daemon *daemon);
/* For when a session has started, or memory was freed that the system should get back. */
void tidy_soon(struct daemon *daemon);
