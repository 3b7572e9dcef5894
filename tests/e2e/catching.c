/* `record --save-on` and `--rotate`, and what a folding ring keeps of everything else. */
#include <inttypes.h>
#include <signal.h>

#include "tests/support/puppet.h"

#define RULES                                                                                   \
	"SELECT extract_arg(arg_set_id, 'debug.rule') FROM slice WHERE name = 'tracedd: match'" \
	" ORDER BY ts"

static char **files_in(const char *folder)
{
	return lines_of(shell_ok("find %s -name 'trace-*' | sort", folder).out);
}

static struct child *start_recording(const char *options)
{
	struct child *record = start_child("tracectl record -o out %s", options);

	wait_until(strstr(errors_of(record), "is recording"));
	return record;
}

TEST(slow_span_is_saved_whole_with_every_process_around_it)
{
	struct child *record, *server, *bystander;
	const char *summary;
	char **files;

	start_daemon("");
	server = start_puppet("");
	bystander = start_puppet("");
	record = start_recording("--save-on 'request > 20ms' --save-on 'other>1h'");

	ask(bystander, "instant app before");
	ask(server, "begin app other; sleep 25; end app; instant app request");
	ask(server, "begin app request n=1; sleep 25; end app; instant app after");
	wait_until(strstr(errors_of(record), "saved out/trace-"));
	ask(server, "instant app much-later");

	summary = finish_with(record, SIGINT).err;
	assert_contains(summary, "for request > 20ms in puppet");
	assert_contains(summary, "wrote 1 file in out: 1 matches, 0 skipped");
	files = files_in("out");
	ck_assert_uint_eq(g_strv_length(files), 1);
	assert_trace(
		files[0], ALL_NAMES, "before,other,request,request,tracedd: match,after",
		"SELECT m.args = printf('duration_ns=%d rule=request > 20ms tid=%d', s.dur, s.tid)"
		" FROM event m, event s WHERE m.own AND s.args = 'n=1' AND m.ts = s.ts + s.dur",
		"1");
}

TEST(burst_shares_a_file_and_nothing_is_saved_without_a_match)
{
	assert_contains(shell_ok("tracectl record --save-on alarm -o calm puppet 'ticks 5'").err,
			"wrote 0 files in calm: 0 matches");
	ck_assert_uint_eq(g_strv_length(files_in("calm")), 0);

	shell_ok("tracectl record --save-on 'al?rm' --save-on 'bell*' -o out "
		 "puppet 'instant app alarm; ticks 3; instant app bells; instant app alarm'");
	ck_assert_uint_eq(g_strv_length(files_in("out")), 1);
	assert_trace(files_in("out")[0], RULES, "al?rm\nbell*\nal?rm");
}

TEST(rule_takes_a_name_as_report_prints_it)
{
	shell_ok(
		"tracectl record --save-on db/query --save-on GET/a --save-on 'net*' -o out puppet "
		"'instant net query; instant db query; instant http GET/a'");
	assert_trace(files_in("out")[0], RULES, "db/query\nGET/a");
}

TEST(rule_whose_name_no_span_has_had_is_pointed_out)
{
	const char *remark = "no span named 'reqest' has ended";
	struct child *record;

	start_daemon("");
	record = start_recording("--save-on 'request>1h' --save-on 'reqest>1h' --save-on alarm");
	shell_ok("puppet 'begin app request; end app'");
	wait_until(strstr(shell_ok("tracectl status").out, remark));
	assert_contains(finish_with(record, SIGINT).err, remark);
}

TEST(match_survives_a_ring_that_wraps_right_after_it)
{
	shell_ok("tracectl record --save-on alarm -b 256K -o out puppet 'instant app alarm; ticks "
		 "1000000'");
	assert_trace(files_in("out")[0], "SELECT count(*) FROM slice WHERE name = 'alarm'", "1");
}

TEST(saving_is_rate_limited_for_each_rule_and_skips_are_counted)
{
	struct child *record, *puppet;

	start_daemon("");
	puppet = start_puppet("");
	record = start_recording("--save-on noisy --save-on rare -b 64K --keep 2");

	/* A ring that is about to wrap ends a burst without the wait. */
	for (unsigned i = 1; i <= 5; i++) {
		ask(puppet, "instant app noisy; ticks 10000");
		wait_until(strstr(errors_of(record), formatted("-%04u.pftrace", i)));
	}
	ask(puppet, "instant app noisy; instant app noisy");
	settle();
	ask(puppet, "instant app rare");

	assert_contains(finish_with(record, SIGTERM).err,
			"wrote 6 files in out and kept the last 2: 8 matches, 2 skipped");
	ck_assert_uint_eq(g_strv_length(files_in("out")), 2);
	assert_trace(files_in("out")[1], RULES, "rare");
}

TEST(death_by_a_signal_is_a_crash_and_an_exit_is_not)
{
	struct child *record, *victim;

	start_daemon("");
	record = start_recording("--save-on crash");
	shell_ok("puppet 'instant app fine'");
	victim = start_puppet("");
	ask(victim, "begin app doomed");
	finish_with(victim, SIGKILL);
	wait_until(strstr(errors_of(record), "saved out/trace-"));

	assert_contains(finish_with(record, SIGINT).err, "wrote 1 file in out: 1 matches");
	assert_trace(files_in("out")[0], RULES, "crash",
		     "SELECT name || ' ' || state FROM event WHERE NOT own ORDER BY ts",
		     "fine whole\ndoomed open", "SELECT pid FROM event WHERE own",
		     formatted("%d", victim->pid));
}

TEST(crash_of_the_command_is_saved_and_its_status_kept)
{
	struct result result = shell("tracectl record --save-on crash --format json -o out puppet "
				     "'instant app last; die'");

	ck_assert_int_eq(result.status, 128 + SIGKILL);
	assert_trace(files_in("out")[0], ALL_NAMES, "last,tracedd: match");
}

static const struct {
	const char *options;
	unsigned ticks;
} rotations[] = {
	{ "--rotate 200K", 20000 },
	{ "--rotate 200K --format json", 3000 },
	{ "--rotate 64K -z", 50000 },
};

TEST_EACH(each_rotated_file_stands_alone_and_no_event_is_lost_or_doubled, rotations)
{
	const char *summary =
		shell_ok(
			"tracectl record %s -o out puppet 'name-thread clerk; begin app outer n=7; "
			"async-begin app job 3; fiber 5 green; begin app inner; fiber 0; ticks %u; "
			"fiber 5; end app; fiber 0; async-end app job 3; end app'",
			rotations[_i].options, rotations[_i].ticks)
			.err;
	char **files = files_in("out");
	const char *starts = nullptr;
	uint64_t next = 0;

	ck_assert_uint_eq(summary_count(summary, "events"), rotations[_i].ticks + 6);
	ck_assert_uint_ge(g_strv_length(files), 2);
	for (char **file = files; *file; file++) {
		char **answers = query_trace(
			*file,
			"SELECT min(n) FROM (SELECT value + 0 AS n FROM argument WHERE key = 'n' "
			"AND slice_id IN (SELECT id FROM slice WHERE name = 'tick'))",
			"SELECT count(*) FROM event WHERE name = 'tick' AND parent = 'outer' AND "
			"thread = 'clerk'",
			"SELECT name || ' ' || ts || ' ' || args FROM event WHERE name != 'tick' "
			"AND NOT own ORDER BY ts",
			"SELECT count(*) FROM slice WHERE dur = -1");
		size_t size;

		read_file(*file, &size);
		ck_assert_uint_le(size, 200 * 1024);
		ck_assert_uint_eq(number_in(answers[0]), next);
		next += number_in(answers[1]);
		starts = starts ? starts : answers[2];
		ck_assert_uint_eq(g_strv_length(lines_of(answers[2])), 3);
		ck_assert_str_eq(answers[2], starts);
		ck_assert_str_eq(answers[3], file[1] ? "3" : "0");
	}
	ck_assert_uint_eq(next, rotations[_i].ticks);
}

TEST(keep_deletes_only_what_this_command_wrote_and_nobody_has_changed)
{
	struct child *record, *puppet;
	const char *changed;

	shell_ok("mkdir out; echo old > out/trace-20000101-000000-0001.pftrace");
	start_daemon("");
	puppet = start_puppet("");
	record = start_recording("--rotate 64K --keep 2");

	ask(puppet, "ticks 4000");
	wait_until(g_strv_length(files_in("out")) >= 3);
	changed = files_in("out")[1];
	shell_ok("rm %s; echo mine > %s", changed, changed);
	ask(puppet, "ticks 40000");

	assert_contains(finish_with(record, SIGINT).err, "kept the last 2");
	ck_assert_uint_eq(g_strv_length(files_in("out")), 4);
	ck_assert_str_eq(read_file(files_in("out")[0], nullptr), "old\n");
	ck_assert_str_eq(read_file(changed, nullptr), "mine\n");
}

TEST(killed_rotation_leaves_a_complete_file_and_no_session)
{
	struct child *record, *puppet;

	start_daemon("");
	puppet = start_puppet("");
	record = start_recording("--rotate 1M");
	ask(puppet, "ticks 100");
	wait_until(files_in("out")[0] && shell("test -s %s", files_in("out")[0]).status == 0);
	finish_with(record, SIGKILL);

	wait_until(g_str_equal(ask_status(".sessions | length"), "0"));
	assert_trace(files_in("out")[0], "SELECT count(*) FROM " TICKS, "100");
}

static const char *const bad_usage[][2] = {
	{ "--rotate 1M", "name a folder" },
	{ "--keep 2 -o out", "--keep needs" },
	{ "--rotate 1M --keep 0 -o out", "from 1" },
	{ "--rotate 1M --save-on x -o out", "give one of them" },
	{ "--save-on 'request>20' -o out", "unit" },
	{ "--save-on 'request>' -o out", "a duration must follow" },
	{ "--save-on '>5ms' -o out", "expected an event's name" },
	{ "--last 5s", "--last needs --save-on" },
};

TEST_EACH(series_that_makes_no_sense_is_bad_usage, bad_usage)
{
	struct result result = shell("tracectl record %s true", bad_usage[_i][0]);

	ck_assert_int_eq(result.status, 2);
	assert_contains(result.err, bad_usage[_i][1]);
	ck_assert(!g_file_test("out", G_FILE_TEST_EXISTS));
}

/* A ring that folds keeps events as the fold lets them through, not as they were drained. */
TEST(folding_ring_keeps_all_that_it_does_not_fold)
{
	static const char *const queries[] = {
		"SELECT printf('%d %d %d %s %s %s %s', ts, dur, depth, category, name, track, "
		"args) FROM event WHERE NOT own ORDER BY 1",
		"SELECT printf('%d %s %f', ts, name, value) FROM counter JOIN counter_track t ON "
		"t.id = track_id ORDER BY 1",
		"SELECT count(*) FROM flow",
	};
	char **plain, **folding;
	struct child *puppet;

	start_daemon("");
	shell_ok("tracectl start -c all; tracectl start -s folding -c all --fold absent");
	shell_ok("everything");
	puppet = start_puppet("");
	ask(puppet, "begin a cut; begin b short; end a; end b; begin a open; annotate a n=1; "
		    "async-begin a open 1");
	finish(puppet);
	wait_until(g_str_equal(ask_status(".processes | length"), "0"));
	shell_ok("tracectl stop -o plain.pftrace; tracectl stop -s folding -o folding.pftrace");

	plain = query_trace("plain.pftrace", queries[0], queries[1], queries[2]);
	folding = query_trace("folding.pftrace", queries[0], queries[1], queries[2]);
	assert_contains(plain[0], "short  truncated=true");
	for (size_t i = 0; i < G_N_ELEMENTS(queries); i++)
		assert_same_lines(folding[i], plain[i]);
}

TEST(folded_spans_take_no_room_and_ride_on_the_enclosing_span)
{
	struct child *puppet;

	start_daemon("");
	shell_ok("tracectl start -b 64K --fold 'bulk,a/b'");
	puppet = start_puppet("");
	ask(puppet, "begin a/b alone; end a/b; begin kept request; spans 500000; end kept");
	assert_lacks(shell_ok("tracectl stop -o out.pftrace").err, "overwritten");
	assert_trace("out.pftrace",
		     "SELECT name || ' ' || key || '=' || value FROM argument JOIN slice ON id = "
		     "argument.slice_id"
		     " WHERE key GLOB '*.count' ORDER BY ts, id",
		     "tracedd: folded folded.a%2Fb/alone.count=1\nrequest "
		     "folded.bulk/span.count=500000");
}

TEST(fold_says_when_it_took_nothing_and_is_not_mistaken_for_silence)
{
	assert_contains(shell_ok("tracectl record --fold blk -o out puppet 'spans 5'").err,
			"--fold 'blk' selected no span");
	assert_lacks(shell_ok("tracectl record --fold bulk -o out puppet 'spans 5'").err, "no ");
}
