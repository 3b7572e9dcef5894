#include "daemon/manager.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/restart.h"

#define SESSIONS_NAME "sessions"

enum {
	/* All names must fit in one environment variable of 128 KiB. tracectl finds the rest. */
	REGIONS_STORED_MAX = 4000,
	STORE_NAME_SIZE = 32,
};

bool manager_take_sockets(struct daemon *daemon)
{
	int n = daemon->is_private ? 0 : sd_listen_fds(false);

	for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + n; fd++) {
		if (sd_is_socket(fd, AF_UNIX, SOCK_STREAM, true) > 0)
			daemon->control.fd = fd;
		else if (sd_is_socket(fd, AF_UNIX, SOCK_SEQPACKET, true) > 0)
			daemon->clients.fd = fd;
	}
	return daemon->control.fd >= 0 || daemon->clients.fd >= 0;
}

static void store(const char *name, int fd)
{
	g_autofree char *message = g_strconcat("FDSTORE=1\nFDPOLL=0\nFDNAME=", name, nullptr);

	(void)sd_pid_notify_with_fds(0, false, message, &fd, 1);
}

static void remove_from_store(const char *name)
{
	(void)sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", name);
}

/* Who a region belongs to came from its socket, which is gone, so the name must say. */
static void region_name(const struct producer *producer, char ret[STORE_NAME_SIZE])
{
	(void)snprintf(ret, STORE_NAME_SIZE, "r%x-%x-%x", producer->uid,
		       (unsigned)producer->process->pid, (unsigned)producer->region_inode);
}

void manager_keep_region(struct producer *producer)
{
	struct daemon *daemon = producer->daemon;
	char name[STORE_NAME_SIZE];

	if (!daemon->is_managed || producer->is_stored || !producer_is_traced(producer) ||
	    daemon->regions_stored == REGIONS_STORED_MAX)
		return;

	region_name(producer, name);
	store(name, producer->reader.fd);
	producer->is_stored = true;
	daemon->regions_stored++;
}

void manager_drop_region(struct producer *producer)
{
	char name[STORE_NAME_SIZE];

	if (!producer->is_stored)
		return;

	region_name(producer, name);
	remove_from_store(name);
	producer->is_stored = false;
	producer->daemon->regions_stored--;
}

void manager_save_sessions(struct daemon *daemon, bool is_last)
{
	if (!daemon->is_managed || daemon->exiting)
		return;

	/* systemd holds the same file, so it needs telling only once. */
	if (daemon->saved_fd < 0) {
		daemon->saved_fd = memfd_create(SESSIONS_NAME, MFD_CLOEXEC);
		if (daemon->saved_fd < 0)
			return;
		store(SESSIONS_NAME, daemon->saved_fd);
	}
	restart_save(daemon, daemon->saved_fd, is_last);
}

static void adopt_region(struct daemon *daemon, int fd, const char *name)
{
	struct newcomer newcomer = { .memfd = fd, .is_stored = true };
	char *rest;

	newcomer.peer.uid = (uid_t)strtoul(name + 1, &rest, 16);
	newcomer.peer.pid = *rest == '-' ? (pid_t)strtoul(rest + 1, nullptr, 16) : 0;
	if (newcomer.peer.pid <= 0 ||
	    !charge_take(daemon, newcomer.peer.uid, RESOURCE_PROGRAMS, &newcomer.charge)) {
		remove_from_store(name);
		close(fd);
		return;
	}

	newcomer.pidfd = producer_pidfd(newcomer.peer.pid);
	daemon->regions_stored++;
	(void)producer_add(daemon, &newcomer);
}

void manager_start(struct daemon *daemon)
{
	char **names = nullptr;
	int n;

	if (daemon->is_private)
		return;

	n = sd_listen_fds_with_names(true, &names);
	daemon->is_managed = g_getenv("NOTIFY_SOCKET") != nullptr;

	/* Sessions first, so that they get what waits in the regions. */
	for (int i = 0; i < n; i++)
		if (g_str_equal(names[i], SESSIONS_NAME))
			daemon->saved_fd = SD_LISTEN_FDS_START + i;
	if (daemon->saved_fd >= 0)
		restart_restore(daemon, daemon->saved_fd);

	for (int i = 0, fd = SD_LISTEN_FDS_START; i < n; i++, fd++) {
		if (names[i][0] == 'r' && fd != daemon->control.fd && fd != daemon->clients.fd)
			adopt_region(daemon, fd, names[i]);
		free(names[i]);
	}
	free((void *)names);

	manager_save_sessions(daemon, false);
	(void)sd_event_set_watchdog(daemon->event, true);
	(void)sd_notify(false, "READY=1");
}
