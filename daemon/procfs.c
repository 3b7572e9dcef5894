#include "daemon/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	ANCESTORS_MAX = 64
};

/* Reads the start of one of a thread's files, as a string. */
static bool read_start(pid_t pid, pid_t tid, const char *file, char *ret, size_t size)
{
	char path[64];
	ssize_t n;
	int fd;

	(void)snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, tid, file);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;

	n = read(fd, ret, size - 1);
	close(fd);
	ret[MAX(n, 0)] = '\0';
	return n > 0;
}

bool procfs_name(pid_t pid, pid_t tid, char ret[NAME_SIZE])
{
	if (!read_start(pid, tid, "comm", ret, NAME_SIZE) || !*ret)
		return false;

	ret[strlen(ret) - 1] = '\0';
	return true;
}

int procfs_zombie_status(pid_t pid)
{
	char stat[1024];
	const char *after_name =
		read_start(pid, pid, "stat", stat, sizeof(stat)) ? strrchr(stat, ')') : NULL;

	/* It is the last field. */
	return after_name && g_str_has_prefix(after_name, ") Z ")
		       ? (int)strtol(strrchr(stat, ' '), NULL, 10)
		       : -1;
}

void procfs_ancestors(pid_t pid, GArray *ret)
{
	char stat[128];

	while (pid > 1 && ret->len < ANCESTORS_MAX &&
	       read_start(pid, pid, "stat", stat, sizeof(stat))) {
		/* "PID (NAME) STATE PARENT", where the name may hold anything. */
		const char *after_name = strrchr(stat, ')');

		if (!after_name || strlen(after_name) < 5)
			break;
		pid = (pid_t)strtol(after_name + 4, NULL, 10);
		g_array_append_val(ret, pid);
	}
}
