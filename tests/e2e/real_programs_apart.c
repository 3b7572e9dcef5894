/* Programs that are apart from the daemon: in containers, on another clock, or there before it. */
#include <inttypes.h>
#include <signal.h>

#include "shm/clock.h"
#include "tests/support/isolation.h"
#include "tests/support/puppet.h"

#define CLOCKSOURCE "/sys/devices/system/clocksource/clocksource0/current_clocksource"
#define COUNTS "[.sessions[] | .events, .lost]"

/* It has the folder `clients` alone, and under another name. */
static struct child *start_container(const char *name)
{
	struct child *puppet =
		start_child(IN_CONTAINER "sh -c 'mkdir -p inside/clients &&"
					 " mount --bind \"$TRACEDD_DIR/clients\" inside/clients &&"
					 " TRACEDD_DIR=$PWD/inside exec puppet'");

	ck_assert_uint_eq(ask_number(puppet, "name-process %s; tid", name), 1);
	return puppet;
}

TEST(two_containers_first_processes_stay_two)
{
	struct child *one, *two;

	require_containers();
	start_daemon("");
	shell_ok("tracectl start");
	one = start_container("one");
	two = start_container("two");
	ck_assert_uint_eq(ask_number(one, "begin a main; thread 1; begin a worker; tid"),
			  ask_number(two, "begin a main; thread 1; begin a worker; tid"));
	ask(one, "ticks 2; end a; thread 0; end a");
	ask(two, "ticks 3; end a; thread 0; end a");
	shell_ok("tracectl stop -o out");

	assert_trace("out",
		     "SELECT printf('%s %s %d %s %d', process, name, depth, state, count(*))"
		     " FROM event GROUP BY process, name, depth, state",
		     "one main 0 whole 1\none tick 1 whole 2\none worker 0 whole 1\n"
		     "two main 0 whole 1\ntwo tick 1 whole 3\ntwo worker 0 whole 1",
		     "SELECT count(DISTINCT pid) || ' ' || count(DISTINCT track_id) FROM event"
		     " WHERE pid > 1",
		     "2 4");
}

/* The kernel gives such a daemon no pid for them. */
TEST(programs_outside_the_daemons_pid_namespace_are_traced)
{
	struct child *daemon;

	require_containers();
	daemon = start_child(IN_CONTAINER "tracedd --ready-fd 3 3>&1 >&2");
	hear(daemon);
	shell_ok("tracectl start && puppet 'ticks 2' && puppet 'ticks 3'");
	if (strstr(errors_of(daemon), "watch for its exit"))
		skip_test("this kernel has no pidfd for a peer in another namespace");
	shell_ok("tracectl stop -o out");
	assert_trace("out", "SELECT count(*) FROM event GROUP BY pid ORDER BY 1", "2\n3");
}

static const struct {
	const char *clock;
	int seconds;
} shifts[] = { { "counter", -10 }, { "boottime", -10 }, { "boottime", 100000 } };

TEST_EACH(program_in_a_time_namespace_keeps_its_events, shifts)
{
	const char *shifted = formatted("unshare -UrTf --boottime %d", shifts[_i].seconds);
	uint64_t before;

	if (shell("%s true", shifted).status != 0)
		skip_test("time namespaces are not allowed here");
	start_daemon(formatted("--clock %s", shifts[_i].clock));
	shell_ok("tracectl start");
	before = clock_now();
	shell_ok("%s everything && tracectl stop -o out", shifted);
	assert_trace("out",
		     formatted("SELECT min(ts) > %" PRIu64 " AND max(ts) < %" PRIu64 " FROM slice",
			       before, clock_now()),
		     "1", "SELECT dur FROM slice WHERE name = 'overlapping'", "6000");
}

static void assert_tick_between_its_readings(const char *times)
{
	char *end;
	uint64_t before = g_ascii_strtoull(times, &end, 10), after = number_in(end + 1);
	uint64_t time =
		number_in(lines_of(shell_ok("tracectl dump --format json -o - | jq '.[] |"
					    " select(.name == \"exact\") | .ts * 1000 | round'")
					   .out)[0]);

	/* Only with clock_gettime() is this certain. jq's doubles cost a nanosecond. */
	ck_assert_uint_ge(time + 1, before);
	ck_assert_uint_le(time - 1, after);
}

TEST(counter_that_the_kernel_stops_trusting_is_given_up_without_loss)
{
	struct child *daemon, *puppet;
	const char *source = shell("cat " CLOCKSOURCE).out;

	if (!g_str_equal(source, "tsc\n") && !g_str_equal(source, "arch_sys_counter\n"))
		skip_test("the kernel does not use the cycle counter here");
	enter_private_mounts();
	write_file("clocksource", source);
	shell_ok("mount --bind clocksource " CLOCKSOURCE);

	daemon = start_daemon("");
	puppet = start_puppet("");
	shell_ok("tracectl start");
	ask(puppet, "begin app across; ticks 100");
	shell_ok("echo hpet >clocksource");
	wait_until(strstr(errors_of(daemon), "no longer trusts the cycle counter"));
	settle();
	assert_tick_between_its_readings(ask(puppet, "ticks 100; now; instant app exact; now"));
	ask(puppet, "end app");
	shell_ok("tracectl stop -o out");
	assert_trace("out", "SELECT count(*) FROM event WHERE parent = 'across'", "201",
		     "SELECT state FROM event WHERE name = 'across'", "whole");

	stop_daemon(daemon);
	start_daemon("");
	shell_ok("tracectl start");
	assert_tick_between_its_readings(ask(puppet, "now; instant app exact; now"));
}

TEST(program_that_started_before_any_daemon_is_found)
{
	struct child *puppet = start_puppet("");
	struct child *elsewhere = start_puppet("TRACEDD_DIR=\"$TEST_SCRATCH/other\"");

	ask(puppet, "thread 1; name-thread early; ticks 5");
	start_daemon("");
	shell_ok("tracectl start");
	ask(puppet, "ticks 2; thread 0; begin new site; end new");
	ck_assert_uint_eq(ask_number(elsewhere, "enabled bulk"), 0);
	shell_ok("tracectl stop -o out");
	assert_trace("out",
		     "SELECT printf('%s %s %s', thread, name, args) FROM event ORDER BY ts, id",
		     "early tick n=5\nearly tick n=6\npuppet site ",
		     "SELECT DISTINCT pid FROM event", formatted("%d", puppet->pid));
}

TEST(container_that_started_before_the_daemon_is_found)
{
	struct child *puppet;

	require_containers();
	stop_daemon(start_daemon(""));
	puppet = start_container("inside");
	start_daemon("");
	shell_ok("tracectl start");
	ask(puppet, "spans 3");
	ck_assert_str_eq(ask_status("[.processes[].name, .sessions[].events]"), "[\"inside\",6]");
}

static const int endings[] = { SIGKILL, SIGTERM };

TEST_EACH(program_is_traced_again_by_the_next_daemon, endings)
{
	struct child *daemon = start_daemon("");
	struct child *puppet = start_puppet("TRACEDD_BUFFER=64K");

	/* Enough to fill its region, if nobody has told it to stop. */
	for (int round = 0; round < 3; round++) {
		shell_ok("tracectl start");
		ask(puppet, "thread 0; spans 10; thread %d; ticks 7", round + 1);
		ck_assert_str_eq(ask_status(COUNTS), "[27,0]");
		finish_with(daemon, endings[_i]);
		ask(puppet, "spans 20000");
		daemon = start_daemon("");
	}
	ck_assert_int_eq(finish(puppet).status, 0);
}

TEST(hundred_programs_that_come_and_go_while_the_daemon_is_frozen_are_kept)
{
	struct child *daemon = start_daemon("");

	shell_ok("tracectl start");
	freeze(daemon);
	shell_ok("TRACEDD_WAIT_MS=1 habits processes 100");
	ck_assert_int_eq(shell("TRACEDD_WAIT_MS=1 puppet 'ticks 3; die'").status, 128 + SIGKILL);
	thaw(daemon);
	ck_assert_str_eq(ask_status(COUNTS), "[203,0]");
	ck_assert_str_eq(ask_status(".processes"), "[]");
}
