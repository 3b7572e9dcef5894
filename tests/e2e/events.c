/* Every kind of event and argument, with the same content in every format. */
#include "tests/support/puppet.h"

static const char *const outputs[] = {
	"-o trace.pftrace", "-o trace.json",       "-o trace.pftrace.gz",
	"-o trace.json.gz", "-z -o trace.pftrace",
};

static const char *record(const char *output, const char *command)
{
	assert_contains(shell_ok("tracectl record %s %s", output, command).err, " 0 lost");
	return strrchr(output, ' ') + 1;
}

#define SLICES(condition)                                                                 \
	"SELECT rtrim(printf('%d %s %s', depth, name, args)) FROM event WHERE " condition \
	" ORDER BY ts, id"

static const char *const expectations[] = {
	SLICES("category IN ('args', 'other')"),
	"0 integers bits=5 min=-9223372036854775808 negative=-7 unsigned=4000000000\n"
	"0 others double=2.5 float=-0.25 no=false pointer=0xabc0 yes=true\n"
	"0 text empty= first=3 of four second=0xff string=copied\n"
	"0 json value.inner.ok=true value.list[0]=1 value.list[1]=two\n"
	"0 sixteen a=1 b=2 c=3 d=4 e=5 f=6 g=7 h=8 i=9 j=10 k=11 l=12 m=13 n=14 o=15 p=16\n"
	"0 copied begin=1 end=3 later=2\n"
	"1 inside",

	"SELECT rtrim(printf('%s %d+%d %s', name, ts - (SELECT ts FROM slice WHERE name = "
	"'origin'),"
	" dur, args)) FROM event WHERE category = 'times' AND depth = 0 ORDER BY ts",
	"origin 0+0\n"
	"earlier 500+0\n"
	"measured 1000+4001 n=1\n"
	"backdated 2000+2000\n"
	"overlapping 3000+6000",

	SLICES("category = 'async' AND process = 'client'"),
	"0 request path=/ status=200\n"
	"0 unrelated\n"
	"1 parse\n"
	"2 header",

	"SELECT printf('%s: %d %s', ifnull(thread, track), depth, name) FROM event"
	" WHERE category = 'fibers' ORDER BY ts, id",
	"fiber seven: 0 moves\n"
	"fiber eight: 0 stays\n"
	"first: 0 scheduler\n"
	"fiber seven: 1 resumed",

	"SELECT printf('%s/%s %s > %s/%s %s', a.process, a.thread, a.name, b.process, b.thread,"
	" b.name) FROM flow JOIN event a ON a.id = slice_out JOIN event b ON b.id = slice_in"
	" ORDER BY 1",
	"c++/only pair > c++/only arrives\n"
	"client/first call > server/listener serve\n"
	"client/first send > client/second receive\n"
	"client/first send > client/second relay\n"
	"client/second relay > client/second receive",

	/* The importer of JSON appends the key to a counter's name. */
	"SELECT printf('%s %s %s', p.name, replace(t.name, ' value', ''), value) FROM counter"
	" JOIN process_counter_track t ON t.id = track_id JOIN process p USING (upid) ORDER BY ts",
	"client queue 5000000000.0\n"
	"client queue 3.0\n"
	"client queue -4.0\n"
	"client load 0.75\n"
	"server queue 1.0\n"
	"c++ ratio 0.5",

	"SELECT rtrim(printf('%s: %s %s', category, name, args)) FROM event"
	" WHERE category GLOB '*labels*' OR category = 'plain' ORDER BY ts, id",
	"plain: made at run time key=cut\n"
	"labels: in context context=11 context_group=22\n"
	"labels,extra: grouped",

	SLICES("category = 'cxx'"),
	"0 named longer than a string keeps inline"
	" empty= temporary=longer than a string keeps inline! view=than\n"
	"0 scalars bool=true enum=3 format=text json[0]=1 size=33\n"
	"0 generic value=-1\n"
	"0 generic value=word\n"
	"0 tries\n"
	"1 lambda\n"
	"2 throws\n"
	"0 caught what=no luck\n"
	"0 whole\n"
	"0 pair enabled=true\n"
	"0 arrives\n"
	"0 task",

	"SELECT count(*) || ' ' || sum(dur = -1) FROM slice",
	"42 0",
	nullptr,
};

TEST_EACH(every_kind_of_event_reads_the_same_in_every_format, outputs)
{
	const char *path = record(outputs[_i], "sh -c 'everything && everything_cxx'");

	if (g_str_has_suffix(path, ".gz"))
		shell_ok("gzip -t %s", path);
	assert_trace_at(__FILE__, __LINE__, path, expectations);
}

TEST(compressed_packets_make_a_smaller_file)
{
	size_t plain, compressed;

	read_file(record("-o plain", "puppet 'spans 50000'"), &plain);
	read_file(record("-z -o compressed", "puppet 'spans 50000'"), &compressed);
	ck_assert_uint_lt(compressed, plain / 2);
}

TEST(source_locations_are_visible)
{
	const char *line = shell_ok("cd '" TEST_SOURCE "' && grep -Hn '\"scheduler\"'"
				    " tests/e2e/programs/everything.c | cut -d: -f1,2")
				   .out;

	assert_trace(record("-o trace.pftrace", "everything"),
		     "SELECT extract_arg(arg_set_id, 'source.file_name') || ':' ||"
		     " extract_arg(arg_set_id, 'source.line_number') FROM slice"
		     " WHERE name IN ('scheduler', 'made at run time') ORDER BY ts",
		     formatted("%sscript.js:42", line));
}

#define WITH_TEXT " FROM event JOIN argument ON slice_id = id AND key = 'text'"

static const char *const formats[] = { "-o trace.pftrace", "-o trace.json" };

TEST(printf_text_is_what_snprintf_gives)
{
	ck_assert_str_eq(shell_ok("formats").out, "1644\n");
}

TEST_EACH(awkward_values_neither_vanish_nor_spoil_the_file, formats)
{
	const char *path = record(formats[_i], "awkward_values");

	if (g_str_has_suffix(path, ".json")) {
		require_tool("python3");
		shell_ok("python3 -c 'import json, sys;"
			 " json.load(open(\"%s\", encoding=\"utf-8\"), parse_constant=sys.exit)'",
			 path);
	}
	assert_trace(
		path,
		"SELECT printf('%s %d %s', name, length(value), replace(args, 'w', ''))" WITH_TEXT
		" WHERE name NOT GLOB 'cut *' ORDER BY ts",
		"string 16384 after=1 text=\nformat 16384 after=1 text=",
		"SELECT printf('%s %d %s', name, 3 * length(value) BETWEEN 16384 AND 32768,"
		" replace(args, '€', ''))" WITH_TEXT " WHERE name GLOB 'cut *' ORDER BY ts",
		"cut string 1 after=1 text= text_cut=true\n"
		"cut format 1 after=1 text= text_cut=true",
		"SELECT printf('%d and %d', sum(key != 'text_cut'), sum(key = 'text_cut'))"
		" FROM argument JOIN event ON id = slice_id WHERE category = 'many'",
		"128 and 1",
		"SELECT printf('%d %s %s', count(*), name, replace(args, printf('%.128c', 'k'), "
		"'K'))"
		" FROM event WHERE category = 'keys' GROUP BY name, args ORDER BY min(ts)",
		"2 keys after=1 short=cut\n2 keys after=1 K=128\n2 keys after=1 K=129\n"
		"2 named after=1\n2 keys after=1 text_cut=true",
		SLICES("category = 'text'"),
		"0 null value=(null)\n"
		"0 null json value=(null)\n"
		"0 invalid value=a\uFFFDz\n"
		"0 markup value=\"},\\\n\033[2J\n"
		"0 malformed value={\"open\":[1,\n"
		"0 two values value=1},{\"ph\":\"B\"\n"
		"0 bad\uFFFD\"name\033 value=kept",
		SLICES("category = 'sized'"),
		"0 a last=z\n"
		"0 abcdefghijklm last=nopqrstuvwxyz\n"
		"0 abcdefghijklmnopqrstuvwxy last=bcdefghijklmnopqrstuvwxyz\n"
		"0 null empty= some=(null)",
		"SELECT key FROM argument JOIN event ON id = slice_id WHERE category = 'numbers'"
		" AND value IS NOT NULL ORDER BY key",
		"after\ninfinity\nnan\nvalue", "SELECT value FROM counter ORDER BY ts DESC LIMIT 1",
		"1.0");
}

TEST(spans_too_deep_are_left_out_in_pairs_and_counted)
{
	struct child *puppet = start_child("tracectl record -o out.pftrace puppet");

	for (int depth = 0; depth < 300; depth++)
		ask(puppet, "begin app level begin=%d", depth);
	for (int depth = 299; depth >= 0; depth--)
		ask(puppet, "end app end=%d", depth);
	ask(puppet, "instant app after");
	ck_assert_int_eq(finish(puppet).status, 0);
	assert_trace("out.pftrace",
		     "SELECT count(*) || ' ' || sum(args = printf('begin=%d end=%d', depth, depth))"
		     " FROM event WHERE name = 'level'",
		     "254 254",
		     "SELECT sum(value) FROM argument JOIN event ON id = slice_id"
		     " WHERE name = 'tracedd: spans too deep' AND key = 'count'",
		     "46", SLICES("name = 'after'"), "0 after");
}

TEST(unbalanced_ends_and_annotations_harm_no_other_span)
{
	record("-o out.pftrace",
	       "puppet 'begin a root; end b; annotate b stray=1; async-end a stray 1'"
	       " 'begin b outer; begin c inner; end b; end c; instant a next; end a; end a'"
	       " 'begin a endless; annotate a note=1'");
	assert_trace("out.pftrace",
		     "SELECT rtrim(printf('%d %s %s %s', depth, name, state, args)) FROM event"
		     " ORDER BY ts, id",
		     "0 root whole\n"
		     "1 outer whole\n"
		     "2 inner truncated truncated=true\n"
		     "1 next whole\n"
		     "0 endless open\n"
		     "1 tracedd: annotations whole note=1");
}

TEST(python_example_traces_through_the_plain_functions)
{
	require_tool("python3");
	if (strstr(TEST_CFLAGS, "-fsanitize"))
		skip_test("Python cannot load a library that was built with a sanitizer");
	g_setenv("TRACEDD_LIBRARY", TEST_BUILD "/lib/libtracedd.so", true);
	assert_trace(
		record("-o out.pftrace",
		       "python3 '" TEST_SOURCE "/docs/examples/trace_from_python.py'"),
		SLICES("depth = 0"),
		"0 count words ignore_case=false text=the quick brown fox jumps over the lazy dog",
		SLICES("name IN ('fox', 'counts')"),
		"1 fox length=3\n1 counts brown=1 dog=1 fox=1 jumps=1 lazy=1 over=1 quick=1 the=2",
		"SELECT count(*) || ' ' || max(value) FROM counter", "9 8.0");
}
