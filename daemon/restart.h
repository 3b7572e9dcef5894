/* What one daemon leaves the next about its sessions. Their events do not carry over. */
#pragma once

#include "daemon/daemon.h"

/* `is_last` says that the daemon is about to stop its sessions in good order. */
void restart_save(struct daemon *daemon, int fd, bool is_last);
/* For a daemon that has no session or program yet. */
void restart_restore(struct daemon *daemon, int fd);
