#include "client/tracectl/finder.h"

#include <dirent.h>
#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/region.h"
#include "shm/socket.h"

#define LINK_PREFIX "/memfd:" REGION_NAME_PREFIX
#define LINK_SUFFIX " (deleted)"

/* A region is made early and so has a low number, and a server's sockets may be legion. */
enum {
	DESCRIPTORS_SEARCHED = 1024
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

struct search {
	struct sockaddr_un address;
	struct stat socket;
	bool gave_up;
};

/* The name holds the folder as the program sees it, which may be inside a container. */
static bool is_for_this_daemon(const struct search *search, pid_t pid, char *link)
{
	g_autofree char *path = nullptr;
	struct stat socket;

	if (!g_str_has_prefix(link, LINK_PREFIX) || !g_str_has_suffix(link, LINK_SUFFIX))
		return false;

	link[strlen(link) - strlen(LINK_SUFFIX)] = '\0';
	link += strlen(LINK_PREFIX);
	path = g_strdup_printf("/proc/%d/%s/%s/" SOCKET_CLIENTS, pid, *link == '/' ? "root" : "cwd",
			       link);

	/* Through /proc, a symbolic link such as /var/run leads into our own root: the same place.
	 */
	return stat(path, &socket) == 0 && socket.st_dev == search->socket.st_dev &&
	       socket.st_ino == search->socket.st_ino;
}

/* A child that was forked without the library's handler still has its parent's descriptor. */
static bool is_made_by(int fd, pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
	g_autofree char *status = nullptr;
	const char *line;
	int32_t maker;

	if (pread(fd, &maker, sizeof(maker), offsetof(struct region_header, pid)) !=
		    sizeof(maker) ||
	    !g_file_get_contents(path, &status, nullptr, nullptr))
		return false;

	/* Its pid in each namespace, ending with its own. */
	line = strstr(status, "\nNSpid:");
	if (!line)
		return maker == pid;
	*strchrnul(line + 1, '\n') = '\0';
	return maker == strtol(strrchr(line, '\t'), nullptr, 10);
}

static void hand_over(struct search *search, int fd, pid_t pid)
{
	const struct timeval patience = { .tv_sec = 1 };
	struct introduction message = { { REGION_MAGIC, REGION_VERSION }, pid, getpid() };
	int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	/* The request that follows makes the daemon take all that waits, so we need no answer. */
	search->gave_up =
		connection < 0 ||
		setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
		connect(connection, (struct sockaddr *)&search->address, sizeof(search->address)) <
			0;
	if (!search->gave_up)
		(void)socket_send(connection, &message, sizeof(message), fd);
	if (connection >= 0)
		close(connection);
}

static void consider(struct search *search, pid_t pid, int folder, const char *name)
{
	struct flock lock = { .l_type = F_WRLCK };
	char link[PATH_MAX];
	ssize_t size = readlinkat(folder, name, link, sizeof(link) - 1);
	int fd;

	link[MAX(size, 0)] = '\0';
	if (!g_str_has_prefix(link, LINK_PREFIX))
		return;

	/* The number may name something else by now; the daemon takes nothing but a region. */
	fd = openat(folder, name, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return;
	/* A daemon holds a lock on each region that it has, for as long as it lives. */
	if (fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK &&
	    is_for_this_daemon(search, pid, link) && is_made_by(fd, pid))
		hand_over(search, fd, pid);
	close(fd);
}

static void search_process(struct search *search, pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
	g_autoptr(DIR) descriptors = opendir(path);
	const struct dirent *entry;

	/* The library moves a region out of the standard descriptors. "." reads as 0 too. */
	for (int n = 0; descriptors && n < DESCRIPTORS_SEARCHED && (entry = readdir(descriptors));
	     n++)
		if (strtol(entry->d_name, nullptr, 10) > STDERR_FILENO)
			consider(search, pid, dirfd(descriptors), entry->d_name);
}

void finder_run(const char *folder)
{
	g_autoptr(DIR) processes = opendir("/proc");
	struct search search = { .gave_up = false };
	const struct dirent *entry;

	if (!processes || socket_address(folder, SOCKET_CLIENTS, &search.address) < 0 ||
	    stat(search.address.sun_path, &search.socket) < 0)
		return;

	while (!search.gave_up && (entry = readdir(processes)))
		if (g_ascii_isdigit(entry->d_name[0]))
			search_process(&search, (pid_t)strtol(entry->d_name, nullptr, 10));
}
