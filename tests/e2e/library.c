/* libtracedd inside programs: what arrives, and that the program is never harmed. */
#include <inttypes.h>
#include <signal.h>

#include "tests/support/puppet.h"

#define UNTRACED "app=0 hidden=0 evaluated=0\n"

static void assert_runs_untraced(void)
{
	struct result result = shell_ok("basics");

	ck_assert_str_eq(result.out, UNTRACED);
	ck_assert_str_eq(result.err, "");
}

TEST(spans_and_instants_arrive_nested_and_named)
{
	struct result result = shell_ok("tracectl record -c '*,-hidden' -o out.pftrace basics");

	ck_assert_str_eq(result.out, "app=1 hidden=0 evaluated=1\n");
	ck_assert_uint_eq(summary_count(result.err, "events"), 14);
	assert_contains(result.err, " 0 lost");
	assert_trace("out.pftrace",
		     "SELECT printf('%s: %s %s < %s', thread, category, name, ifnull(parent, '-'))"
		     " FROM event ORDER BY ts, id",
		     "first: app main < -\n"
		     "first: app outer < main\n"
		     "first: db inner < outer\n"
		     "first: db moment < inner\n"
		     "first: app leave_early < main\n"
		     "first: app leave_early < main\n"
		     "first: app stayed < leave_early\n"
		     "a worker with a long name: app work < -\n"
		     "from-kernel: app work < -",
		     "SELECT DISTINCT process || ' ' || state FROM event", "basics whole",
		     "SELECT DISTINCT thread FROM event WHERE tid = pid", "first");
}

TEST(names_can_change_and_go_back_to_the_kernels)
{
	shell_ok("tracectl record -o out.pftrace puppet 'instant app early; name-process renamed'"
		 " 'name-thread passing; name-thread; thread 1; instant app late; name-thread "
		 "last'");
	assert_trace("out.pftrace",
		     "SELECT printf('%s %s %s', name, process, thread) FROM event ORDER BY ts",
		     "early renamed puppet\nlate renamed last");
}

TEST(program_runs_untraced_without_a_daemon)
{
	assert_runs_untraced();
}

TEST(program_runs_untraced_while_there_is_no_session)
{
	start_daemon("");
	assert_runs_untraced();
}

TEST(program_runs_untraced_beside_a_dead_daemons_socket)
{
	finish_with(start_daemon(""), SIGKILL);
	assert_runs_untraced();
}

TEST(program_that_comes_and_goes_while_the_daemon_is_frozen_is_kept)
{
	struct child *daemon = start_daemon("");

	shell_ok("tracectl start -c app");
	freeze(daemon);
	ck_assert_str_eq(shell_ok("env -u TRACEDD_WAIT_MS basics").err, "");
	thaw(daemon);
	shell_ok("tracectl stop -o out.pftrace");
	assert_trace("out.pftrace", ALL_NAMES,
		     "main,outer,leave_early,leave_early,stayed,work,work");
}

TEST(program_outlives_its_daemon)
{
	struct child *daemon = start_daemon("");
	struct child *puppet = start_puppet("TRACEDD_BUFFER=32K");
	struct result result;

	shell_ok("tracectl start");
	ask(puppet, "spans 10");
	finish_with(daemon, SIGKILL);
	ask(puppet, "spans 100000; thread 1; instant new site");
	result = finish(puppet);
	ck_assert_int_eq(result.status, 0);
	ck_assert_str_eq(result.err, "");
}

static const char *const ways_to_fork[] = { "fork", "_Fork" };

TEST_EACH(forked_child_has_its_own_timeline, ways_to_fork)
{
	struct result result =
		shell_ok("tracectl record -c app -o out.pftrace lifecycle %s", ways_to_fork[_i]);

	assert_trace("out.pftrace",
		     "SELECT printf('%d %s %s', depth, name, args) FROM event"
		     " WHERE pid = (SELECT pid FROM event WHERE name = 'across') ORDER BY ts, id",
		     "0 step n=1\n0 across \n1 step n=2\n0 step n=4",
		     "SELECT printf('%d %s %s', depth, name, args) FROM event"
		     " WHERE pid = (SELECT pid FROM event WHERE name = 'child') ORDER BY ts, id",
		     "0 step n=3\n0 child ",
		     "SELECT group_concat(pid, ' ') || char(10) FROM"
		     " (SELECT pid FROM event WHERE tid = pid GROUP BY pid ORDER BY min(ts))",
		     result.out, "SELECT DISTINCT state FROM event", "whole");
}

TEST(events_before_and_after_exec_are_kept_apart)
{
	struct result result = shell_ok("tracectl record -c app -o out.pftrace lifecycle exec");

	assert_trace("out.pftrace", "SELECT depth || ' ' || name FROM event ORDER BY ts, id",
		     "0 before\n0 replaced\n0 after",
		     "SELECT name FROM event WHERE state != 'whole'", "replaced",
		     "SELECT DISTINCT pid || char(10) FROM event", result.out);
}

TEST(events_in_constructors_and_destructors_are_kept)
{
	shell_ok("tracectl record -o out.pftrace lifecycle edges");
	assert_trace("out.pftrace", ALL_NAMES,
		     "constructor,thread,thread destructor,atexit,destructor",
		     "SELECT count(DISTINCT tid) FROM event WHERE name GLOB 'thread*'", "1");
}

TEST(events_in_signal_handlers_are_kept_or_counted)
{
	struct result result = shell_ok("tracectl record -c app -o out.pftrace lifecycle signals");

	assert_trace("out.pftrace", "SELECT (" EVENTS_KEPT " + sum(lost)) || char(10) FROM event",
		     result.out, "SELECT name FROM event ORDER BY ts, id LIMIT 1", "handler",
		     "SELECT count(*) FROM event WHERE name = 'loop' AND (depth > 0 OR state != "
		     "'whole')",
		     "0");
}

TEST(thread_goes_on_after_a_signal_handler_jumps_out_of_an_event)
{
	assert_contains(shell_ok("tracectl record -o out.pftrace jumps faults").err, " 0 lost");
	assert_trace("out.pftrace",
		     "SELECT printf('%d %s %s %s', count(*), name, args, state) FROM event"
		     " WHERE NOT own GROUP BY name, args, state",
		     "10 copy text=read whole\n10 format text=<read> whole\n"
		     "1 open truncated=true truncated",
		     "SELECT count(DISTINCT tid) FROM event", "1");
}

static void require_stepping(void)
{
#ifndef __x86_64__
	skip_test("only on x86-64 can a program step through itself");
#endif
	if (strstr(TEST_CFLAGS, "-fsanitize"))
		skip_test("a sanitizer's events have too many instructions");
}

/* The second time the region is full, so that the event is left while it is being counted. */
TEST_REPEAT(signal_handler_may_jump_out_at_any_instruction_of_an_event, 2)
{
	const char *variables = _i ? "TRACEDD_WAIT_MS=1 TRACEDD_BUFFER=32K" : "", *summary;
	struct child *daemon;
	uint64_t rounds, seen;

	require_stepping();
	daemon = start_daemon("");
	shell_ok("tracectl start");
	if (_i)
		freeze(daemon);
	/* Every third, as the time grows with the square. */
	rounds = number_in(lines_of(shell_ok("%s jumps steps 3 0", variables).out)[0]);
	thaw(daemon);
	summary = shell_ok("tracectl stop -o out.pftrace").err;

	/* An event that was left may count or not. */
	seen = summary_count(summary, "events") + summary_count(summary, "lost");
	ck_assert_uint_gt(rounds, 50);
	ck_assert_uint_ge(seen, rounds + 2);
	ck_assert_uint_le(seen, 2 * rounds + 1);
	assert_trace("out.pftrace", "SELECT DISTINCT length(args) FROM event WHERE name = 'copy'",
		     "254");
	if (_i)
		return;
	assert_contains(summary, " 0 lost");
	assert_trace("out.pftrace", "SELECT count(*) FROM event WHERE name = 'filler'",
		     formatted("%" PRIu64, rounds));
}

/* With the table of sites full, each filler is lost, and the next event has its gap to report. */
TEST(jump_out_of_an_event_keeps_the_count_of_those_lost_before)
{
	const char *command = "TRACEDD_WAIT_MS=1 TRACEDD_SITE_BUFFER=16K jumps steps 3 20";
	struct child *daemon;
	uint64_t rounds;

	require_stepping();
	daemon = start_daemon("");
	shell_ok("tracectl start");
	freeze(daemon);
	rounds = number_in(lines_of(shell_ok("%s", command).out)[0]);
	thaw(daemon);
	shell_ok("tracectl stop -o out.pftrace");
	assert_trace("out.pftrace", "SELECT count(*) FROM event WHERE name = 'filler'", "0",
		     "SELECT sum(lost) + sum(name LIKE 'nnn%') - 20 FROM event",
		     formatted("%" PRIu64, rounds));
}

static const struct {
	const char *name;
	unsigned slack_ns; /* converting the cycle counter is not exact */
} clocks[] = { { "boottime", 0 }, { "counter", 50000 } };

TEST_EACH(timestamps_agree_with_clock_boottime, clocks)
{
	GString *bounds = g_string_new("VALUES ");
	struct child *puppet;

	start_daemon(formatted("--clock %s", clocks[_i].name));
	puppet = start_puppet("");
	shell_ok("tracectl start -o out.pftrace");
	for (int n = 0; n < 10; n++) {
		const char *times =
			ask(puppet, "sleep %d; now; instant app tick n=%d; now", n * n, n);

		g_string_append_printf(bounds, "%s(%d, %s)", n ? ", " : "", n,
				       g_strdelimit(formatted("%s", times), " ", ','));
	}
	shell_ok("tracectl stop");
	assert_trace("out.pftrace", "SELECT count(*) FROM slice", "10",
		     formatted("WITH bounds(n, low, high) AS (%s)"
			       " SELECT printf('%%d: %%d not in %%d..%%d', n, ts, low, high)"
			       " FROM event JOIN bounds ON args = 'n=' || n"
			       " WHERE ts < low - %u OR ts > high + %u",
			       (char *)kept(g_string_free(bounds, false)), clocks[_i].slack_ns,
			       clocks[_i].slack_ns),
		     "");
}

TEST(child_that_leaves_its_parents_scope_keeps_its_own_spans)
{
	shell_ok("tracectl record -o out.pftrace forks scope");
	assert_trace("out.pftrace",
		     "SELECT count(*) || ' ' || state || ' ' || args FROM event GROUP BY pid ORDER "
		     "BY min(ts)",
		     "1 whole splits=true\n100 whole splits=false");
}

TEST(child_forked_by_a_signal_handler_finishes_the_interrupted_event)
{
	const char *forks;

	start_daemon("");
	shell_ok("tracectl start -s noise -b 1M; tracectl start -c app");
	forks = lines_of(shell_ok("forks handler").out)[0];
	shell_ok("tracectl stop -o out.pftrace");
	assert_trace("out.pftrace", "SELECT count(DISTINCT pid) FROM event WHERE name = 'child'",
		     forks);
}

TEST(child_forked_while_a_site_registers_keeps_that_site)
{
	require_stepping();
	ck_assert_str_eq(shell_ok("tracectl record -o out.pftrace forks steps").out, "0\n");
}
