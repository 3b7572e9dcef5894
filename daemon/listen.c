#include "daemon/listen.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/manager.h"
#include "shm/socket.h"

static int fail(const char *action, const char *path)
{
	int error = errno;

	log_message(LOG_ERR,
		    "cannot %s %s: %s; set TRACEDD_DIR to a short path that you may write to",
		    action, path, g_strerror(error));
	return -error;
}

static int open_socket(const char *folder, const char *name, int type, struct listener *listener)
{
	g_autofree char *path = g_build_filename(folder, name, nullptr);
	struct sockaddr_un address;
	struct stat status;

	errno = -socket_address(folder, name, &address);
	if (errno)
		return fail("listen on", path);

	/* We hold the lock, so whoever made it is gone. */
	if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
		(void)unlink(path);

	/* Anybody may connect: rights come from who they are. */
	listener->fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener->fd < 0 ||
	    bind(listener->fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chmod(path, 0666) < 0 || listen(listener->fd, SOMAXCONN) < 0)
		return fail("listen on", path);
	return 0;
}

/* systemd listens without the lock. */
static bool is_served(const char *folder)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address;
	bool served =
		fd >= 0 && socket_address(folder, SOCKET_CONTROL, &address) == 0 &&
		(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 || errno == EAGAIN);

	if (fd >= 0)
		close(fd);
	return served;
}

static int lock_folder(struct folder *folder)
{
	g_autofree char *clients = g_build_filename(folder->path, SOCKET_CLIENTS_FOLDER, nullptr);
	mode_t mask = umask(022);
	int r = g_mkdir_with_parents(clients, 0755), fd;

	umask(mask);
	if (r < 0)
		return fail("create", clients);

	fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return fail("open", folder->path);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 || is_served(folder->path)) {
		log_message(LOG_ERR,
			    "another tracedd is already running in %s; use that one, stop it, "
			    "or set TRACEDD_DIR to another folder",
			    folder->path);
		close(fd);
		return -EADDRINUSE;
	}
	folder->lock_fd = fd;
	return 0;
}

int listen_open(struct daemon *daemon, struct folder *folder)
{
	int r;

	if (manager_take_sockets(daemon)) {
		if (daemon->control.fd >= 0 && daemon->clients.fd >= 0 &&
		    g_unix_set_fd_nonblocking(daemon->control.fd, true, nullptr) &&
		    g_unix_set_fd_nonblocking(daemon->clients.fd, true, nullptr))
			return 0;
		log_message(LOG_ERR, "systemd must pass a stream and a sequential packet socket; "
				     "see tracedd.socket");
		return -EINVAL;
	}

	r = lock_folder(folder);
	if (r < 0)
		return r;

	/* For a command whose workers change user. */
	if (daemon->is_private)
		(void)fchmod(folder->lock_fd, 0711);

	/* The control socket comes last, so that who finds it finds the daemon whole. */
	r = open_socket(folder->path, SOCKET_CLIENTS, SOCK_SEQPACKET, &daemon->clients);
	return r < 0 ? r : open_socket(folder->path, SOCKET_CONTROL, SOCK_STREAM, &daemon->control);
}

static void close_listener(struct listener *listener, const struct folder *folder, const char *name)
{
	struct stat status;

	listener->source = sd_event_source_disable_unref(listener->source);
	if (listener->fd < 0)
		return;

	close(listener->fd);
	listener->fd = -1;
	if (folder->lock_fd >= 0 &&
	    fstatat(folder->lock_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISSOCK(status.st_mode))
		(void)unlinkat(folder->lock_fd, name, 0);
}

void listen_close(struct daemon *daemon, struct folder *folder)
{
	close_listener(&daemon->control, folder, SOCKET_CONTROL);
	close_listener(&daemon->clients, folder, SOCKET_CLIENTS);
	if (folder->lock_fd < 0)
		return;

	if (daemon->is_private) {
		(void)unlinkat(folder->lock_fd, SOCKET_CLIENTS_FOLDER, AT_REMOVEDIR);
		(void)rmdir(folder->path);
	}
	close(folder->lock_fd);
	folder->lock_fd = -1;
}

int listen_accept(struct daemon *daemon, const struct listener *listener)
{
	int fd = accept4(listener->fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);

	/* Left in the queue, it would wake the loop for ever. */
	if (fd < 0 && (errno == EMFILE || errno == ENFILE) && daemon->spare_fd >= 0) {
		close(daemon->spare_fd);
		fd = accept4(listener->fd, nullptr, nullptr, SOCK_CLOEXEC);
		if (fd >= 0) {
			log_message(LOG_WARNING,
				    "turned a connection away: out of file descriptors");
			close(fd);
		}
		daemon->spare_fd = fcntl(listener->fd, F_DUPFD_CLOEXEC, 0);
		return -1;
	}
	return fd;
}
