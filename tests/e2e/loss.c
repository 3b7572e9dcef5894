/* Emitted = kept + lost, per thread, exactly; and what was written is kept. */
#include <inttypes.h>
#include <signal.h>

#include "tests/support/puppet.h"

#define TINY "TRACEDD_BUFFER=32K"
#define EMITTED_BY_THREAD                                                  \
	"SELECT thread || ' ' || (" EVENTS_KEPT " + sum(lost)) FROM event" \
	" GROUP BY tid ORDER BY thread"

static const struct {
	const char *start, *stop;
} recorders[] = {
	{ "tracectl start -o out.pftrace", "tracectl stop" },
	{ "tracectl start", "tracectl stop -o out.pftrace" },
};

TEST_EACH(file_status_and_summary_count_every_lost_event, recorders)
{
	struct child *daemon = start_daemon("");
	struct child *puppet = start_puppet(TINY);
	const char *status, *summary, *counts;

	shell_ok("%s", recorders[_i].start);
	freeze(daemon);
	ask(puppet, "thread 1; name-thread resumes; ticks 10");
	ask(puppet, "thread 2; name-thread idles; spans 20000");
	ask(puppet, "thread 3; name-thread exits; ticks 300; leave");
	ask(puppet, "thread 4; name-thread never-had-room; spans 7; thread 1; ticks 5000");
	thaw(daemon);
	settle();
	ask(puppet, "ticks 10");
	status = ask_status(".sessions[0] | \"\\(.events) \\(.lost)\"");
	summary = shell_ok("%s", recorders[_i].stop).err;

	counts = formatted("%" PRIu64 " %" PRIu64, summary_count(summary, "events"),
			   summary_count(summary, "lost"));
	ck_assert_str_eq(status, counts);
	assert_trace("out.pftrace", EMITTED_BY_THREAD,
		     "exits 300\nidles 40000\nnever-had-room 14\nresumes 5020",
		     "SELECT " EVENTS_KEPT " || ' ' || sum(lost) FROM event", counts,
		     "SELECT count(DISTINCT tid) FROM event WHERE lost > 0", "4",
		     "SELECT sum(value) > 0 FROM stats WHERE severity = 'data_loss'", "1",
		     /* Each tick's number is the count of what came before it, kept or lost. */
		     "SELECT count(*) FROM (SELECT name, args,"
		     " sum(max(lost, 1)) OVER (ORDER BY ts, id) - 1 AS n FROM event"
		     " WHERE thread = 'resumes') WHERE name = 'tick' AND args != 'n=' || n",
		     "0", "SELECT args FROM event ORDER BY ts DESC, id DESC LIMIT 1", "n=5019");
}

TEST(process_killed_inside_a_gap_has_its_loss_counted)
{
	struct child *daemon = start_daemon("");
	struct child *puppet = start_puppet(TINY);

	shell_ok("tracectl start -o out.pftrace");
	freeze(daemon);
	ask(puppet, "ticks 30000");
	finish_with(puppet, SIGKILL);
	thaw(daemon);
	ck_assert_uint_gt(summary_count(shell_ok("tracectl stop").err, "lost"), 0);
	assert_trace("out.pftrace", EMITTED_BY_THREAD, "puppet 30000");
}

TEST(gap_truncates_only_the_spans_whose_ends_it_swallowed)
{
	struct child *daemon = start_daemon("");
	struct child *puppet = start_puppet(TINY);

	shell_ok("tracectl start -o out.pftrace");
	ask(puppet, "begin app around; begin app ends-inside");
	freeze(daemon);
	ask(puppet, "ticks 30000; end app; begin app begins-inside");
	thaw(daemon);
	settle();
	ask(puppet, "begin app after; end app; end app; begin app last; end app; end app");
	shell_ok("tracectl stop");
	assert_trace("out.pftrace",
		     "SELECT printf('%s %s < %s', name, state, ifnull(parent, '-')) FROM event"
		     " WHERE category = 'app' ORDER BY ts, id",
		     "around whole < -\n"
		     "ends-inside truncated < around\n"
		     "after whole < around\n"
		     "last whole < around",
		     "SELECT ts + dur = (SELECT min(ts) FROM event WHERE lost > 0) FROM event"
		     " WHERE name = 'ends-inside'",
		     "1", EMITTED_BY_THREAD, "puppet 30010");
}

static const struct {
	const char *outer, *inner, *lose_end, *keep_end, *outer_state;
} shared_tracks[] = {
	/* A fiber's ends have no names, so the one that was kept could be either span's. */
	{ "fiber 1; begin app outer", "begin app inner", "fiber 1; end app; fiber 0", "end app",
	  "truncated" },
	{ "async-begin app outer 1", "async-begin app inner 1", "async-end app inner 1",
	  "async-end app outer 1", "whole" },
};

TEST_EACH(end_lost_on_one_thread_is_not_replaced_by_another_threads, shared_tracks)
{
	struct child *daemon = start_daemon("");
	struct child *puppet = start_puppet(TINY);

	shell_ok("tracectl start -o out.pftrace");
	ask(puppet, "%s; %s", shared_tracks[_i].outer, shared_tracks[_i].inner);
	freeze(daemon);
	ask(puppet, "thread 1; ticks 30000; %s", shared_tracks[_i].lose_end);
	/* This thread still has room in its block. */
	ask(puppet, "thread 0; %s; thread 1; ticks 1", shared_tracks[_i].keep_end);
	thaw(daemon);
	shell_ok("tracectl stop");
	assert_trace("out.pftrace",
		     "SELECT name || ' ' || state FROM event WHERE category = 'app' ORDER BY ts",
		     formatted("outer %s\ninner truncated", shared_tracks[_i].outer_state));
}

TEST(later_session_is_not_charged_with_earlier_losses)
{
	struct child *daemon = start_daemon("");
	struct child *puppet = start_puppet(TINY);
	const char *summary;

	shell_ok("tracectl start -s earlier");
	freeze(daemon);
	ask(puppet, "ticks 30000");
	thaw(daemon);
	shell_ok("tracectl start -s later");
	ask(puppet, "ticks 5");
	summary = shell_ok("tracectl stop -s later -o out.pftrace").err;
	ck_assert_uint_eq(summary_count(summary, "events"), 5);
	assert_contains(summary, " 0 lost");
}

static pid_t child_named(pid_t parent, const char *name)
{
	return (pid_t)number_in(lines_of(shell_ok("pgrep -P %d -x %s", parent, name).out)[0]);
}

static bool is_in_state(pid_t pid, const char *state)
{
	return strstr(read_file(formatted("/proc/%d/stat", pid), nullptr),
		      formatted(") %s ", state));
}

/* Starts the puppet under `tracectl record`, and freezes the private daemon. */
static struct child *record_with_frozen_daemon(const char *options, pid_t *ret_daemon)
{
	struct child *record;

	require_tool("pgrep");
	record = start_child("env " TINY " tracectl record %s -o out.pftrace puppet", options);
	ask(record, "ticks 1");
	*ret_daemon = child_named(record->pid, "tracedd");
	kill(*ret_daemon, SIGSTOP);
	wait_until(is_in_state(*ret_daemon, "T"));
	return record;
}

/* After its answer to the first line, the puppet can only sleep for want of room. */
static void overfill(struct child *record)
{
	pid_t puppet = (pid_t)ask_number(record, "tid\nticks 9999");

	wait_until(is_in_state(puppet, "S"));
}

TEST(recorded_command_waits_visibly_instead_of_losing)
{
	pid_t daemon;
	struct child *record = record_with_frozen_daemon("", &daemon);
	struct result result;

	overfill(record);
	kill(daemon, SIGCONT);
	result = finish(record);
	ck_assert_int_eq(result.status, 0);
	ck_assert_uint_eq(summary_count(result.err, "events"), 10000);
	assert_contains(result.err, " 0 lost");
	assert_trace("out.pftrace",
		     "SELECT DISTINCT printf('%s %s %d', name, state, depth) FROM event ORDER BY 1",
		     "tick whole 0\ntracedd: waiting whole 0",
		     "SELECT count(DISTINCT args) FROM event WHERE name = 'tick'", "10000");
}

TEST(waiting_command_goes_on_when_the_daemon_dies)
{
	pid_t daemon;
	struct child *record = record_with_frozen_daemon("", &daemon);

	overfill(record);
	kill(daemon, SIGKILL);
	hear(record);
	ask(record, "ticks 100000");
	ck_assert_int_eq(finish(record).status, 1);
}

TEST(lossy_recording_drops_instead_of_waiting)
{
	pid_t daemon;
	struct child *record = record_with_frozen_daemon("--lossy", &daemon);
	const char *summary;

	ask(record, "ticks 9999");
	kill(daemon, SIGCONT);
	summary = finish(record).err;
	ck_assert_uint_gt(summary_count(summary, "lost"), 0);
	ck_assert_uint_eq(summary_count(summary, "events") + summary_count(summary, "lost"), 10000);
}

TEST_EACH(last_event_before_idling_exit_or_sigkill_is_kept, recorders)
{
	start_daemon("");
	shell_ok("%s", recorders[_i].start);
	ask(start_puppet(""), "instant app idles; thread 1; instant app thread-exits; leave");
	shell_ok("puppet 'instant app brief'");
	ck_assert_int_eq(shell("puppet 'begin app unfinished; instant app killed; die'").status,
			 128 + SIGKILL);
	shell_ok("%s", recorders[_i].stop);
	assert_trace("out.pftrace", ALL_NAMES, "idles,thread-exits,brief,unfinished,killed",
		     "SELECT name || ' ' || state FROM event WHERE state != 'whole'",
		     "unfinished open", "SELECT DISTINCT process FROM event", "puppet");
}

TEST(every_brief_descendant_of_a_recorded_command_is_kept)
{
	const char *summary = shell_ok("tracectl record -o out.pftrace sh -c"
				       " 'for i in $(seq 20); do puppet \"ticks 1\" & done; wait'")
				      .err;

	ck_assert_uint_eq(summary_count(summary, "events"), 20);
	assert_trace("out.pftrace", "SELECT count(DISTINCT pid) FROM event", "20");
}

TEST(recording_goes_on_after_a_process_has_left_a_backlog)
{
	const char *summary = shell_ok("TRACEDD_BUFFER=24M tracectl record -o - forks backlog | "
				       "(sleep 0.5; cat >/dev/null)")
				      .err;

	ck_assert_uint_eq(summary_count(summary, "events"), 8000000);
	assert_contains(summary, " 0 lost");
}

static const struct {
	bool dies;
	const char *wait;
} backlog_takers[] = {
	{ false, "until grep -q last out.json; do sleep 0.02; done" },
	{ true, "until grep -q last out.json; do sleep 0.02; done" },
	{ false, "true" }, /* the next command */
};

TEST_EACH(backlog_that_is_drained_in_slices_keeps_its_order, backlog_takers)
{
	enum {
		ROUNDS = 200,
		THREADS = 5,
		PADDINGS = 20, /* two to a block */
	};
	g_autoptr(GString) padding = g_string_new("");
	struct child *daemon = start_daemon("");
	struct child *puppet = start_puppet("");

	for (int i = 0; i < PADDINGS; i++)
		g_string_append(padding, "instant pad pad padding=4000; ");
	shell_ok("tracectl start -s pad -c pad && tracectl start -c app -o out.json");
	freeze(daemon);
	for (int i = 0; i < ROUNDS; i++)
		ask(puppet,
		    "thread %d; async-begin app job 1 n=%d; %s thread %d; %s async-end app job 1",
		    1 + i % THREADS, i, padding->str, 1 + i * i % THREADS, padding->str);
	ask(puppet, "instant app last; leave");
	if (backlog_takers[_i].dies)
		finish_with(puppet, SIGKILL);
	thaw(daemon);

	shell_ok("%s", backlog_takers[_i].wait);
	ck_assert_uint_eq(summary_count(shell_ok("tracectl stop -s pad").err, "events"),
			  2 * ROUNDS * PADDINGS);
	shell_ok("tracectl stop");
	assert_trace("out.json",
		     "SELECT count(*) FROM (SELECT *, row_number() OVER (ORDER BY ts) - 1 AS n"
		     " FROM event WHERE name = 'job') WHERE args = 'n=' || n AND depth = 0"
		     " AND state = 'whole'",
		     formatted("%d", ROUNDS));
}
