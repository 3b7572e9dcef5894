/* Thread states through rings, cuts, rotation, rules and `convert`, and in `report`. */
#include <inttypes.h>

#include "tests/support/states.h"

#define WORK "switcher sleep:2 threads:2 pingpong:3000 recurse:3 fork:2 crowd:5"

static void assert_covered(const char *arguments, const char *name)
{
	struct span_split split = report_split(arguments, name);

	ck_assert_msg(split.unknown == 0 && split.running > 0 && split.sleeping > 0 &&
			      split.running + split.preempted + split.sleeping == split.total,
		      "%s of %s: %" PRIu64 " of %" PRIu64 " ns unknown", name, arguments,
		      split.unknown, split.total);
}

/* A session with two parked threads, which never switch again. */
static struct child *start_parked(const char *options)
{
	struct child *switcher;

	require_switches();
	start_daemon("");
	switcher = start_switcher("");
	shell_ok("tracectl start --sched %s", options);
	ask(switcher, "park:2");
	return switcher;
}

/* Those threads sleep from the time that the query gives to the end. */
#define PARKED_SINCE(query)                                                                       \
	"SELECT count(*) FROM thread_state s JOIN thread t USING (utid) JOIN event e USING (tid)" \
	" WHERE e.name = 'parked' AND s.state = 'S' AND s.ts <= (" query ")"                      \
	" AND s.ts + s.dur >= (SELECT max(ts + dur) FROM slice)",                                 \
		"2"

TEST(wrapped_ring_keeps_the_states_that_began_before_its_history)
{
	struct child *switcher = start_parked("-b 64K");

	while (g_str_equal(ask_status(".sessions[0].overwritten"), "0"))
		ask(switcher, "pingpong:1000");
	ask(switcher, "pingpong:2000");
	ask(switcher, "recurse:3");
	shell_ok("tracectl dump -o out");

	assert_covered("out", "level");
	assert_trace("out", STATES_ARE_SOUND, SAME_SPLIT_AS_REPORT("out"),
		     PARKED_SINCE("SELECT ts + 10 FROM slice WHERE name GLOB '*history starts'"));
}

TEST(ring_that_its_threads_alone_fill_says_why_it_has_no_events)
{
	require_switches();
	assert_contains(
		shell_ok("tracectl record --sched --mode ring -b 64K -o out switcher linger:600")
			.err,
		"no events: all were overwritten");
}

TEST(cut_starts_with_the_state_that_each_thread_is_in)
{
	struct child *switcher = start_parked("");
	const char *since;

	ask(switcher, "pingpong:100");
	ask(switcher, "sleep:300");
	ask(switcher, "recurse:3");
	shell_ok("tracectl stop -o whole && tracectl dump --last 250ms -o last");
	assert_lacks(shell("tracectl report last").out, "pingpong");

	since = lines_of(
		shell_ok("tracectl report whole --csv | grep recurse | cut -d, -f9").out)[0];
	shell_ok("tracectl dump --since %s -o dumped && tracectl convert whole --since %s -o cut",
		 since, since);
	assert_covered("dumped", "level");
	assert_same_lines(split_table("cut"), split_table("dumped"));
	assert_trace("last", STATES_ARE_SOUND,
		     PARKED_SINCE("SELECT min(ts) + 10 FROM thread_state"),
		     "SELECT max(ts) - min(ts) <= 250000010 FROM thread_state", "1");

	/* The span that is open at the end has no total, so it is the earlier ones that remain. */
	shell_ok("tracectl dump --until %s -o head", since);
	assert_covered("head", "sleep");
}

TEST(full_startup_buffer_has_the_states_up_to_its_end)
{
	struct child *switcher = start_parked("--mode startup -b 64K");

	ask(switcher, "sleep:2");
	while (g_str_equal(ask_status(".sessions[0].state"), "running"))
		ask(switcher, "pingpong:1000");
	shell_ok("tracectl dump -o out");
	assert_covered("out", "sleep");
}

TEST(convert_keeps_the_states_or_says_that_it_cannot)
{
	require_switches();
	shell_ok("tracectl record --sched -z -o out " WORK);
	shell_ok("tracectl convert out -o copy.gz && tracectl convert out copy.gz -o both");
	assert_covered("out", "level");
	assert_same_lines(split_table("copy.gz"), split_table("out"));
	assert_trace("both", STATES_ARE_SOUND, SAME_SPLIT_AS_REPORT("out"));
	assert_contains(shell_ok("tracectl convert out -o out.json").err,
			"not carried over: thread states");
}

TEST(overlapping_dumps_merge_into_the_states_of_the_whole)
{
	struct child *switcher = start_parked("");

	ask(switcher, "recurse:3");
	shell_ok("tracectl dump -o early");
	ask(switcher, "threads:2");
	shell_ok("tracectl stop -o whole");
	assert_same_lines(split_table("early whole"), split_table("whole"));
	assert_contains(shell_ok("tracectl dump -o out.json").err, "thread states, which only");
}

TEST(each_rotated_file_stands_alone_and_the_series_has_every_state)
{
	char **files;

	require_switches();
	shell_ok("tracectl record --sched --rotate 64K -o series switcher park:2 pingpong:3000"
		 " recurse:3");
	files = lines_of(shell_ok("ls series/*").out);
	ck_assert_uint_gt(g_strv_length(files), 3);
	assert_trace(files[2], STATES_ARE_SOUND,
		     PARKED_SINCE("SELECT min(ts) + 10 FROM thread_state"));
	assert_covered("series/*", "pingpong");
	assert_covered("series/*", "level");
}

static const char *const stages[] = {
	"--save-on 'sleep>1ms' -o out", "--save-on 'sleep>1ms' --fold none -o out",
	"--mode ring -o out/file",      "--mode ring --fold none -o out/file",
	"--fold none -o out/file",      "--min-duration 500us --cpu-time -o out/file",
};

TEST_EACH(states_pass_every_stage, stages)
{
	require_switches();
	shell_ok("mkdir out && tracectl record --sched %s switcher recurse:3 fork:2 sleep:2",
		 stages[_i]);
	assert_covered("out/*", "level");
	assert_covered("out/*", "child");
	assert_covered("out/*", "sleep");
}

TEST(every_form_of_report_has_the_split)
{
	struct span_split split;
	const char *table;

	require_switches();
	shell_ok("tracectl record --sched -o out switcher sleep:2 aside:1 recurse:2");
	split = report_split("out", "sleep");
	assert_contains(shell_ok("tracectl report out --csv").out,
			",max_at,running_ns,preempted_ns,sleeping_ns,unknown_ns\n");
	assert_contains(shell_ok("tracectl report out --csv --tree --by thread").out,
			formatted(",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",0,", split.running,
				  split.preempted, split.sleeping));

	table = shell_ok("tracectl report out").out;
	assert_contains(table, "TOTAL  RUNNING  PREEMPTED  SLEEPING  COUNT");
	assert_contains(shell_ok("tracectl report out --tree").out, "PREEMPTED");
	/* Neither belongs to one thread. */
	ck_assert(g_regex_match_simple(" - +- +- .*test/async", table, 0, 0));
	ck_assert(g_regex_match_simple(" - +- +- .*test/on fiber", table, 0, 0));

	table = shell_ok("tracectl report out --stacks").out;
	assert_contains(table, formatted("test/sleep;[running] %" PRIu64 "\n", split.running));
	assert_contains(table, formatted("test/sleep;[sleeping] %" PRIu64 "\n", split.sleeping));
	assert_contains(table, "test/recurse;test/level;test/level;[sleeping] ");
	assert_contains(table, "test/async ");
}

TEST(baseline_says_in_which_state_a_span_got_slower)
{
	const char *row;

	require_switches();
	shell_ok("tracectl record --sched -o old switcher sleep:1 &&"
		 " tracectl record --sched -o new switcher sleep:9 &&"
		 " tracectl record -o plain switcher sleep:1");
	row = shell_ok("tracectl report new --baseline old --json").out;
	assert_contains(row,
			formatted("\"old_sleeping_ns\":%" PRIu64 ",\"new_sleeping_ns\":%" PRIu64,
				  report_split("old", "sleep").sleeping,
				  report_split("new", "sleep").sleeping));
	assert_contains(shell_ok("tracectl report new --baseline new").out,
			"  RUNNING  PREEMPTED   SLEEPING  CATEGORY/NAME\n");
	assert_contains(shell_ok("tracectl report new --baseline new").out,
			"     +0ns       +0ns       +0ns  test/sleep\n");
	assert_lacks(shell_ok("tracectl report new --baseline plain").out, "SLEEPING");
}
