/* `tracectl convert`: formats, cuts, merges, and the safety of its output. */
#include <signal.h>

#include "tests/support/puppet.h"

#define CONTENT                                                                                   \
	"SELECT printf('%d %d %s %s %s %s %s %d', e.ts, e.dur, e.category, e.name, parent, args," \
	" process, ifnull(thread_dur, 0)) AS line FROM event e JOIN slice USING (id)"             \
	" UNION ALL SELECT o.name || '>' || i.name FROM flow"                                     \
	"  JOIN slice o ON o.id = slice_out JOIN slice i ON i.id = slice_in"                      \
	" UNION ALL SELECT printf('%d %s %s', ts, k.name, value) FROM counter c"                  \
	"  JOIN process_counter_track k ON k.id = c.track_id"                                     \
	" UNION ALL SELECT DISTINCT to_realtime(0) FROM slice ORDER BY 1"

/* The name of each begin and instant in a file, in its order, with spaces between. */
static const char *names_in(const char *arguments)
{
	return g_strchomp(formatted(
		"%s",
		shell_ok(
			"tracectl convert %s --format json -o - | sed -n"
			" 's/^{\"ph\":\"[Bbi]\".*\"name\":\"\\([^\"]*\\)\".*/\\1/p' | tr '\\n' ' '",
			arguments)
			.out));
}

TEST(own_file_keeps_its_content_through_both_formats)
{
	shell_ok("tracectl record --cpu-time -o a.pftrace sh -c 'everything; puppet"
		 " \"begin a cut; begin b inner; end a; begin a open\"'");
	assert_lacks(shell_ok("tracectl convert a.pftrace -z -o b.pftrace &&"
			      " tracectl convert b.pftrace -o c.json.gz &&"
			      " tracectl convert - -o d.pftrace <c.json.gz")
			     .err,
		     "not carried");
	assert_trace("d.pftrace", CONTENT, query_trace("a.pftrace", CONTENT)[0]);
}

static const char *const formats[] = { "t.pftrace", "t.json" };

TEST_EACH(filters_cut_and_open_spans_keep_their_start, formats)
{
	const char *file = formats[_i];
	char **answers = lines_of(
		shell_ok("tracectl record -o %s sh -c 'puppet \"instant a other\" >/dev/null; echo "
			 "$$;"
			 " puppet \"name-process p; begin a outer; begin b early; end b; sleep 50\""
			 " \"now\" \"context 5 0; begin b late; sleep 1; end b; context 0 0\""
			 " \"instant a last; end a\" | grep .; true'",
			 file)
			.out);

	ck_assert_str_eq(names_in(formatted("%s --since %sns", file, answers[1])),
			 "outer late last");
	ck_assert_str_eq(names_in(formatted("%s --until %sns", file, answers[1])),
			 "other outer early");
	ck_assert_str_eq(names_in(formatted("%s -c b", file)), "early late");
	ck_assert_str_eq(names_in(formatted("%s --context 5", file)), "late");
	ck_assert_str_eq(names_in(formatted("%s -c b -p %s", file, answers[0])), "early late");
	ck_assert_str_eq(names_in(formatted("%s -p 4194303", file)), "");
	ck_assert_str_eq(names_in(formatted("%s --process p -c a", file)), "outer last");
}

/* A file of tracedd's from a host whose clock read 0 at second `boot` of 2020. */
static void write_host(const char *name, unsigned boot, const char *events)
{
	char *text = formatted(
		"[{'ph':'M','name':'tracedd','args':{'time_ns':'0','wall_ns':'%u000000000',"
		"'boot_id':'%s','host':'%s'}},"
		"{'ph':'M','pid':7,'name':'process_name','args':{'name':'app'}},%s]",
		1577836800 + boot, name, name, events);

	write_file(name, g_strdelimit(text, "'", '"'));
}

#define AT(seconds) "'pid':7,'tid':7,'ts':" #seconds "000000"

TEST(times_count_on_the_files_own_clock)
{
	write_host("h", 0,
		   "{'ph':'i','name':'a'," AT(1) "},{'ph':'B','name':'b'," AT(5) "},{'ph':'E'," AT(
			   6) "},"
			      "{'ph':'i','name':'c'," AT(9) "}");
	ck_assert_str_eq(names_in("h --last 3500ms"), "b c");
	ck_assert_str_eq(names_in("h --min-duration 2s"), "a c");
	ck_assert_str_eq(names_in("h --since 2020-01-01T00:00:07Z"), "c");
	ck_assert_str_eq(names_in("h --until 00:00:02Z"), "a");
	assert_contains(shell_ok("cat h | tracectl convert - --last 1s -o out").err, "1 events");
}

TEST(hosts_are_aligned_and_kept_apart)
{
	write_host("old", 0,
		   "{'ph':'B','name':'one'," AT(101) "},{'ph':'E'," AT(
			   104) "},"
				"{'ph':'i','name':'three'," AT(105) "}");
	write_host("new", 100, "{'ph':'B','name':'two'," AT(2) "},{'ph':'E'," AT(3) "}");
	ck_assert_str_eq(names_in("new old"), "one two three");

	shell_ok("tracectl convert new old -o both");
	assert_trace("both",
		     "SELECT printf('%s %d %d %s', name, to_realtime(ts) / 1000000000 - 1577836800,"
		     " depth, substr(process, 1, 8)) FROM event ORDER BY ts",
		     "one 101 0 app (old\ntwo 102 0 app (new\nthree 105 0 app (old",
		     "SELECT count(DISTINCT pid) FROM event", "2");
}

TEST(global_flows_do_not_cross_hosts)
{
	size_t size;
	char *bytes, *id = g_strchomp(read_file("/proc/sys/kernel/random/boot_id", nullptr));

	shell_ok("tracectl record -o a everything");
	bytes = read_file("a", &size);
	*(char *)memmem(bytes, size, id, strlen(id)) = 'x';
	ck_assert(g_file_set_contents("b", bytes, (gssize)size, nullptr));

	shell_ok("tracectl convert a b -o both");
	assert_trace("both", "SELECT count(DISTINCT pid) FROM event", "4",
		     "SELECT count(DISTINCT slice_out) || count(*) FROM flow JOIN slice s"
		     " ON s.id = slice_in WHERE name = 'serve'",
		     "22");
}

/* Cuts of one recording: at moments in `everything`, and by category. */
TEST_EACH(overlapping_files_have_each_event_once, formats)
{
	const char *format = strchr(formats[_i], '.') + 1;
	/* An arrow needs a file that has both its ends, unless ids are the same in all. */
	const char *query =
		_i ? "SELECT line FROM (" CONTENT ") WHERE line NOT LIKE '%>%'" : CONTENT;
	const char *whole;

	shell_ok("tracectl record -o all.pftrace everything && tracectl convert all.pftrace -o "
		 "all.json");
	shell_ok("at() { sed -n \"/name.:.$1.[,}]/{s/.*\\\"ts\\\"://; s/,.*/ns/; s/\\.//p}\" "
		 "all.json; }\n"
		 "to() { tracectl convert --format %s -o \"$@\"; }\n"
		 "cut() { to \"$@\" all.pftrace; }\n"
		 "set -e; cut all; cut a --until $(at resumed); cut c --since $(at relay)\n"
		 "cut b --since $(at inside) --until $(at afresh); to by-time c a b\n"
		 "cut d -c args,fibers,times; cut e -c '*,-args'; to by-category d e d",
		 format);
	whole = query_trace("all", query)[0];
	assert_trace("by-time", query, whole);
	assert_trace("by-category", query, whole);
}

/* Their tracks' ids and their processes' differ in few bits. */
TEST(async_spans_of_many_processes_stay_apart_in_a_series_and_in_a_repeat)
{
	g_autoptr(GString) script = g_string_new(nullptr);

	for (unsigned i = 0; i < 200; i++)
		g_string_append_printf(
			script, i < 100 ? "async-begin a call %u\n" : "async-end a call %u\n",
			i % 100 + 1);
	g_string_insert(script, strstr(script->str, "async-end") - script->str,
			"sleep 100; spans 1000\n");
	write_file("script", script->str);
	shell_ok("tracectl record --rotate 64K -o series sh -c 'for i in $(seq 12); do puppet "
		 "<script & done; wait'");
	assert_contains(shell_ok("tracectl convert series/* -o whole").err, " 26400 events");
	assert_contains(shell_ok("tracectl convert whole series/* -o out").err, " 26400 events");
}

TEST(overlapping_dumps_have_each_instant_once)
{
	struct child *puppet;
	struct result result;

	start_daemon("");
	shell_ok("tracectl start");
	puppet = start_puppet("");
	ask(puppet, "instant a 1");
	shell_ok("tracectl dump -o first");
	result.out = ask(puppet, "now; instant a 2");
	shell_ok("tracectl dump -o two && tracectl dump --since %sns -o inner", result.out);
	ask(puppet, "instant a 3");
	shell_ok("tracectl dump -o all && tracectl dump --since %sns -o last", result.out);

	ck_assert_str_eq(names_in("first two"), "1 2");
	ck_assert_str_eq(names_in("two last"), "1 2 3");
	ck_assert_str_eq(names_in("last two"), "1 2 3");
	ck_assert_str_eq(names_in("all inner"), "1 2 3");
	ck_assert_str_eq(names_in("all all"), "1 2 3");

	result = shell("tracectl dump -o all.json && tracectl convert all all.json -o out");
	ck_assert_int_eq(result.status, 1);
	assert_contains(result.err, "differ in format");
}

TEST(dumps_of_a_ring_that_wraps_make_good_what_it_overwrote)
{
	struct child *puppet;

	start_daemon("");
	shell_ok("tracectl start -b 1M");
	puppet = start_puppet("");
	ask(puppet, "begin a outer");
	for (int i = 0; i < 8; i++) {
		ask(puppet, "spans 10000");
		shell_ok("tracectl dump -o dump-%d", i);
	}
	assert_contains(shell_ok("tracectl convert dump-7 -o out").err, "overwritten");
	assert_contains(shell_ok("tracectl convert dump-* -o out").err,
			" 160001 events from 1 process, 0 lost\n");
}

/* `one` ended in neither file, and the second does not say that it was still open. */
TEST(span_that_only_the_earlier_file_has_open_adopts_nothing_later)
{
	write_host("h", 0,
		   "{'ph':'B','name':'one'," AT(1) "},{'ph':'B','name':'two'," AT(
			   2) "},{'ph':'E'," AT(3) "}");
	shell_ok("mv h early");
	write_host("h", 0,
		   "{'ph':'B','name':'two'," AT(2) "},{'ph':'E'," AT(
			   3) "},{'ph':'B','name':'three'," AT(5) "},{'ph':'E'," AT(6) "}");
	assert_contains(shell_ok("tracectl convert early h --format json -o -").out,
			"\"ts\":3000000.000,\"pid\":7,\"tid\":7,\"args\":{\"truncated\":true}}");
}

TEST_EACH(rotated_series_is_joined, formats)
{
	const char *format = strchr(formats[_i], '.') + 1;
	const char *expected = "call,2\ninner,1\nmoved,1\nouter,1\n";
	const char *counts = "--csv | sed 1d | cut -d, -f2,3 | sort";
	struct result result;

	shell_ok("tracectl record --rotate 64K --format %s -o series puppet 'begin a outer'"
		 " 'begin a inner; async-begin a call 1; async-begin a call 2; fiber 1; begin a "
		 "moved'"
		 " 'fiber 0; spans %d; end a; async-end a call 2; spans %d'"
		 " 'fiber 1; end a; fiber 0; async-end a call 1; end a'",
		 format, _i ? 800 : 6000, _i ? 800 : 6000);
	shell_ok("[ $(ls series | wc -l) -ge 4 ] && tracectl convert $(ls -r series/*) -o whole");

	result = shell_ok("tracectl report whole %s", counts);
	assert_contains(result.out, expected);
	assert_contains(result.out, _i ? ",1600\n" : ",12000\n");
	assert_lacks(result.err, "open");
	ck_assert_str_eq(shell_ok("tracectl report series/* %s", counts).out, result.out);

	/* Without the file in which it ends, `inner` must not adopt what follows. */
	result =
		shell_ok("set -- series/*; first=$1; shift $(($# - 1)); tracectl report $first $1");
	assert_contains(result.out, "outer");
	assert_lacks(result.out, "inner");
}

TEST(two_cuts_make_the_whole_again)
{
	write_host("h", 0, "{'ph':'B','name':'a'," AT(1) "},{'ph':'E'," AT(9) "}");
	shell_ok("tracectl convert h --until 5000000000ns -o one.json &&"
		 " tracectl convert h --since 5000000001ns -o two.pftrace");
	assert_contains(shell_ok("tracectl convert one.json two.pftrace -o out").err,
			" 2 events from 1 process");
}

TEST(what_is_left_out_is_listed)
{
	write_file("in",
		   "[{\"ph\":\"O\",\"ts\":1},{\"ph\":\"O\",\"ts\":2},{\"ph\":\"i\",\"ts\":3}");
	struct result result = shell_ok("tracectl convert in -o out");

	assert_contains(result.err, "not carried over: object events (2)");
	assert_contains(result.err, "warning: in is cut short");
}

TEST(no_file_is_destroyed)
{
	static const char *const failures[] = {
		"tracectl convert t bad -o t",
		"tracectl convert missing -o t",
		"tracectl convert t -c none -o t",
		"ulimit -f 1; tracectl convert t -o t",
	};
	struct child *waiting;

	shell_ok("tracectl record -o t puppet 'spans 500' && cp t copy && echo '[1]' >bad");
	for (size_t i = 0; i < G_N_ELEMENTS(failures); i++)
		ck_assert_int_eq(shell("%s", failures[i]).status, 1);

	waiting = start_child("tracectl convert - -o t");
	wait_until(shell("ls partial-*").status == 0);
	kill(waiting->pid, SIGINT);
	wait_until(shell("ls partial-*").status != 0);
	assert_contains(finish(waiting).err, "interrupted");
	shell_ok("cmp t copy");

	assert_contains(shell_ok("tracectl convert t --format json -o t && cat t").out,
			"\"events\":1000");
	ck_assert_int_eq(shell("tracectl convert -o t").status, 2);
}

TEST_EACH(fibers_and_threads_come_and_go, formats)
{
	g_autoptr(GString) script = g_string_new(nullptr);
	const char *file = formats[_i];

	/* More fibers than are remembered, and the first comes back. */
	for (unsigned i = 0; i <= 9000; i++)
		g_string_append_printf(script, "fiber %u; begin a job; end a\n", i % 9000 + 1);
	g_string_append(script, "thread 1; instant a x; leave\nthread 1; instant a x\n");
	write_file("script", script->str);
	shell_ok("tracectl record -o %s puppet <script && tracectl convert %s -o out", file, file);
	assert_trace(
		"out",
		"SELECT count(*) || ' ' || count(DISTINCT track) FROM event WHERE name = 'job'",
		"9001 9000", "SELECT count(DISTINCT tid) FROM event WHERE name = 'x'", "2");
}
