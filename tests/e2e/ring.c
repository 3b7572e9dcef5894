/* What a ring still knows after it has wrapped, and the filters of a dump. */
#include <inttypes.h>

#include "tests/support/puppet.h"

enum {
	FLOOD = 200000
}; /* ticks, which fill the ring many times */

#define HISTORY_STARTS "name = 'tracedd: history starts'"

static struct child *start_ring(void)
{
	start_daemon("");
	shell_ok("tracectl start -b 256K");
	return start_puppet("");
}

static void flood(struct child *puppet)
{
	for (int round = 0; round < 4; round++) {
		ask(puppet, "ticks %d", FLOOD / 4);
		settle();
	}
}

TEST(ring_keeps_the_newest_events_and_counts_the_rest)
{
	struct child *puppet = start_ring();
	const char *summary;
	uint64_t events;

	flood(puppet);
	summary = shell_ok("tracectl stop -o out.pftrace").err;
	events = summary_count(summary, "events");
	ck_assert_uint_lt(events, FLOOD / 2);
	ck_assert_uint_eq(events + summary_count(summary, "overwritten"), FLOOD);
	assert_contains(summary, " 0 lost");
	ck_assert_str_eq(
		ask_status(".sessions[] | [.events, .overwritten, .bytes <= .buffer_size]"),
		formatted("[%" PRIu64 ",%" PRIu64 ",true]", events, FLOOD - events));
	assert_trace(
		"out.pftrace",
		"SELECT printf('%d from %d to %d', count(*), min(n), max(n)) FROM " TICKS,
		formatted("%" PRIu64 " from %" PRIu64 " to %d", events, FLOOD - events, FLOOD - 1),
		"SELECT pid || ' ' || (ts <= (SELECT min(ts) FROM slice WHERE name = 'tick'))"
		" FROM event WHERE " HISTORY_STARTS,
		formatted("%d 1", puppet->pid));
}

TEST(ring_says_how_far_back_it_reaches)
{
	struct child *puppet = start_ring();
	const char *summary;

	ask(puppet, "instant app early");
	ck_assert_str_eq(ask_status(".sessions[].history_ns"), "null");
	assert_lacks(shell_ok("tracectl dump --last 1h -o out.pftrace").err, "reaches back");

	flood(puppet);
	shell_ok("tracectl stop");
	assert_contains(shell_ok("tracectl dump --last 1h -o out.pftrace").err,
			"reaches back only");
	assert_contains(shell_ok("tracectl dump --since '1h ago' -o out.pftrace").err,
			"reaches back only");
	summary = shell_ok("tracectl dump --last %sns -o out.pftrace",
			   ask_status(".sessions[].history_ns"))
			  .err;
	assert_lacks(summary, "reaches back");
	ck_assert_uint_eq(summary_count(summary, "events"),
			  strtoull(ask_status(".sessions[].events"), nullptr, 10));
	assert_trace("out.pftrace", "SELECT count(*) FROM event WHERE " HISTORY_STARTS, "1");
}

static const char *const formats[] = { "out.pftrace", "out.json" };

TEST_EACH(names_and_open_spans_survive_wraps, formats)
{
	struct child *puppet = start_ring();
	uint64_t begun;

	ask(puppet, "name-process shop; name-thread clerk; begin app forgotten; end app");
	ask(puppet, "async-begin app forgotten 9; async-end app forgotten 9");
	ask(puppet, "begin app outer n=1; annotate app m=2; begin app inner");
	ask(puppet, "async-begin app request 1 n=3; async-begin app pending 2");
	ask(puppet, "fiber 5 coroutine; begin app suspended n=4; fiber 0");
	begun = ask_number(puppet,
			   "thread 1; name-thread sleeper; begin app asleep; thread 0; now");
	flood(puppet);
	ask(puppet,
	    "end app; end app; thread 2; async-end app request 1; fiber 5 coroutine; end app");
	shell_ok("tracectl dump -o %s", formats[_i]);
	assert_trace(formats[_i],
		     "SELECT printf('%s %d %s %s %s', process, depth, name, state, args)"
		     " FROM event WHERE category = 'app' ORDER BY ts, id",
		     "shop 0 outer whole m=2 n=1\n"
		     "shop 1 inner whole \n"
		     "shop 0 request whole n=3\n"
		     "shop 0 pending open \n"
		     "shop 0 suspended whole n=4\n"
		     "shop 0 asleep open ",
		     formatted("SELECT count(*) FROM event WHERE category = 'app' AND ts < %" PRIu64
			       " + 50000",
			       begun),
		     "6", "SELECT thread FROM event WHERE name = 'asleep'", "sleeper",
		     "SELECT ifnull(thread, track) FROM event WHERE name = 'suspended'",
		     "coroutine",
		     "SELECT DISTINCT thread || ' ' || parent FROM event WHERE name = 'tick'",
		     "clerk inner");
}

TEST(noisy_process_cannot_evict_a_quiet_one)
{
	struct child *noisy = start_ring();

	ask(start_puppet(""), "name-process quiet; spans 100");
	shell_ok("puppet 'name-process gone; spans 100'");
	settle();
	ask(noisy, "name-process noisy");
	flood(noisy);
	shell_ok("tracectl dump -o out.pftrace");
	assert_trace("out.pftrace",
		     "SELECT process || ' ' || count(*) FROM event WHERE name = 'span'"
		     " GROUP BY pid ORDER BY process",
		     "gone 100\nquiet 100", "SELECT process FROM event WHERE " HISTORY_STARTS,
		     "noisy");
}

static void assert_dump(const char *filters, const char *slices)
{
	shell_ok("tracectl dump %s -o out.pftrace", filters);
	assert_trace("out.pftrace",
		     "SELECT printf('%d %s %s', depth, name, state) FROM event ORDER BY ts, id",
		     slices);
}

/* The pauses keep events clear of the moment by more than the counter's conversion can err. */
static const char *mark_time(struct child *puppet)
{
	return ask(puppet, "sleep 2; now; sleep 2");
}

TEST(dump_cuts_a_window_of_time)
{
	struct child *puppet = start_ring();
	const char *since, *until;

	ask(puppet, "begin app before; end app; begin app around; begin app enters");
	since = mark_time(puppet);
	ask(puppet, "end app; instant app inside; begin app leaves");
	until = mark_time(puppet);
	ask(puppet, "end app; end app; instant app after");
	assert_dump(formatted("--since %s --until %s", since, until),
		    "0 around open\n1 enters whole\n1 inside whole\n1 leaves open");
}

TEST(dump_of_the_last_moments_counts_back_from_the_stop)
{
	struct child *puppet = start_ring();
	uint64_t recent, stopped;

	ask(puppet, "instant app old; begin app long; sleep 400");
	recent = ask_number(puppet, "now; end app; instant app recent");
	shell_ok("tracectl stop");
	stopped = ask_number(puppet, "now; sleep 400");
	if (stopped - recent >= 390000000)
		skip_test("the machine stalled before the stop");
	assert_dump("--last 395ms", "0 long whole\n0 recent whole");
}

TEST(dump_picks_a_context_or_a_group)
{
	struct child *puppet = start_ring();

	ask(puppet,
	    "instant app none; context 1 10; begin app first; context 2 10; begin app second");
	ask(puppet, "context 3 30; instant app third; end app; end app");
	assert_dump("--context 2", "0 second whole");
	assert_dump("--context-group 10", "0 first whole\n1 second whole");
}

TEST(dump_picks_categories_and_a_process)
{
	struct child *puppet = start_ring();

	ask(puppet,
	    "begin db query; begin db.pool wait; instant db.row found; end db.pool; end db");
	ask(puppet, "instant net packet");
	shell_ok("puppet 'instant db elsewhere'");
	assert_dump(formatted("-c 'db*,-db.pool' -p %d", puppet->pid),
		    "0 query whole\n1 found whole");
}

TEST(dump_leaves_out_shorter_spans)
{
	struct child *puppet = start_ring();
	uint64_t start = ask_number(puppet, "begin app long; now");
	uint64_t limit = ask_number(puppet, "begin app short; instant app moment; end app; now") -
			 start + 1000000;

	ask(puppet, "sleep 3; end app");
	assert_dump(formatted("--min-duration %" PRIu64 "ns", limit),
		    "0 long whole\n1 moment whole");
}
