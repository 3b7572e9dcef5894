#include "daemon/clients.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/closer.h"
#include "daemon/listen.h"
#include "daemon/log.h"
#include "daemon/manager.h"
#include "daemon/poll.h"
#include "daemon/procfs.h"
#include "daemon/session.h"
#include "proto/event/list.h"
#include "shm/socket.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

enum {
	ACCEPTS_PER_TURN = 16
};

struct greeting {
	struct daemon *daemon;
	GList link;
	int fd;
	sd_event_source *source;
	struct newcomer newcomer;
};

static void greeting_free(struct greeting *greeting)
{
	g_queue_unlink(&greeting->daemon->greetings, &greeting->link);
	sd_event_source_disable_unref(greeting->source);
	charge_release(&greeting->newcomer.charge);
	close_greeting(greeting->fd);
	g_free(greeting);
}

static int pidfd_of(int socket, pid_t pid)
{
	socklen_t size = sizeof(int);
	int pidfd;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size) == 0)
		return pidfd;
	/* Only the socket knows for sure which process it was; older kernels leave us the pid. */
	if (errno == ENOPROTOOPT)
		return producer_pidfd(pid);
	return errno == EINVAL || errno == ENODATA ? -ESRCH : -errno;
}

/* tracectl may vouch for the regions and processes of its own user, and root's for all. */
static bool take_introduction(struct daemon *daemon, struct newcomer *newcomer,
			      const struct introduction *introduction)
{
	g_autofree char *path = g_strdup_printf("/proc/%d", introduction->pid);
	const struct peer sender = newcomer->peer;
	struct stat region, process;

	/* Only memory has seals. For a file, fstat() may have to wait. */
	if (introduction->sender != sender.pid || introduction->pid <= 0 ||
	    fcntl(newcomer->memfd, F_GET_SEALS) < 0 || fstat(newcomer->memfd, &region) < 0 ||
	    (sender.uid != 0 && (region.st_uid != sender.uid || stat(path, &process) < 0 ||
				 process.st_uid != sender.uid)))
		return false;

	charge_release(&newcomer->charge);
	if (!charge_take(daemon, region.st_uid, RESOURCE_PROGRAMS, &newcomer->charge))
		return false;

	newcomer->peer = (struct peer){ .uid = region.st_uid, .pid = introduction->pid };
	newcomer->pidfd = producer_pidfd(introduction->pid);
	return true;
}

/* Returns false if the region is yet to come. */
static bool greet(struct greeting *greeting)
{
	struct newcomer *newcomer = &greeting->newcomer;
	struct daemon *daemon = greeting->daemon;
	struct producer *producer = nullptr;
	struct introduction message;
	ssize_t n;

	newcomer->memfd = -1;
	n = socket_receive(greeting->fd, &message, sizeof(message), &newcomer->memfd);
	if (n == -EAGAIN)
		return false;
	if (n == -EMFILE)
		log_message(LOG_WARNING, "not tracing process %d: out of file descriptors",
			    newcomer->peer.pid);

	if (newcomer->memfd >= 0 && n == sizeof(message) &&
	    !take_introduction(daemon, newcomer, &message)) {
		close_aside(newcomer->memfd);
	} else if (newcomer->memfd >= 0) {
		if (n != sizeof(message))
			newcomer->pidfd = pidfd_of(greeting->fd, newcomer->peer.pid);
		producer = producer_add(daemon, newcomer);
		newcomer->charge = (struct charge){};
	}
	if (producer)
		sessions_hold(producer, greeting->fd);
	greeting_free(greeting);

	/* After the answer, which the program is waiting for. */
	if (producer) {
		manager_keep_region(producer);
		poll_resume(daemon);
	}
	return true;
}

static int on_greeting(sd_event_source *source, int fd, uint32_t events, void *greeting)
{
	(void)source, (void)fd, (void)events;
	(void)greet(greeting);
	return 0;
}

/* A private daemon's parent is `tracectl record`, which adopts its command's orphans. */
static bool is_welcome(const struct daemon *daemon, const struct peer *peer)
{
	g_autoptr(GArray) ancestors = nullptr;

	if (!daemon->is_private || peer->uid == geteuid())
		return true;

	ancestors = g_array_new(false, false, sizeof(int32_t));
	procfs_ancestors(peer->pid, ancestors);
	for (unsigned i = 0; i < ancestors->len; i++)
		if (g_array_index(ancestors, int32_t, i) == getppid())
			return true;
	return false;
}

static bool admit(struct greeting *greeting)
{
	struct newcomer *newcomer = &greeting->newcomer;
	struct daemon *daemon = greeting->daemon;

	if (peer_of_socket(daemon, greeting->fd, false, &newcomer->peer) < 0 ||
	    !is_welcome(daemon, &newcomer->peer))
		return false;
	if (charge_take(daemon, newcomer->peer.uid, RESOURCE_PROGRAMS, &newcomer->charge))
		return true;

	log_message(LOG_WARNING,
		    "not tracing process %d: user %u has reached the limit of %u programs",
		    newcomer->peer.pid, newcomer->peer.uid, user_limit(RESOURCE_PROGRAMS));
	return false;
}

static void accept_some(struct daemon *daemon, unsigned most)
{
	for (int fd; most-- > 0 && (fd = listen_accept(daemon, &daemon->clients)) >= 0;) {
		struct greeting *greeting = g_new(struct greeting, 1);

		*greeting = (struct greeting){ .daemon = daemon, .link.data = greeting, .fd = fd };
		g_queue_push_tail_link(&daemon->greetings, &greeting->link);
		if (!admit(greeting) ||
		    (!greet(greeting) && sd_event_add_io(daemon->event, &greeting->source, fd,
							 EPOLLIN, on_greeting, greeting) < 0))
			greeting_free(greeting);
	}
}

static int on_listener(sd_event_source *source, int fd, uint32_t events, void *daemon)
{
	(void)source, (void)fd, (void)events;
	accept_some(daemon, ACCEPTS_PER_TURN);
	return 0;
}

int clients_setup(struct daemon *daemon)
{
	return sd_event_add_io(daemon->event, &daemon->clients.source, daemon->clients.fd, EPOLLIN,
			       on_listener, daemon);
}

void clients_free(struct daemon *daemon)
{
	struct greeting *greeting;

	LIST_FOREACH(greeting, &daemon->greetings)
		greeting_free(greeting);
}

void clients_take_all(struct daemon *daemon)
{
	struct greeting *greeting;

	LIST_FOREACH(greeting, &daemon->greetings)
		(void)greet(greeting);
	/* No more than can have been waiting, or a flood would keep us here. */
	accept_some(daemon, SOMAXCONN + 1);
}
