/* `tracectl record`: how long a recording in the foreground lasts, and the command that it runs. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/tracectl/commands.h"
#include "client/tracectl/descendants.h"
#include "client/tracectl/function_server.h"
#include "client/tracectl/message.h"
#include "client/tracectl/preload.h"
#include "client/tracectl/private_daemon.h"
#include "client/tracectl/recording.h"
#include "client/tracectl/spawn.h"
#include "client/tracectl/summary.h"
#include "shm/clock.h"
#include "shm/functions.h"
#include "shm/malloc_record.h"
#include "shm/socket.h"

/* As in the shell. */
enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNALLED = 128,
};

enum {
	UNTRACED_GRACE_MS = 300,   /* for a descendant to execute something traced */
	SIGNALLED_GRACE_MS = 2000, /* for descendants to wind down after a signal */
	ANNOUNCE_AFTER_MS = 1000,
	UNTRACED_POLL_MS = 20,
	TRACED_POLL_MS = 100,
};

struct run {
	struct recording *recording;
	struct private_daemon daemon;
	pid_t command; /* 0 once it has exited */
	int status;
	bool signalled;
	GString *preload; /* for the command's LD_PRELOAD */
	struct function_server *functions;
};

static void prepare_functions(const struct run *run)
{
	const struct arguments *arguments = run->recording->arguments;
	g_autofree char *depth = g_strdup_printf(
		"%" PRIu64, GIVEN(arguments, DEPTH) ? arguments->depth : UINT64_MAX);

	(void)setenv(FUNCTIONS_SOCKET, function_server_path(run->functions), 1);
	(void)setenv(FUNCTIONS_ONLY, arguments->only ? arguments->only : "all", 1);
	(void)setenv(FUNCTIONS_DEPTH, depth, 1);
	/* Every function is a call site, and C++ names are long. */
	(void)setenv("TRACEDD_SITE_BUFFER", "128M", 0);
}

static void prepare_command(const void *data)
{
	const struct run *run = data;

	if (run->recording->file.output.is_stdout)
		(void)dup2(STDERR_FILENO, STDOUT_FILENO);
	(void)setenv("TRACEDD_DIR", run->daemon.folder, 1);
	(void)setenv("TRACEDD_WAIT_MS", "10000", 1);
	if (run->preload->len > 0)
		preload_apply(run->preload);
	if (run->functions)
		prepare_functions(run);
}

static bool choose_preload(struct run *run)
{
	const struct arguments *arguments = run->recording->arguments;
	const char *program = arguments->operands[0], *folder = run->daemon.folder;

	if (GIVEN(arguments, HEAP) &&
	    !preload_add(run->preload, program, MALLOC_LIBRARY, "--heap", folder))
		return false;
	if (!GIVEN(arguments, FUNCTIONS))
		return true;
	if (preload_add(run->preload, program, FUNCTIONS_LIBRARY, "--functions", folder))
		run->functions = function_server_start(folder);
	return run->functions != nullptr;
}

static void reap(struct run *run)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid == run->daemon.pid)
			run->daemon.pid = 0;
		if (pid == run->command) {
			run->command = 0;
			run->status = WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status)
							  : WEXITSTATUS(status);
		}
	}
}

static void forward(const struct run *run, const struct signalfd_siginfo *signal)
{
	bool from_keyboard = signal->ssi_code == SI_KERNEL && signal->ssi_signo != SIGHUP;

	/* The terminal signals the whole process group, and a second Ctrl-C often means "abort". */
	if (!from_keyboard || getpgid(run->command) != getpgrp())
		(void)kill(run->command, (int)signal->ssi_signo);
}

static void wait_for_command(struct run *run)
{
	while (run->command > 0) {
		bool was_recording = recording_is_running(run->recording);
		struct signalfd_siginfo signal = recording_wait(run->recording, -1);

		if (signal.ssi_signo != 0) {
			run->signalled = true;
			forward(run, &signal);
		}
		reap(run);
		if (run->command > 0 && was_recording && !recording_is_running(run->recording))
			say("%s goes on, and is no longer recorded",
			    run->recording->arguments->operands[0]);
	}
}

static uint64_t now_ms(void)
{
	return clock_ns(CLOCK_MONOTONIC) / NS_PER_MS;
}

static void wait_for_descendants(struct run *run)
{
	uint64_t start = now_ms(), last_traced = start;
	bool announced = false;

	while (recording_is_running(run->recording)) {
		struct descendants left = descendants_find(run->daemon.pid);
		int pause_ms = left.traced ? TRACED_POLL_MS : UNTRACED_POLL_MS;
		uint64_t now = now_ms();

		if (left.traced)
			last_traced = now;
		if (!left.any || now - last_traced >= UNTRACED_GRACE_MS ||
		    (run->signalled && now - start >= SIGNALLED_GRACE_MS))
			return;

		if (left.traced && !announced && now - start >= ANNOUNCE_AFTER_MS) {
			say("%s has exited; waiting for traced processes that it left running, "
			    "such as "
			    "%d; Ctrl-C ends the recording",
			    run->recording->arguments->operands[0], (int)left.traced);
			announced = true;
		}
		if (recording_wait(run->recording, pause_ms).ssi_signo != 0)
			return;
		reap(run);
	}
}

static int run_command(struct run *run)
{
	const struct arguments *arguments = run->recording->arguments;
	pid_t pid;

	if (private_daemon_start(&run->daemon) < 0 || !choose_preload(run) ||
	    recording_start(run->recording, run->daemon.folder, !GIVEN(arguments, LOSSY)) < 0)
		return EXIT_FAILURE;

	(void)prctl(PR_SET_CHILD_SUBREAPER, 1);
	pid = spawn(arguments->operands, prepare_command, run);
	if (pid < 0) {
		say("cannot run %s: %s; check its %s", arguments->operands[0], g_strerror(-pid),
		    pid == -ENOENT ? "name, and put ./ before a program in this folder"
				   : "permissions and that it is a program");
		return pid == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	}

	run->command = pid;
	wait_for_command(run);
	wait_for_descendants(run);
	recording_finish(run->recording);
	if (run->functions && !function_server_stop(g_steal_pointer(&run->functions)))
		say("--functions saw no call under %s; compile it with -finstrument-functions, and "
		    "without its own __cyg_profile_func_enter()",
		    arguments->operands[0]);
	return run->status == EXIT_SUCCESS && run->recording->failed ? EXIT_FAILURE : run->status;
}

static int record_until_signal(struct recording *recording)
{
	g_autofree char *destination = g_strconcat("to ", recording->file.output.name, nullptr);

	if (recording_start(recording, socket_folder(), false) < 0)
		return EXIT_FAILURE;

	summary_started(recording->file.reply, destination, "Ctrl-C stops it");
	while (recording_is_running(recording))
		if (recording_wait(recording, -1).ssi_signo != 0)
			recording_finish(recording);
	return recording->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_record(const struct arguments *arguments)
{
	struct recording recording;
	struct run run = { .recording = &recording, .preload = g_string_new(nullptr) };
	int status = EXIT_FAILURE;

	if (recording_open(&recording, arguments) == 0)
		status = arguments->operands ? run_command(&run) : record_until_signal(&recording);

	recording_clear(&recording);
	if (run.functions)
		(void)function_server_stop(run.functions);
	private_daemon_stop(&run.daemon);
	g_string_free(run.preload, true);
	return status;
}
