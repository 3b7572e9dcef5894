#include "daemon/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "shm/clock.h"

enum {
	ANCESTORS_MAX = 64
};

/* Reads the start of a file, as a string. */
static bool read_path(const char *path, char *ret, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t n;

	if (fd < 0)
		return false;

	n = read(fd, ret, size - 1);
	close(fd);
	ret[MAX(n, 0)] = '\0';
	return n > 0;
}

static bool read_start(pid_t pid, pid_t tid, const char *file, char *ret, size_t size)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, tid, file);
	return read_path(path, ret, size);
}

uint64_t procfs_clock_offset(pid_t pid, uint64_t if_unknown)
{
	char path[64] = "/proc/self/timens_offsets", offsets[128], *line;
	int64_t seconds;

	if (pid)
		(void)snprintf(path, sizeof(path), "/proc/%d/timens_offsets", pid);
	line = read_path(path, offsets, sizeof(offsets)) ? strstr(offsets, "boottime") : nullptr;
	if (!line)
		return if_unknown;

	seconds = strtoll(line + strlen("boottime"), &line, 10);
	return (uint64_t)seconds * NS_PER_S + strtoull(line, nullptr, 10);
}

bool procfs_name(pid_t pid, pid_t tid, char ret[NAME_SIZE])
{
	if (!read_start(pid, tid, "comm", ret, NAME_SIZE) || !*ret)
		return false;

	ret[strlen(ret) - 1] = '\0';
	return true;
}

pid_t procfs_inner_tid(pid_t pid, pid_t tid)
{
	char status[4096], *line;

	line = read_start(pid, tid, "status", status, sizeof(status)) ? strstr(status, "\nNSpid:\t")
								      : nullptr;
	if (!line)
		return 0;

	/* Its number in each namespace, ending with its own. */
	*strchrnul(line + 1, '\n') = '\0';
	return (pid_t)strtol(strrchr(line, '\t'), nullptr, 10);
}

int procfs_zombie_status(pid_t pid)
{
	char stat[1024];
	const char *after_name =
		read_start(pid, pid, "stat", stat, sizeof(stat)) ? strrchr(stat, ')') : nullptr;

	/* It is the last field. */
	return after_name && g_str_has_prefix(after_name, ") Z ")
		       ? (int)strtol(strrchr(stat, ' '), nullptr, 10)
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
		pid = (pid_t)strtol(after_name + 4, nullptr, 10);
		g_array_append_val(ret, pid);
	}
}
