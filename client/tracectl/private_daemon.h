/* A tracedd of one recording's own, in a temporary folder. */
#pragma once

#include <sys/types.h>

struct private_daemon {
	char *folder;
	pid_t pid; /* 0 once it has been reaped */
};

/* Returns once it listens. Stopping is needed whatever the result. */
int private_daemon_start(struct private_daemon *daemon);
/* Leaves neither the process nor its folder. Its sessions must have been stopped or given up. */
void private_daemon_stop(struct private_daemon *daemon);
