#include "client/tracectl/private_daemon.h"

#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/tracectl/message.h"
#include "client/tracectl/signals.h"
#include "client/tracectl/spawn.h"
#include "shm/socket.h"

enum {
	READY_TIMEOUT_MS = 10000,
	EXIT_TIMEOUT_MS = 1000,
};

struct launch {
	const char *folder;
	int ready_fd;
};

/* $TMPDIR will not do if it is relative, gone or too long for the address of a socket. */
static int make_folder(struct private_daemon *daemon)
{
	const char *parents[] = { g_get_tmp_dir(), "/tmp" };
	struct sockaddr_un address;

	for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
		g_autofree char *folder = g_build_filename(parents[i], "tracedd-XXXXXX", nullptr);

		if (g_path_is_absolute(folder) &&
		    socket_address(folder, SOCKET_CLIENTS, &address) == 0 && mkdtemp(folder)) {
			daemon->folder = g_steal_pointer(&folder);
			return 0;
		}
	}
	return fail(-errno,
		    "cannot make a folder in /tmp: %s; set TMPDIR to a short, writable path",
		    g_strerror(errno));
}

static char *find_program(void)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", nullptr);
	g_autofree char *folder = self ? g_path_get_dirname(self) : nullptr;
	g_autofree char *beside = folder ? g_build_filename(folder, "tracedd", nullptr) : nullptr;

	return g_strdup(beside && access(beside, X_OK) == 0 ? beside : "tracedd");
}

static void prepare(const void *data)
{
	const struct launch *launch = data;
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	/* Out of Ctrl-C's reach. With autogroups, the command's threads cannot starve it either. */
	(void)setsid();
	(void)prctl(PR_SET_PDEATHSIG, SIGTERM);

	(void)dup2(null, STDIN_FILENO);
	(void)dup2(null, STDOUT_FILENO);
	(void)fcntl(STDERR_FILENO, F_SETFD, 0);
	(void)fcntl(launch->ready_fd, F_SETFD, 0);
	(void)setenv("TRACEDD_DIR", launch->folder, 1);
	/* If tracectl runs as a service, that is what systemd wants to hear from. */
	(void)unsetenv("NOTIFY_SOCKET");
}

static int launch_and_wait(struct private_daemon *daemon, const int ready[2])
{
	g_autofree char *program = find_program();
	g_autofree char *number = g_strdup_printf("%d", ready[1]);
	char *argv[] = { program, "--private", "--ready-fd", number, nullptr };
	struct pollfd watched = { .fd = ready[0], .events = POLLIN };
	pid_t pid = spawn(argv, prepare, &(struct launch){ daemon->folder, ready[1] });

	close(ready[1]);
	if (pid < 0)
		return fail(pid, "cannot run %s: %s; install it beside tracectl or on the PATH",
			    program, g_strerror(-pid));

	daemon->pid = pid;
	if (poll(&watched, 1, READY_TIMEOUT_MS) != 1 || !(watched.revents & POLLIN))
		return fail(-ECHILD, "%s did not start; run it by itself to see why", program);
	return 0;
}

int private_daemon_start(struct private_daemon *daemon)
{
	int ready[2];
	int r = signals_catch();

	if (r == 0)
		r = make_folder(daemon);
	if (r < 0)
		return r;

	if (pipe2(ready, O_CLOEXEC) < 0)
		return fail(-errno, "cannot start tracedd: %s", g_strerror(errno));
	r = launch_and_wait(daemon, ready);
	close(ready[0]);
	return r;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
			int type G_GNUC_UNUSED, struct FTW *position G_GNUC_UNUSED)
{
	(void)remove(path);
	return 0;
}

static void end_process(pid_t pid)
{
	struct pollfd watched = { .fd = signals_fd(), .events = POLLIN };

	(void)kill(pid, SIGTERM);
	while (waitpid(pid, nullptr, WNOHANG) == 0) {
		if (poll(&watched, 1, EXIT_TIMEOUT_MS) == 0)
			(void)kill(pid, SIGKILL);
		(void)signals_take();
	}
}

void private_daemon_stop(struct private_daemon *daemon)
{
	if (daemon->pid > 0)
		end_process(daemon->pid);
	if (daemon->folder)
		(void)nftw(daemon->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);

	g_free(daemon->folder);
	*daemon = (struct private_daemon){ .pid = 0 };
}
