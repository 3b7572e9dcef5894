/* `tracectl record COMMAND`: the command's surroundings, its signals and its descendants. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/daemon.h"
#include "tests/support/trace.h"

/* The recorded command is a child of the same tracectl. */
#define PRIVATE_DAEMON "$(grep -hs \"(tracedd) . $PPID \" /proc/[0-9]*/stat | cut -d\" \" -f1)"

static const struct {
	const char *command;
	int status;
} endings[] = {
	{ "true", 0 },        { "sh -c 'exit 42'", 42 }, { "puppet die", 128 + SIGKILL },
	{ "./missing", 127 }, { "./tmp", 126 },
};

TEST_EACH(exit_status_is_the_commands_and_no_folder_stays, endings)
{
	shell_ok("mkdir tmp");
	ck_assert_int_eq(
		shell("TMPDIR=$PWD/tmp tracectl record -o out %s", endings[_i].command).status,
		endings[_i].status);
	ck_assert_str_eq(shell_ok("ls -A tmp").out, "");
}

TEST(private_daemon_is_gone_afterwards)
{
	const char *pid = shell_ok("tracectl record -o out sh -c 'echo " PRIVATE_DAEMON "'").out;

	ck_assert_int_gt(strtol(pid, nullptr, 10), 0);
	ck_assert_int_ne(shell("kill -0 %s", pid).status, 0);
}

TEST(failed_trace_fails_only_a_command_that_succeeded)
{
	ck_assert_int_eq(shell("tracectl record -o /dev/full puppet 'spans 1'").status, 1);
	ck_assert_int_eq(shell("tracectl record -o /dev/full sh -c 'exit 3'").status, 3);
}

TEST(unusable_temporary_folder_is_passed_over)
{
	const char *said = shell_ok("deep=$PWD/$(printf %%0120d 0) && mkdir $deep && "
				    "TMPDIR=$deep tracectl record -o out puppet 'spans 1'")
				   .err;

	ck_assert_uint_eq(summary_count(said, "events"), 2);
}

static const char *const inspections[] = {
	"grep -E '^Sig(Blk|Ign)' /proc/self/status",
	"ls /proc/self/fd",
	"env -u TRACEDD_DIR -u TRACEDD_WAIT_MS",
};

TEST_EACH(command_finds_what_it_would_have_without_tracectl, inspections)
{
	/* LeakSanitizer waits for a child of its own, which it cannot with SIGCHLD ignored. */
	const char *setting = "ASAN_OPTIONS=detect_leaks=0 env --ignore-signal=CHLD,HUP,PIPE"
			      " --block-signal=USR1 7</dev/null <&-";

	ck_assert_str_eq(shell_ok("%s tracectl record -o out %s", setting, inspections[_i]).out,
			 shell_ok("%s %s", setting, inspections[_i]).out);
}

TEST(commands_output_stays_out_of_a_trace_on_stdout)
{
	assert_contains(
		shell_ok("tracectl record -o - sh -c 'echo hello; puppet \"spans 2\"' >out").err,
		"hello\n");
	assert_trace("out", "SELECT count(*) FROM slice", "2");
}

static const int forwarded[] = { SIGTERM, SIGHUP, SIGINT };

TEST_EACH(signal_reaches_the_command_and_the_file_is_completed, forwarded)
{
	struct child *record = start_child("env --default-signal tracectl record -o out puppet");
	struct result result;

	ask(record, "spans 4");
	kill(record->pid, forwarded[_i]);
	wait_until(strstr(errors_of(record), "wrote"));
	result = finish(record);
	ck_assert_int_eq(result.status, 128 + forwarded[_i]);
	ck_assert_uint_eq(summary_count(result.err, "events"), 8);
}

TEST_EACH(signal_ends_a_recording_without_a_command, forwarded)
{
	struct child *record;
	struct result result;

	start_daemon("");
	record = start_child("env --default-signal tracectl record -o out");
	wait_until(strstr(errors_of(record), "Ctrl-C"));
	ck_assert_str_eq(ask_status(".sessions[].name"), formatted("record-%d", record->pid));
	shell_ok("puppet 'spans 4'");

	result = finish_with(record, forwarded[_i]);
	ck_assert_int_eq(result.status, 0);
	ck_assert_uint_eq(summary_count(result.err, "events"), 8);
	ck_assert_str_eq(ask_status(".sessions"), "[]");
}

static int open_terminal(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

	if (master < 0 || unlockpt(master) < 0)
		skip_test("there are no pseudo-terminals");
	return master;
}

TEST(ctrl_c_spares_the_daemon_so_that_a_shutdown_is_recorded)
{
	int terminal = open_terminal();
	struct child *record;
	struct result result;

	write_file("server", "trap 'puppet \"spans 1\"; exit 7' INT; echo ready; read line");
	record = start_child("env --default-signal setsid -wc tracectl record -o out sh server <%s",
			     ptsname(terminal));
	ck_assert_str_eq(hear(record), "ready");
	ck_assert_int_eq(write(terminal, "\003", 1), 1);

	result = finish(record);
	ck_assert_int_eq(result.status, 7);
	ck_assert_uint_eq(summary_count(result.err, "events"), 2);
}

TEST(binary_trace_is_not_written_to_a_terminal)
{
	const char *terminal = ptsname(open_terminal());
	struct result result = shell("tracectl record -o - touch ran >%s", terminal);

	ck_assert_int_eq(result.status, 1);
	assert_contains(result.err, "is a terminal");
	ck_assert_int_ne(access("ran", F_OK), 0);
	shell_ok("tracectl record --format json -o - true >%s", terminal);
}

/* The command leaves a puppet behind, below an untraced shell, and exits once that has answered. */
static struct child *start_with_descendant(void)
{
	struct child *record;

	write_file("launcher", "mkfifo answers; exec 3<&0\n"
			       "setsid sh -c 'puppet; true' <&3 >answers 2>/dev/null &\n"
			       "exec 4<answers; read line <&4; cat <&4 2>/dev/null & exit 5\n");
	record = start_child("tracectl record -o out sh launcher");
	tell(record, "spans 1");
	wait_until(strstr(errors_of(record), "waiting for traced processes"));
	return record;
}

TEST(traced_descendant_is_waited_for)
{
	struct child *record = start_with_descendant();
	struct result result;

	ask(record, "spans 2");
	result = finish(record);
	ck_assert_int_eq(result.status, 5);
	ck_assert_uint_eq(summary_count(result.err, "events"), 6);
}

TEST(signal_ends_the_wait_for_descendants)
{
	struct child *record = start_with_descendant();

	kill(record->pid, SIGINT);
	wait_until(strstr(errors_of(record), "2 events"));
	ck_assert_int_eq(finish(record).status, 5);
}

TEST(untraced_descendant_is_left_running)
{
	const char *pid =
		shell_ok("tracectl record -o out sh -c 'sleep 1000 >/dev/null 2>&1 & echo $!'").out;

	shell_ok("kill %s", pid);
}

TEST(command_goes_on_when_the_daemon_dies)
{
	struct child *record;
	struct result result;

	shell_ok("mkdir tmp");
	record = start_child("env TMPDIR=$PWD/tmp TRACEDD_BUFFER=64K tracectl record -o out sh -c "
			     "'echo " PRIVATE_DAEMON "; exec puppet'");
	const char *daemon = hear(record);

	ask(record, "spans 1");
	shell_ok("kill -KILL %s", daemon);
	wait_until(strstr(errors_of(record), "no longer recorded"));
	ask(record, "spans 100000");

	result = finish(record);
	ck_assert_int_eq(result.status, 1);
	assert_contains(result.err, "went away");
	ck_assert_str_eq(shell_ok("ls -A tmp").out, "");
}

TEST(time_limit_completes_the_file_while_the_command_goes_on)
{
	struct child *record;

	write_file("out.json", "old");
	record = start_child("tracectl record -t 50ms -o out.json puppet");
	wait_until(strstr(errors_of(record), "no longer recorded"));
	assert_lacks(read_file("out.json", nullptr), "old");
	ck_assert_str_eq(ask(record, "enabled bulk"), "0");
	ck_assert_int_eq(finish(record).status, 0);
}

TEST(killed_tracectl_leaves_a_whole_file_and_no_daemon)
{
	struct child *record;

	shell_ok("mkdir tmp");
	record = start_child("env TMPDIR=$PWD/tmp tracectl record -o out puppet");
	ask(record, "spans 3");
	finish_with(record, SIGKILL);
	wait_until(g_str_equal(shell_ok("ls -A tmp").out, ""));
	assert_trace("out", "SELECT count(*) FROM slice", "3");
}
