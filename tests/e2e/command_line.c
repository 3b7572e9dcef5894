/* What tracectl says, and how it exits, when it is used well and badly. */
#include <signal.h>
#include <unistd.h>

#include "tests/support/daemon.h"

static void assert_fails(const char *command, int status, const char *message)
{
	struct result result = shell("%s", command);

	assert_contains(result.err, message);
	ck_assert_int_eq(result.status, status);
	ck_assert_str_eq(result.out, "");
	ck_assert_str_eq(shell_ok("ls -A").out, "");
}

static const char *const commands[] = {
	"start", "stop", "dump", "clear", "set -c db", "status", "record", "tail",
};

TEST_EACH(each_command_has_help, commands)
{
	const char *name = kept(g_strndup(commands[_i], strcspn(commands[_i], " ")));
	const char *help = shell_ok("tracectl %s --help", name).out;

	assert_contains(help, formatted("Usage: tracectl %s ", name));
	ck_assert_str_eq(shell_ok("tracectl help %s", name).out, help);
	assert_contains(shell_ok("tracectl --help").out, formatted("\n  %s ", name));
}

TEST(manual_has_every_option)
{
	const char *manual = read_file(TEST_SOURCE "/docs/tracectl.md", nullptr);
	char **options = lines_of(shell_ok("tracectl --help | grep -oE -- '--[a-z-]+'").out);

	ck_assert_uint_gt(g_strv_length(options), 20);
	for (; *options; options++)
		assert_contains(manual, *options);
}

TEST(version_is_printed)
{
	ck_assert_str_eq(shell_ok("tracectl --version").out, "tracectl " TRACEDD_VERSION "\n");
	assert_fails("tracectl --version >/dev/full", 1, "No space left");
}

TEST(bad_usage_exits_with_2_and_points_to_the_help)
{
	assert_fails("tracectl", 2, "tracectl --help");
	assert_fails("tracectl dump -o out --last 5", 2, "tracectl dump --help");
	assert_fails("tracectl record -b 5 touch ran", 2, "-b '5'");
}

TEST(messages_cannot_steer_the_terminal)
{
	assert_fails("tracectl '\033[2J'", 2, "'\\x1b[2J'");
}

TEST_EACH(missing_daemon_is_named, commands)
{
	assert_fails(formatted("tracectl %s", commands[_i]), 1, "no daemon is running in");
}

TEST(stale_socket_is_named_and_a_new_daemon_mends_it)
{
	finish_with(start_daemon(""), SIGKILL);
	assert_fails("tracectl start -o out", 1, "stale socket");
	start_daemon("");
	shell_ok("tracectl start");
}

TEST(second_daemon_leaves_the_first_alone)
{
	start_daemon("");
	shell_ok("tracectl start");
	assert_fails("tracedd", 1, g_getenv("TRACEDD_DIR"));
	ck_assert_str_eq(ask_status(".sessions[].state"), "running");
}

TEST(overlong_folder_is_named)
{
	assert_fails("TRACEDD_DIR=$TRACEDD_DIR/$(printf %0120d 0) tracectl status", 1, "shorter");
}

TEST(forbidden_folder_is_named)
{
	const char *no_privilege = geteuid() == 0 ? "setpriv --bounding-set=-all" : "";

	start_daemon("");
	shell_ok("chmod 0 \"$TRACEDD_DIR/control\"");
	assert_fails(formatted("%s tracectl status", no_privilege), 1, "Permission denied");
}

TEST(frozen_daemon_is_given_up_on)
{
	struct child *daemon = start_daemon(""), *dump;
	struct result result;

	shell_ok("tracectl start");
	freeze(daemon);
	dump = start_child("tracectl dump -o /dev/null");
	assert_fails("tracectl start -s late -o out", 1, "does not answer");
	result = finish(dump);
	assert_contains(result.err, "does not answer");
	ck_assert_int_eq(result.status, 1);

	thaw(daemon);
	wait_until(g_str_equal(ask_status("[.sessions[].name]"), "[\"default\"]"));
}

TEST(unwritable_output_is_named)
{
	start_daemon("");
	assert_fails("tracectl start -o missing/out", 1, "missing/out: No such file");
	assert_fails("tracectl start -o .", 1, "Is a directory");
	assert_fails("tracectl start -o - >&-", 1, "not open for writing");
	assert_fails("tracectl record -o missing/out touch ran", 1, "missing/out");
	assert_fails("TRACEDD_TRACEFS=$PWD tracectl record --systrace touch ran", 1,
		     "trace_marker");
	ck_assert_str_eq(ask_status(".sessions"), "[]");
}

TEST(full_disk_is_named_and_the_buffer_survives)
{
	start_daemon("");
	shell_ok("tracectl start && puppet 'spans 5'");
	assert_fails("tracectl stop -o /dev/full", 1, "No space left");
	assert_fails("tracectl start", 1, "dump");
	ck_assert_uint_eq(summary_count(shell_ok("tracectl dump -o out").err, "events"), 10);
}

TEST(unknown_session_is_named)
{
	static const char *const asking[] = { "stop", "dump", "clear", "set -c a", "status" };

	start_daemon("");
	for (size_t i = 0; i < G_N_ELEMENTS(asking); i++)
		assert_fails(formatted("tracectl %s -s nobody", asking[i]), 1, "nobody");
}

TEST(unknown_process_is_named)
{
	start_daemon("");
	assert_fails("tracectl start -p 2147483647", 1, "no process 2147483647");
	assert_fails("tracectl record -p 2147483647", 1, "no process 2147483647");
}

TEST(recording_says_when_the_daemon_ended_it)
{
	struct child *daemon = start_daemon(""), *record = start_child("tracectl record");

	wait_until(strstr(errors_of(record), "Ctrl-C"));
	stop_daemon(daemon);
	assert_contains(finish(record).err, "the daemon's shutdown");
}

TEST(each_step_of_a_session_says_what_happened)
{
	struct child *puppet;

	start_daemon("");
	puppet = start_child("puppet");
	ask(puppet, "enabled bulk");
	assert_contains(shell_ok("tracectl start -s mine -b 1M").err,
			"(ring, 1 MiB); it sees 1 process");
	ask(puppet, "spans 3");
	assert_contains(shell_ok("tracectl dump -s mine -o out").err,
			"6 events from 1 process, 0 lost");
	assert_contains(shell_ok("tracectl clear -s mine").err, "goes on recording");
	assert_contains(shell_ok("tracectl set -s mine -c a -c b").err, "'a,b'");
	assert_contains(shell_ok("tracectl stop -s mine").err, "tracectl dump -s mine -o FILE");
	assert_contains(shell_ok("tracectl clear -s mine").err, "is gone");
	ck_assert_str_eq(shell_ok("ls -A").out, "out\n");
}

static const struct {
	const char *script, *reason;
} empty_traces[] = {
	{ "tracectl record true", "must be linked with libtracedd" },
	{ "tracectl record -c net puppet 'instant db a'", "that were reached (db)" },
	{ "tracectl record --process other puppet 'spans 1'", "matched --process" },
	{ "tracectl record --min-duration 1h puppet 'spans 1'", "lower --min-duration" },
	{ "tracectl start && tracectl stop", "no traced process was seen" },
	{ "tracectl start && puppet 'spans 1' && tracectl dump -c net", "passed the filters" },
};

TEST_EACH(empty_trace_says_why, empty_traces)
{
	const char *said;

	start_daemon("");
	said = shell_ok("%s", empty_traces[_i].script).err;
	assert_contains(said, empty_traces[_i].reason);
	assert_contains(said, " 0 events");
}

TEST(session_that_stopped_by_itself_says_so)
{
	start_daemon("");
	assert_contains(shell_ok("tracectl record -t 10ms").err, "its time was up");
	shell_ok("tracectl start --mode startup -b 64K && puppet 'spans 50000'");
	assert_contains(shell_ok("tracectl dump").err, "its buffer was full");
	ck_assert_str_eq(ask_status(".sessions[].state"), "full");
}

TEST(status_shows_a_programs_text_as_text)
{
	const char *table;

	start_daemon("");
	shell_ok("tracectl start -c 'a*'");
	ask(start_child("puppet"), "name-process \033[2J\"\xff; instant a\033 x; instant b x");

	table = shell_ok("tracectl status").out;
	assert_contains(table, "\\x1b[2J\"");
	assert_lacks(table, "\033");
	ck_assert_str_eq(ask_status(".processes[].name"), "\033[2J\"\ufffd");
	ck_assert_str_eq(ask_status("[.categories[] | [.name, .on]] | sort"),
			 "[[\"a\\u001b\",true],[\"b\",false]]");
}

TEST(tail_ends_quietly_when_its_reader_leaves)
{
	struct child *pipeline;
	struct result result;

	start_daemon("");
	pipeline = start_child("bash -o pipefail -c 'tracectl tail | head -n 1'");
	wait_until(g_str_equal(ask_status(".sessions | length"), "1"));
	shell_ok("puppet 'instant app only'");

	result = finish(pipeline);
	ck_assert_int_eq(result.status, 0);
	ck_assert_str_eq(result.err, "");
	ck_assert_uint_eq(g_strv_length(lines_of(result.out)), 1);
	ck_assert_str_eq(ask_status(".sessions"), "[]");
}
