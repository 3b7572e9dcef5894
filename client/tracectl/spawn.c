#include "client/tracectl/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/tracectl/signals.h"

pid_t spawn(char *const *argv, void (*prepare)(const void *data), const void *data)
{
	int report[2], error;
	pid_t pid;

	if (pipe2(report, O_CLOEXEC) < 0)
		return -errno;

	pid = fork();
	if (pid == 0) {
		prepare(data);
		signals_restore();
		execvp(argv[0], argv);
		error = errno;
		_exit(write(report[1], &error, sizeof(error)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	if (pid < 0)
		pid = -errno;

	close(report[1]);
	if (pid > 0 && read(report[0], &error, sizeof(error)) == sizeof(error)) {
		(void)waitpid(pid, nullptr, 0);
		pid = -error;
	}
	close(report[0]);
	return pid;
}
