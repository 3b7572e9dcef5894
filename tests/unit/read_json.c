/* Chrome JSON as other writers have it. */
#include "tests/support/child.h"
#include "tests/unit/reader_rig.h"

/* Single quotes stand for double ones. */
static const char *save(const char *json)
{
	write_file("t", g_strdelimit(formatted("%s", json), "'", '"'));
	return "t";
}

#define A "{'ph':'X','name':'a','ts':1,'dur':1}"
#define B "{'ph':'i','name':'b','ts':3}"
#define BOTH "[a@1000 ]@2000 !b@3000"

static const char *const layouts[] = {
	"[" A "," B "]",
	"[" A ",\r\n" B ",\r\n]\r\n",
	"[" A "," B ",{}]",
	"\xef\xbb\xbf[" A "," B "]",
	"\n[" A "," B "]",
	A "\n" B "\n",
	A ",\n" B ",\n",
	"[" A "]\n[" B "]",
	"{'other':{'ph':'X','list':[{}]},'traceEvents':[" A "," B "],'displayTimeUnit':'ns'}",
	"{'traceEvents':[" A "," B ",],'more':1}",
	"[{'dur':'1','ts':'1.0','name':'a','ph':'X','pid':null},{'ph':'I','name':'b','ts':0.3e1}]",
};

TEST_EACH(every_layout_gives_the_same_events, layouts)
{
	ck_assert_str_eq(read_all(save(layouts[_i])), BOTH);
}

static const struct {
	const char *json, *expected;
} cases[] = {
	/* Children before parents, also when they are as long. */
	{ "[{'ph':'X','name':'c','ts':2,'dur':1},{'ph':'X','name':'b','ts':1,'dur':2},"
	  "{'ph':'X','name':'a','ts':1,'dur':2},{'ph':'X','name':'top','ts':1,'dur':5}]",
	  "[top@1000 [a@1000 [b@1000 [c@2000 ]@3000 ]@3000 ]@3000 ]@6000" },
	{ "[{'ph':'X','name':'a','ts':1,'dur':2},{'ph':'X','name':'b','ts':1,'dur':2}]",
	  "[a@1000 [b@1000 ]@3000 ]@3000" },
	{ "[{'ph':'E','ts':2},{'ph':'X','name':'x','ts':2,'dur':1},{'ph':'B','name':'a','ts':1}]",
	  "[a@1000 ]@2000 [x@2000 ]@3000" },
	{ "[{'ph':'X','name':'a','ts':1,'dur':2},{'ph':'X','name':'b','ts':2,'dur':2}]",
	  "[a@1000 <b@2000-4000 ]@3000" },
	{ "[{'ph':'X','name':'a','ts':1,'dur':1},{'ph':'X','name':'b','ts':1.5,'dur':0.501}]",
	  "[a@1000 [b@1500 ]@2000 ]@2000" },
	{ "[{'ph':'X','name':'a','ts':1,'dur':2},{'ph':'B','name':'b','ts':2},{'ph':'E','ts':4}]",
	  "[a@1000 [b@2000 ]@3000 truncated=true ]@3000 | 1 ends of spans that outlast their "
	  "parent" },
	{ "[{'ph':'E','ts':1},{'ph':'X','name':'open','ts':2}]",
	  "[open@2000 | 1 ends without a begin" },
	{ "[{'ph':'X','name':'a','ts':1799100379544161.007,'dur':0.001,'tts':5,'tdur':2}]",
	  "[a@1799100379544161007 cpu=5000 ]@1799100379544161008 cpu=7000" },
	{ "[{'ph':'i','name':'a','ts':-2},{'ph':'i','name':'b','ts':1}]",
	  "!a@0 !b@3000 | t has times below zero, so all are moved up by 2000 ns" },
	{ "[{'args':{'n':-1,'x':0.5,'s':'\\u00e9','b':true,'o':{'l':[1,{'k':'v'}]},'context':3},"
	  "'ph':'i','name':'a','ts':0}]",
	  "!a@0 n=-1 x=0.5 s=\"é\" b=true o={\"l\":[1,{\"k\":\"v\"}]} context=3" },
	{ "[{'ph':'C','name':'c','ts':0,'args':{'value':1,'used':'2.5','no':'x'}}]",
	  "#c@0 value=1 #c used@0 value=2.5 | 1 counter values that are no numbers" },
	/* Async spans overlap, may end in another process, and have an older form. */
	{ "[{'ph':'b','name':'a','id':'0x1','ts':1},{'ph':'b','name':'b','id':2,'ts':2},"
	  "{'ph':'e','name':'a','id':1,'ts':3,'pid':9},{'ph':'n','name':'n','id':2,'ts':4}]",
	  "[a@1000~a [b@2000~b ]@3000~a !n@4000~b" },
	{ "[{'ph':'b','name':'a','id2':{'local':1},'ts':1},"
	  "{'ph':'e','name':'a','id2':{'local':1},'ts':2,'pid':9}]",
	  "[a@1000~a | 1 ends without a begin" },
	{ "[{'ph':'S','name':'a','id':1,'ts':1},{'ph':'S','name':'b','id':1,'ts':2},"
	  "{'ph':'T','name':'a','id':1,'ts':3},{'ph':'F','name':'a','id':1,'ts':4}]",
	  "[a@1000~a [b@2000~b !a@3000~a ]@4000~a" },
	/* A flow goes from the span around it to the next, or to one that began earlier. */
	{ "[{'ph':'X','name':'a','ts':1,'dur':2},{'ph':'X','name':'b','ts':5,'dur':1,'tid':2},"
	  "{'ph':'s','id':1,'ts':2},{'ph':'f','id':1,'ts':4,'tid':2}]",
	  "[a@1000 |> ]@3000 [b@5000 >| ]@6000" },
	{ "[{'ph':'X','name':'a','ts':1,'dur':2},{'ph':'X','name':'b','ts':0,'dur':9,'tid':2},"
	  "{'ph':'s','id':1,'ts':2},{'ph':'f','bp':'e','id':1,'ts':4,'tid':2}]",
	  "[b@0 [a@1000 |> ]@3000 ]@9000 >|" },
	{ "[{'ph':'B','name':'a','ts':1},{'ph':'s','id':1,'ts':2},{'ph':'E','ts':2},"
	  "{'ph':'B','name':'b','ts':2},{'ph':'f','bp':'e','id':1,'ts':3}]",
	  "[a@1000 |> ]@2000 [b@2000 >|" },
	{ "[{'ph':'i','name':'a','ts':1,'bind_id':7,'flow_out':true},"
	  "{'ph':'i','name':'b','ts':2,'bind_id':7,'flow_in':true}]",
	  "!a@1000 |> !b@2000 >|" },
	{ "{'traceEvents':[{'ph':'O','ts':1},{'ph':'i'},{'ph':'s','ts':1},{'ts':1}],'samples':[{}]"
	  "}",
	  " | 1 object events | 1 events with no \"ph\" | 1 profiler samples | 1 flow events "
	  "outside any span | t: events with no usable time are left out (1)" },
	{ "{'traceEvents':[" A ",{'ph':'i','na",
	  "[a@1000 ]@2000 | t is cut short, and is read up to the tear at byte 66" },
	{ "[{'ph':'X','name':'a','ts':0,'dur':'2,5'},{'ph':'X','name':'open','ts':1,'dur':-1}]",
	  "[open@1000 | t: events with no usable time are left out (1)" },
	{ "{'traceEvents':[]}", "" },
};

TEST_EACH(events_are_put_in_order_and_the_rest_is_counted, cases)
{
	ck_assert_str_eq(read_all(save(cases[_i].json)), cases[_i].expected);
}

TEST(pids_and_tids_may_be_anything)
{
	save("[{'ph':'i','name':'a','ts':1,'pid':'app','tid':140000000000000},"
	     "{'ph':'i','name':'b','ts':2,'pid':'7','tid':8},{'ph':'i','name':'c','ts':3,'pid':7,'"
	     "s':'p'},"
	     "{'ph':'M','name':'thread_name','pid':7,'tid':8,'args':{'name':'t'}},"
	     "{'ph':'M','name':'thread_name','pid':7,'tid':8,'args':{'name':null}},"
	     "{'ph':'M','name':'process_name','pid':7,'args':{'name':'p'}}]");
	ck_assert_str_eq(read_places("t"), "!a@1000(app:9000001/140000000000000:9000002) "
					   "!b@2000(p:7/t:8) !c@3000(p:7/:0)");
}

static const struct {
	const char *json, *error;
} refusals[] = {
	{ "", "t is empty" },
	{ "name,ts\n", "t is neither a Perfetto trace nor Chrome JSON" },
	{ "\xff\xfe[", "t is UTF-16" },
	{ "{'name':'package'}", "t has no trace event in its 18 bytes" },
	{ "[1]", "t: at byte 1: expected a trace event" },
	{ "[" A " " A "]", "t: at byte 38: bad JSON" },
	{ "[{'ph':'X','ts':oops}]", "t: at byte 16: bad JSON" },
	{ "[{'ph':'X','ts':NaN}]", "t: at byte 16: bad JSON: it has no NaN" },
	{ "[{'ph'", "t ends at byte 6, before its first trace event" },
};

TEST_EACH(what_is_unreadable_is_named, refusals)
{
	assert_contains(read_all(save(refusals[_i].json)),
			formatted("error: %s", refusals[_i].error));
}

TEST(depth_and_size_have_limits)
{
	char *brackets = kept(g_strnfill(1000000, '['));

	assert_contains(read_all(save(formatted("[{'args':%s", brackets))), "nested over 256 deep");
	assert_contains(
		read_all(save(formatted("[{'ph':'i','ts':1,'args':{'k':'%s'}}]", brackets))) +
			UINT16_MAX,
		"text_cut=true | 1 ends of overlong arguments");
}

TEST(gzip_may_have_members_and_a_tear)
{
	size_t size;
	char *bytes;

	save(layouts[0]);
	shell_ok("(head -c 9 t | gzip; gzip </dev/null; tail -c +10 t | gzip) >t.gz");
	ck_assert_str_eq(read_all("t.gz"), BOTH);

	bytes = read_file("t.gz", &size);
	save_bytes("torn", bytes, size - 4);
	assert_contains(read_all("torn"), BOTH " | torn is cut short");
	bytes[size - 6] ^= 1;
	save_bytes("bad", bytes, size);
	assert_contains(read_all("bad"), "error: bad: the gzip data is damaged before byte");
}

TEST(sorting_goes_on_beyond_memory)
{
	enum {
		COUNT = 90000 /* more than two batches, and than there may be sites */
	};
	g_autoptr(GString) json = g_string_new(nullptr);
	g_autoptr(GString) expected = g_string_new(nullptr);

	for (unsigned i = 0; i < COUNT; i++) {
		unsigned n = (unsigned)((uint64_t)i * 7919 % COUNT);

		g_string_append_printf(json, "{'ph':'X','name':'n%u','ts':%u,'dur':1}\n", n, n);
		g_string_append_printf(expected, " [n%u@%u ]@%u", i, i * 1000, i * 1000 + 1000);
	}
	ck_assert(g_str_equal(read_all(save(json->str)), expected->str + 1));

	g_setenv("TMPDIR", "missing", true);
	assert_contains(read_all("t"), "error: cannot use a temporary file in missing");
}
