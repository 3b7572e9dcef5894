#include "tests/support/guest.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <unistd.h>

#define SCRIPT "'" TEST_SOURCE "/tests/support/guest'"
#define CGROUP "tracedd-test.%d"

enum {
	NAMESPACES = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC
};

static pid_t suite_pid;
static int host_mounts, host_pids;

[[gnu::constructor]] static void note_suite(void)
{
	suite_pid = getpid();
}

/* The suite's process does this, since that of a test that fails never gets to its end. */
[[gnu::destructor]] static void remove_cgroup(void)
{
	g_autofree char *command = g_strdup_printf(SCRIPT " clean " CGROUP, suite_pid);

	if (getpid() == suite_pid && chdir("/") == 0)
		(void)g_spawn_command_line_sync(command, nullptr, nullptr, nullptr, nullptr);
}

const char *journal_of(const char *unit)
{
	return shell_ok("journalctl --sync && journalctl -o cat -u '%s'", unit).out;
}

/* LeakSanitizer must find this process in /proc. The runner kills the guest. */
static void leave_guest(void)
{
	const char *journal = journal_of("*");

	assert_lacks(journal, "Sanitizer");
	assert_lacks(journal, "runtime error:");
	ck_assert_int_eq(setns(host_mounts, CLONE_NEWNS), 0);
	ck_assert_int_eq(setns(host_pids, CLONE_NEWPID), 0);
}

/* Returns its PID 1, once that answers systemctl. */
static pid_t boot(void)
{
	struct child *outer = start_child(
		SCRIPT " boot " CGROUP " '" TEST_SOURCE "' '" TEST_BUILD "'", suite_pid);
	const char *children = formatted("/proc/%d/task/%d/children", outer->pid, outer->pid);

	for (;; g_usleep(5000)) {
		pid_t init = (pid_t)strtol(read_file(children, nullptr), nullptr, 10);

		ck_assert_msg(*errors_of(outer) == '\0', "%s", errors_of(outer));
		/* Until it has changed its root, the socket would be that of the host's systemd. */
		if (access(formatted("/proc/%d/root/layers", init), F_OK) == 0 &&
		    access(formatted("/proc/%d/root/run/systemd/private", init), F_OK) == 0)
			return init;
	}
}

void enter_guest(void)
{
	const char *folder = kept(g_get_current_dir());
	struct result probe;
	int init;

	require_tool("systemctl");
	probe = shell(SCRIPT " probe " CGROUP, suite_pid);
	if (probe.status != 0)
		skip_test(formatted("no systemd in namespaces here: %s", lines_of(probe.err)[0]));

	host_mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	host_pids = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
	init = pidfd_open(boot(), 0);
	ck_assert_int_eq(setns(init, NAMESPACES), 0);
	close(init);
	ck_assert_int_eq(chdir(folder), 0);
	after_test(leave_guest);

	g_unsetenv("TRACEDD_DIR");
	g_setenv("PATH", "/usr/local/bin:/usr/bin:/usr/sbin:" TEST_BUILD "/tests/programs", true);
	shell_ok("systemctl start guest.target systemd-journald.service");
}
