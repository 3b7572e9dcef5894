/* Getting bytes out: files and pipes, with and without io_uring, and a daemon that ends early. */
#include <signal.h>

#include "tests/support/puppet.h"

enum {
	SPANS = 20000
}; /* several times what a pipe holds */

#define COUNT_WHOLE "SELECT count(*) FROM slice WHERE dur >= 0 AND depth = 0"

static const char *const daemon_options[] = { "", "--no-io-uring" };

TEST_EACH(files_and_pipes_get_the_same_trace, daemon_options)
{
	struct child *puppet, *piped;

	start_daemon(daemon_options[_i]);
	puppet = start_puppet("");
	piped = start_child(
		"sh -c 'tracectl start -s piped -o - | (read go <&3; cat >piped)' 3<&0");
	wait_until(ask_number(puppet, "enabled bulk"));
	shell_ok("tracectl start -s streamed -o streamed && tracectl start");
	ask(puppet, "spans %d", SPANS);
	shell_ok("tracectl stop -s streamed && tracectl stop");
	tell(piped, "go");
	shell_ok("tracectl stop -s piped");
	ck_assert_int_eq(finish(piped).status, 0);
	shell_ok("tracectl dump -o - | cat >dumped");

	const char *times = query_trace("streamed", "SELECT ts || ' ' || dur FROM slice")[0];

	ck_assert_uint_eq(g_strv_length(lines_of(times)), SPANS);
	assert_trace("piped", "SELECT ts || ' ' || dur FROM slice", times);
	assert_trace("dumped", COUNT_WHOLE, formatted("%d", SPANS));
}

TEST(terminated_daemon_completes_its_streamed_files)
{
	struct child *daemon = start_daemon("");

	shell_ok("tracectl start -o out.pftrace.gz");
	ask(start_puppet(""), "spans %d", SPANS);
	stop_daemon(daemon);
	shell_ok("gzip -t out.pftrace.gz");
	assert_trace("out.pftrace.gz", COUNT_WHOLE, formatted("%d", SPANS));
}

static const char *const formats[] = { "out.json", "out.pftrace" };

/* The marker also shows that a stream does not wait for a thread that has gone idle. */
TEST_EACH(streamed_file_of_a_killed_daemon_still_loads, formats)
{
	struct child *daemon = start_daemon("");
	struct child *puppet = start_puppet("");

	shell_ok("tracectl start -o %s", formats[_i]);
	ask(puppet, "thread 1; begin app idle; thread 0; spans 1000; instant app marker");
	wait_until(shell("grep -q marker %s", formats[_i]).status == 0);
	ask(puppet, "ticks 5000");
	finish_with(daemon, SIGKILL);
	assert_trace(formats[_i],
		     "SELECT printf('%s %s %s %d', process, name, state, count(*)) FROM event"
		     " WHERE name != 'tick' GROUP BY name ORDER BY name",
		     "puppet idle open 1\npuppet marker whole 1\npuppet span whole 1000");
}

TEST(second_daemon_is_refused_and_a_dead_ones_socket_is_reused)
{
	struct child *first = start_daemon("");
	struct result second = shell("tracedd");

	ck_assert_int_eq(second.status, 1);
	assert_contains(second.err, g_getenv("TRACEDD_DIR"));
	shell_ok("tracectl start");
	finish_with(first, SIGKILL);

	start_daemon("");
	shell_ok("tracectl start && puppet 'ticks 2'");
	ck_assert_str_eq(ask_status(".sessions[].events"), "2");
}
