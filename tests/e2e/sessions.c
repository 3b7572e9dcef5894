/* Starting, stopping and changing sessions, and the options that say what they keep. */
#include <inttypes.h>
#include <signal.h>

#include "tests/support/puppet.h"

static struct child *start_daemon_and_puppet(void)
{
	start_daemon("");
	return start_puppet("");
}

static uint64_t dumped_events(const char *options)
{
	return summary_count(shell_ok("tracectl dump %s -o dump.pftrace", options).err, "events");
}

static void wait_until_it_stops_itself(void)
{
	wait_until(strcmp(ask_status(".sessions[0].state"), "running") != 0);
}

TEST(session_holds_what_happened_between_start_and_stop)
{
	struct child *puppet = start_daemon_and_puppet();

	ck_assert_str_eq(ask(puppet, "begin app before; enabled app"), "0");
	shell_ok("tracectl start");
	ck_assert_str_eq(ask(puppet, "begin app during; end app; end app; enabled app"), "1");
	ask(puppet, "begin app unfinished");
	shell_ok("tracectl stop");
	ck_assert_str_eq(ask(puppet, "end app; instant app after; enabled app"), "0");
	shell_ok("tracectl dump -o out.pftrace");
	assert_trace("out.pftrace",
		     "SELECT printf('%d %s %s', depth, name, state) FROM event ORDER BY ts",
		     "0 during whole\n0 unfinished open");
}

TEST(dump_changes_nothing_and_clear_empties)
{
	struct child *puppet = start_daemon_and_puppet();

	shell_ok("tracectl start");
	ask(puppet, "ticks 3");
	ck_assert_uint_eq(dumped_events(""), 3);
	ask(puppet, "ticks 2");
	ck_assert_uint_eq(dumped_events(""), 5);
	shell_ok("tracectl clear");
	ck_assert_uint_eq(dumped_events(""), 0);
	ask(puppet, "ticks 1");
	shell_ok("tracectl stop");
	ck_assert_uint_eq(dumped_events(""), 1);
	ck_assert_uint_eq(dumped_events(""), 1);
	assert_trace("dump.pftrace", "SELECT printf('%s %s %s', process, name, args) FROM event",
		     "puppet tick n=5");
	shell_ok("tracectl clear");
	ck_assert_str_eq(ask_status(".sessions"), "[]");
}

TEST(status_lists_sessions_processes_and_categories)
{
	struct child *puppet = start_daemon_and_puppet();
	struct child *other = start_puppet("");
	const char *text;

	shell_ok("tracectl start -s mine -c 'db*,-db.pool' -b 2M");
	ask(puppet,
	    "name-process shop; instant db a; instant db.pool b; thread 1; instant db.row c");
	ask(other, "instant net d; enabled db");
	ck_assert_str_eq(
		ask_status(".sessions[] | [.name, .state, .mode, .categories, .buffer_size,"
			   " .events, .overwritten, .lost]"),
		"[\"mine\",\"running\",\"ring\",\"db*,-db.pool\",2097152,2,0,0]");
	ck_assert_str_eq(ask_status(".processes[] | select(.name == \"shop\") | [.pid, .threads]"),
			 formatted("[%d,2]", puppet->pid));
	ck_assert_str_eq(
		ask_status("[.categories[] | \"\\(.name) \\(.on) \\(.processes)\"] | sort | .[]"),
		"bulk false 2\ndb true 2\ndb.pool false 1\ndb.row true 1\nnet false 1");
	text = shell_ok("tracectl status").out;
	assert_contains(text, "mine");
	assert_contains(text, "shop");
	assert_contains(text, "db.row");

	finish(other);
	wait_until(strcmp(ask_status(".processes | length"), "1") == 0);
}

static const struct {
	const char *patterns, *answers;
} selections[] = {
	{ "*", "1 1 1 1 0" },
	{ "db", "1 0 0 0 0" },
	{ "db*,net,-db.pool", "1 0 1 1 0" },
	{ "ui", "0 0 0 1 0" },
	{ "disabled-by-default-*", "0 0 0 0 1" },
	{ "*gc", "0 0 0 0 0" },
	{ "all", "1 1 1 1 1" },
};

TEST(patterns_choose_categories_of_old_and_new_programs)
{
	const char *question = "enabled db; enabled db.pool; enabled net; enabled ui,net;"
			       "enabled disabled-by-default-gc";
	struct child *puppet = start_daemon_and_puppet();

	shell_ok("tracectl start");
	for (size_t i = 0; i < G_N_ELEMENTS(selections); i++) {
		shell_ok("tracectl set -c '%s'", selections[i].patterns);
		ck_assert_str_eq(ask(puppet, "%s", question), selections[i].answers);
		ck_assert_str_eq(lines_of(shell_ok("puppet '%s'", question).out)[0],
				 selections[i].answers);
	}
}

TEST(switching_a_category_off_truncates_its_open_spans)
{
	struct child *puppet = start_daemon_and_puppet();
	uint64_t before, after;

	shell_ok("tracectl start -c a,b -o out.pftrace");
	before = ask_number(puppet, "begin b stays; begin a switched-off; now");
	shell_ok("tracectl set -c b,c");
	after = ask_number(puppet, "now; begin a unseen; instant c switched-on");
	shell_ok("tracectl set -c a,b");
	ask(puppet, "end a; end a; instant a back; end b");
	shell_ok("tracectl stop");
	assert_trace("out.pftrace",
		     "SELECT printf('%d %s %s', depth, name, state) FROM event ORDER BY ts",
		     "0 stays whole\n1 switched-off truncated\n1 switched-on whole\n1 back whole",
		     formatted("SELECT ts + dur BETWEEN %" PRIu64 " AND %" PRIu64
			       " FROM event WHERE name = 'switched-off'",
			       before, after),
		     "1");
}

TEST(startup_mode_keeps_the_first_events_and_stops)
{
	struct child *puppet = start_daemon_and_puppet();
	uint64_t events;

	shell_ok("tracectl start --mode startup -b 256K");
	ask(puppet, "ticks 100000");
	wait_until_it_stops_itself();
	assert_contains(shell_ok("tracectl status").out, "full");
	ck_assert_str_eq(ask(puppet, "enabled bulk"), "0");
	events = dumped_events("");
	ck_assert_uint_lt(events, 100000);
	assert_trace("dump.pftrace", "SELECT printf('%d to %d', min(n), max(n)) FROM " TICKS,
		     formatted("0 to %" PRIu64, events - 1));
}

TEST(endless_mode_keeps_more_than_a_ring_would)
{
	struct child *puppet = start_daemon_and_puppet();

	shell_ok("tracectl start --mode endless");
	for (int round = 0; round < 3; round++) {
		ask(puppet, "spans 1500000");
		settle();
	}
	ck_assert_str_eq(ask_status(".sessions[] | [.state, .events, .overwritten, .lost,"
				    " .bytes > 64 * 1024 * 1024]"),
			 "[\"running\",9000000,0,0,true]");
}

TEST(timed_session_stops_itself_and_completes_its_file)
{
	struct child *puppet = start_daemon_and_puppet();

	shell_ok("tracectl start -t 100ms -o out.json");
	wait_until(ask_number(puppet, "enabled app") == 0);
	require_tool("jq");
	wait_until(shell("test -s out.json && jq . out.json").status == 0);
}

TEST(session_for_a_pid_sees_it_and_its_descendants_only)
{
	struct child *outsider = start_daemon_and_puppet();
	struct child *parent =
		start_child("sh -c 'puppet \"enabled app\"; read go;"
			    " sh -c \"puppet \\\"instant app grandchild\\\"; :\"; exec puppet'");

	hear(parent);
	shell_ok("tracectl start -p %d", parent->pid);
	ask(parent, "go");
	ask(parent, "instant app itself");
	ck_assert_str_eq(ask(outsider, "instant app outsider; enabled app"), "0");
	shell_ok("tracectl stop -o out.pftrace");
	assert_trace("out.pftrace", ALL_NAMES, "grandchild,itself");
}

TEST(session_for_a_name_sees_matching_processes_only)
{
	struct child *outsider = start_daemon_and_puppet();
	struct child *early;

	shell_ok("ln -s \"$(command -v puppet)\" web-1 && ln -s web-1 web-2");
	early = start_child("./web-1");
	ask(early, "enabled app");
	shell_ok("tracectl start --process 'web-*'");
	ask(early, "instant app early");
	ask(outsider, "instant app outsider");
	shell_ok("./web-2 'instant app late' && tracectl stop -o out.pftrace");
	assert_trace("out.pftrace", "SELECT process || ' ' || name FROM event ORDER BY ts",
		     "web-1 early\nweb-2 late");
}

/* The machine may stall in any span, so the clock says which of them were short. */
TEST(min_duration_leaves_out_shorter_spans)
{
	struct child *record =
		start_child("tracectl record --min-duration 100ms -o out.pftrace puppet");
	uint64_t start = ask_number(record, "begin app long; now");
	uint64_t end = ask_number(record, "begin app short; instant app moment; end app; now");

	ask(record, "sleep 110; end app");
	ck_assert_int_eq(finish(record).status, 0);
	if (end - start >= 100000000)
		skip_test("the machine stalled in the short span");
	assert_trace("out.pftrace", "SELECT depth || ' ' || name FROM event ORDER BY ts",
		     "0 long\n1 moment");
}

static const char *const formats[] = { "out.pftrace", "out.json" };

TEST_EACH(cpu_time_tells_working_from_sleeping, formats)
{
	shell_ok("tracectl record --cpu-time -o %s puppet"
		 " 'begin app works; spin 30; end app; begin app sleeps; sleep 30; end app'",
		 formats[_i]);
	assert_trace(formats[_i],
		     "SELECT name || ' ' || (thread_dur >= 29e6) FROM slice ORDER BY ts",
		     "works 1\nsleeps 0");
}

TEST(record_without_a_command_uses_the_running_daemon_until_interrupted)
{
	struct child *puppet = start_daemon_and_puppet();
	struct child *record = start_child("tracectl record -c app -o out.pftrace");
	struct result result;

	wait_until(ask_number(puppet, "enabled app"));
	ask(puppet, "instant app seen; instant db unseen");
	result = finish_with(record, SIGINT);
	ck_assert_int_eq(result.status, 0);
	ck_assert_uint_eq(summary_count(result.err, "events"), 1);
	ck_assert_str_eq(ask_status(".sessions"), "[]");
	assert_trace("out.pftrace", ALL_NAMES, "seen");
}

TEST(eight_sessions_keep_their_own_events_beside_a_stalled_reader)
{
	struct child *puppet = start_daemon_and_puppet();
	struct child *stalled = start_child("tracectl record -s stalled -c bulk -b 1M -o -");

	wait_until(ask_number(puppet, "enabled bulk"));
	for (int i = 0; i < 8; i++)
		shell_ok("tracectl start -s s%d -c c%d,shared -b 256K %s", i, i,
			 i % 2 ? formatted("-o %d.json", i) : "");
	for (int i = 0; i < 8; i++) {
		ask(puppet, "begin c%d only-%d; spans 50000; end c%d", i, i, i);
		settle();
	}
	ask(puppet, "instant shared common");

	require_tool("jq");
	for (int i = 0; i < 8; i++) {
		const char *summary = shell_ok("tracectl stop -s s%d %s", i,
					       i % 2 ? "" : formatted("-o %d.json", i))
					      .err;

		ck_assert_uint_eq(summary_count(summary, "events"), 3);
		assert_contains(summary, " 0 lost");
		ck_assert_str_eq(
			shell_ok("jq -j '.. | objects | select(.cat and .name).name' %d.json", i)
				.out,
			formatted("only-%dcommon", i));
	}

	/* What the reader missed is counted against its own session. */
	const char *summary = finish_with(stalled, SIGINT).err;

	ck_assert_uint_eq(summary_count(summary, "events") + summary_count(summary, "lost"),
			  800000);
}
