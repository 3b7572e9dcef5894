/* The daemon's folder and its two sockets. */
#pragma once

#include "daemon/daemon.h"

struct folder {
	const char *path;
	int lock_fd; /* -1 unless the sockets are the daemon's own */
};

/* Takes the sockets from systemd, or else makes them. Logs why if it fails. */
int listen_open(struct daemon *daemon, struct folder *folder);
void listen_close(struct daemon *daemon, struct folder *folder);
/* A non-blocking connection, or -1 if none waits. */
int listen_accept(struct daemon *daemon, const struct listener *listener);
