/* `tracectl report` on real recordings: against trace_processor, and folded against full. */
#include <inttypes.h>

#include "tests/support/puppet.h"

/* The same question in SQL. A total takes the spans that no counted one of their name encloses. */
static const char sums_sql[] =
	"WITH whole AS MATERIALIZED (SELECT id, ts, dur, category, name FROM slice"
	"  WHERE dur >= 0 AND name != 'moment' AND category != 'tracedd'"
	"  AND extract_arg(arg_set_id, 'debug.truncated') IS NULL"
	"  AND extract_arg(arg_set_id, 'args.truncated') IS NULL),"
	" inside AS MATERIALIZED (SELECT parent_id AS id, sum(dur) AS ns FROM slice GROUP BY 1),"
	" span AS (SELECT w.*, dur - ifnull(ns, 0) AS self,"
	"  NOT EXISTS (SELECT 1 FROM ancestor_slice(w.id) a WHERE a.name = w.name"
	"   AND a.category = w.category AND +a.id IN (SELECT id FROM whole)) AS outermost,"
	"  first_value(ts) OVER (PARTITION BY category, name ORDER BY dur DESC, ts) AS max_at"
	"  FROM whole w LEFT JOIN inside USING (id))"
	"SELECT printf('%s,%s,%d,%d,%d,%d,%d', category, name, count(*), sum(dur * outermost),"
	" sum(self), max(dur), max_at) FROM span GROUP BY category, name ORDER BY category, name";

static const char *const formats[] = { "out.pftrace", "out.json" };

TEST_EACH(sums_are_those_of_trace_processor, formats)
{
	const char *file = formats[_i];
	struct result result;

	shell_ok("tracectl record -c a,b -o %s sh -c 'random_spans 1 4 500 >/dev/null;"
		 " puppet \"begin a stays; begin a stays; end a\""
		 " \"async-begin a call 1; async-begin a call 2; async-begin a call 1\""
		 " \"async-end a call 1; async-end a call 2; async-end a call 1\""
		 " \"fiber 1; begin a pair; thread 1; fiber 2; begin b cut; begin a on; end b\""
		 " \"fiber 0; thread 0; end a\"'",
		 file);
	result = shell_ok("tracectl report %s --csv | sed 1d | cut -d, -f1-5,8,9 | LC_ALL=C sort",
			  file);
	assert_contains(result.out, "a,call,3,");
	assert_contains(result.out, "a,stays,1,");
	assert_contains(result.err, "left out 1 open and 1 truncated");
	assert_trace(file, sums_sql, g_strchomp(formatted("%s", result.out)));
}

TEST(max_at_is_a_time_that_since_takes)
{
	char *at;

	shell_ok("tracectl record -o out.pftrace puppet 'begin a early; end a; sleep 1'"
		 " 'begin a slow; sleep 1; end a'");
	at = lines_of(
		shell_ok("tracectl report out.pftrace --csv | grep slow | cut -d, -f9").out)[0];
	ck_assert_str_eq(
		shell_ok("tracectl report - --since %s --csv <out.pftrace | cut -d, -f2", at).out,
		"name\nslow\n");
}

TEST(contexts_group_and_filter)
{
	shell_ok("tracectl record -o out.pftrace puppet 'spans 1; context 5 1; spans 2'"
		 " 'context 0xffffffffffffffff 1; thread 1; context 5 2; spans 4; thread 0; spans "
		 "8'");
	ck_assert_str_eq(
		shell_ok("tracectl report out.pftrace --by context --csv | cut -d, -f3,10 | sort")
			.out,
		"1,\n6,5\n8,18446744073709551615\ncount,context\n");
	assert_contains(shell_ok("tracectl report out.pftrace --by process,context --json").out,
			"\"process\":\"puppet\",\"context\":\"18446744073709551615\"}");
	assert_contains(
		shell_ok("tracectl report out.pftrace --context 5 --context-group 2 --csv").out,
		"bulk,span,4,");
}

TEST(a_rotated_series_counts_each_span_once)
{
	shell_ok("tracectl record --rotate 64K -o series puppet"
		 " 'begin a outer; spans 20000; end a'");
	ck_assert_uint_gt(g_strv_length(lines_of(shell_ok("ls series").out)), 1);
	ck_assert_str_eq(shell_ok("tracectl report series/* --stacks | cut -d' ' -f1").out,
			 "a/outer\na/outer;bulk/span\n");
	assert_contains(shell_ok("tracectl report series/* --csv").out, "bulk,span,20000,");
}

TEST(lost_events_are_reported)
{
	struct child *daemon = start_daemon(""), *puppet = start_puppet("TRACEDD_BUFFER=32K");
	uint64_t lost;

	shell_ok("tracectl start -o out.pftrace");
	ask(puppet, "spans 1");
	freeze(daemon);
	ask(puppet, "spans 20000");
	thaw(daemon);
	lost = summary_count(shell_ok("tracectl stop").err, "lost");
	ck_assert_uint_gt(lost, 0);
	assert_contains(shell_ok("tracectl report out.pftrace").err,
			formatted(" %" PRIu64 " events lost", lost));
}

static const char *counts_and_self_times(const char *file, const char *options)
{
	return shell_ok("tracectl report %s %s --csv | cut -d, -f1-3,5,10-", file, options).out;
}

static const struct {
	const char *file;
	bool streamed;
} destinations[] = { { "pftrace", true }, { "pftrace", false }, { "json", true } };

TEST_EACH(one_run_gives_the_same_folded_as_in_full, destinations)
{
	static const char *const views[] = { "", "--by thread", "-c b" };
	const char *full = formatted("full.%s", destinations[_i].file);
	const char *folded = formatted("folded.%s", destinations[_i].file);
	bool streamed = destinations[_i].streamed;
	struct child *puppet;

	start_daemon("");
	shell_ok("tracectl start -s full -c a,b %s", streamed ? formatted("-o %s", full) : "");
	shell_ok("tracectl start -s folded -c a,b --fold b %s",
		 streamed ? formatted("-o %s", folded) : "");

	shell_ok("random_spans 3 3 2000");
	puppet = start_puppet("");
	ask(puppet, "begin b alone; begin b alone; end b; end b");
	ask(puppet, "begin a outer; begin b middle; begin a kept; begin b middle; end b; end a");
	ask(puppet, "end b; end a");
	ask(puppet, "begin a outer; begin b cut; begin b within; end b; end a");
	ask(puppet, "fiber 1; begin a outer; begin b middle; end b; end a; begin b alone; end b");
	ask(puppet, "fiber 0; begin a stays; begin b within; end b; begin b stays");
	shell_ok("tracectl stop -s full %s", streamed ? "" : formatted("-o %s", full));
	shell_ok("tracectl stop -s folded %s", streamed ? "" : formatted("-o %s", folded));

	for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
		assert_same_lines(counts_and_self_times(folded, views[i]),
				  counts_and_self_times(full, views[i]));
	assert_contains(shell_ok("tracectl report %s --csv", folded).out, "\nb,within,2,,");
	assert_contains(shell_ok("tracectl report %s --csv", folded).out, "\nb,alone,3,,");
}
