/* `tracectl report` on traces whose every number is known. Times in them are microseconds. */
#include "tests/support/daemon.h"
#include "tests/support/trace.h"

#define HEADING "category,name,count,total_ns,self_ns,p50_ns,p99_ns,max_ns,max_at"
#define SPAN(tid, category, name, start, duration, args)                                       \
	"{'ph':'X','pid':7,'tid':" #tid ",'cat':'" category "','name':'" name "','ts':" #start \
	",'dur':" #duration ",'args':{" args "}},"
#define NAMED(what, tid, name) \
	"{'ph':'M','pid':7,'tid':" #tid ",'name':'" what "_name','args':{'name':'" name "'}},"

/* Single quotes stand for double ones, and the events end with a comma. */
static void write_trace(const char *path, const char *events)
{
	write_file(path,
		   g_strdelimit(formatted("[%.*s]", (int)strlen(events) - 1, events), "'", '"'));
}

static void write_shop(void)
{
	static const char *const events[] = {
		NAMED("process", 7, "shop"),          NAMED("thread", 7, "main"),
		NAMED("thread", 8, "clerk"),          SPAN(7, "app", "request", 1000, 100, ""),
		SPAN(7, "db", "query", 1010, 60, ""), SPAN(7, "db", "query", 1020, 10, ""),
		SPAN(8, "db", "query", 2000, 30, ""), nullptr,
	};

	write_trace("shop.json", kept(g_strjoinv("", (char **)events)));
}

static const struct {
	const char *options, *out;
} views[] = {
	{ "", "  SELF   SHARE   TOTAL  COUNT     P50     P99     MAX  CATEGORY/NAME\n"
	      "90.0us   69.2%  90.0us      3  30.1us  60.0us  60.0us  db/query\n"
	      "40.0us   30.8%   100us      1   100us   100us   100us  app/request\n" },
	{ "--csv", HEADING "\n"
			   "db,query,3,90000,90000,30080,60000,60000,1010000\n"
			   "app,request,1,100000,40000,100000,100000,100000,1000000\n" },
	{ "--json -c app", "[\n{\"category\":\"app\",\"name\":\"request\",\"count\":1,"
			   "\"total_ns\":100000,\"self_ns\":40000,\"p50_ns\":100000,"
			   "\"p99_ns\":100000,\"max_ns\":100000,\"max_at\":1000000}\n]\n" },
	{ "--tree", "  SELF   SHARE   TOTAL  COUNT  CATEGORY/NAME\n"
		    "40.0us   76.9%   100us      1  app/request\n"
		    "50.0us   46.2%  60.0us      1    db/query\n"
		    "10.0us    7.7%  10.0us      1      db/query\n"
		    "30.0us   23.1%  30.0us      1  db/query\n" },
	{ "--stacks", "app/request 40000\n"
		      "app/request;db/query 50000\n"
		      "app/request;db/query;db/query 10000\n"
		      "db/query 30000\n" },
	{ "--stacks --by process --min-duration 70us", "shop[7];app/request 40000\n" },
	{ "--by thread -c db",
	  "shop[7] main[7]: 60.0us, 66.7%\n"
	  "  SELF   SHARE   TOTAL  COUNT     P50     P99     MAX  CATEGORY/NAME\n"
	  "60.0us   66.7%  60.0us      2  10.0us  60.0us  60.0us  db/query\n"
	  "\n"
	  "shop[7] clerk[8]: 30.0us, 33.3%\n"
	  "  SELF   SHARE   TOTAL  COUNT     P50     P99     MAX  CATEGORY/NAME\n"
	  "30.0us   33.3%  30.0us      1  30.0us  30.0us  30.0us  db/query\n" },
	{ "--csv --by thread -c db",
	  HEADING ",pid,process,tid,thread\n"
		  "db,query,2,60000,60000,10000,60000,60000,1010000,7,shop,7,main\n"
		  "db,query,1,30000,30000,30000,30000,30000,2000000,7,shop,8,clerk\n" },
	{ "--csv --tree --until 1030000ns",
	  HEADING ",depth,path\n"
		  "app,request,0,,0,,,,,0,app/request\n"
		  "db,query,0,,0,,,,,1,\"app/request;db/query\"\n"
		  "db,query,1,10000,10000,10000,10000,10000,1020000,2,"
		  "\"app/request;db/query;db/query\"\n" },
	/* The children that ended before the window are still not the request's own time. */
	{ "--stacks --since 1080000ns", "app/request 40000\ndb/query 30000\n" },
	{ "--stacks --last 950us", "app/request 40000\ndb/query 30000\n" },
};

TEST_EACH(each_view_is_exact, views)
{
	struct result result;

	write_shop();
	result = shell_ok("tracectl report shop.json %s", views[_i].options);
	ck_assert_str_eq(result.out, views[_i].out);
	ck_assert_str_eq(result.err, "");
}

static const struct {
	const char *arguments;
	int status;
	const char *message;
} refusals[] = {
	{ "shop.json -c net", 1, "selects none of their categories: 'app', 'db'" },
	{ "shop.json --min-duration 1s", 1, "lower --min-duration" },
	{ "shop.json --since 3000000ns", 1, "only from 1030000 to 2030000" },
	{ "shop.json --context 6", 1, "none has that context" },
	{ "shop.json -p 9", 1, "matches -p" },
	{ "instants.json", 1, "only instants and counters" },
	{ "open.json", 1, "left out 1 open" },
	{ "absent.json", 1, "absent.json" },
	{ "shop.json --baseline open.json --fail-above 5%", 1, "no spans to report in open.json" },
	{ "", 2, "needs a FILE" },
	{ "shop.json --csv --json", 2, "give one of them" },
	{ "shop.json --by colour", 2, "expected thread, process or context" },
	{ "shop.json --fail-above 10%", 2, "needs --baseline" },
	{ "shop.json --baseline shop.json --tree", 2, "--baseline compares" },
	{ "shop.json --baseline shop.json --fail-above 0.1", 2, "a fraction or a percentage" },
	{ "shop.json --baseline shop.json --fail-above -5%", 2, "expected a percentage" },
	{ "shop.json --baseline shop.json --fail-above nan", 2, "expected a percentage" },
};

TEST_EACH(a_refusal_says_why, refusals)
{
	struct result result;

	write_shop();
	write_trace("instants.json", "{'ph':'i','pid':7,'tid':7,'name':'tick','ts':1},");
	write_trace("open.json", "{'ph':'B','pid':7,'tid':7,'name':'main','ts':1},");
	result = shell("tracectl report %s", refusals[_i].arguments);
	ck_assert_int_eq(result.status, refusals[_i].status);
	assert_contains(result.err, refusals[_i].message);
	ck_assert_str_eq(result.out, "");
}

TEST(names_stay_text_in_every_form)
{
	write_trace("odd.json", SPAN(7, "a,b", "=1+2", 0, 3, "")          //
		    SPAN(7, "c", "say \\'hi\\';\\n\\u001b[2J", 10, 2, "") //
		    SPAN(7, "#c", "job 42", 20, 1, ""));

	ck_assert_str_eq(shell_ok("tracectl report odd.json --csv").out,
			 HEADING "\n"
				 "\"a,b\",\"'=1+2\",1,3000,3000,3000,3000,3000,0\n"
				 "c,\"say \"\"hi\"\";\n\033[2J\",1,2000,2000,2000,2000,2000,10000\n"
				 "#c,job 42,1,1000,1000,1000,1000,1000,20000\n");
	ck_assert_str_eq(shell_ok("tracectl report odd.json --stacks").out,
			 "a,b/=1+2 3000\n"
			 "c/say \"hi\"\\x3b\\n\\x1b[2J 2000\n"
			 "_#c/job_42 1000\n");
	assert_contains(shell_ok("tracectl report odd.json").out, "c/say \"hi\";\\n\\x1b[2J\n");
	require_tool("jq");
	ck_assert_str_eq(shell_ok("tracectl report odd.json --json | jq -r '.[].name'").out,
			 "=1+2\nsay \"hi\";\n\033[2J\njob 42\n");
}

/* ---- Against a baseline ---- */

/* Requests of `own` microseconds, plus `queries` queries of 50 each. */
static void write_run(const char *path, int requests, int own, int queries)
{
	g_autoptr(GString) events = g_string_new(nullptr);

	for (int i = 0; i < requests; i++) {
		g_string_append_printf(events,
				       "{'ph':'X','pid':%d,'tid':1,'cat':'app','name':'request',"
				       "'ts':%d,'dur':%d},",
				       requests, 1000 * i, own + 50 * queries);
		for (int j = 0; j < queries; j++)
			g_string_append_printf(
				events,
				"{'ph':'X','pid':%d,'tid':1,'cat':'db','name':'query',"
				"'ts':%d,'dur':50},",
				requests, 1000 * i + 1 + 50 * j);
	}
	write_trace(path, events->str);
}

/* The baseline has 10 requests of 100 microseconds, each with one query. */
static const struct {
	int requests, own, queries;
	const char *limit, *failure;
} gates[] = {
	{ 40, 50, 1, "0", nullptr },
	{ 3, 60, 1, "10%", nullptr },
	{ 3, 61, 1, "10", "app/request got slower: from 100us to 111us a call, +11.0%" },
	{ 3, 61, 1, "'11 %'", nullptr },
	{ 10, 53, 1, "2.5%", "app/request got slower" },
	{ 10, 51, 1, "0.5% --by thread", "app/request got slower" },
	{ 10, 50, 2, "10%", "app/request got slower" },
	{ 10, 10, 1, "10%", nullptr },
	{ 10, 50, 0, "10%", "db/query vanished" },
	{ 10, 50, 0, "10% -c app", nullptr },
};

TEST_EACH(the_gate_judges_time_per_call, gates)
{
	struct result result;

	write_run("old.json", 10, 50, 1);
	write_run("new.json", gates[_i].requests, gates[_i].own, gates[_i].queries);
	result = shell("tracectl report new.json --baseline old.json --fail-above %s",
		       gates[_i].limit);
	ck_assert_int_eq(result.status, gates[_i].failure != nullptr);
	assert_contains(result.err, gates[_i].failure ? gates[_i].failure : "passed");
	assert_contains(result.out, "app/request");
}

TEST(a_comparison_shows_what_changed_and_fails_on_nothing)
{
	write_run("with.json", 10, 50, 1);
	write_run("without.json", 4, 150, 0);
	ck_assert_str_eq(shell_ok("tracectl report without.json --baseline with.json").out,
			 "               OLD     NEW    OLD    NEW\n"
			 "    CHANGE    MEAN    MEAN  CALLS  CALLS  CATEGORY/NAME\n"
			 "  vanished  50.0us       -     10      0  db/query\n"
			 "    +50.0%   100us   150us     10      4  app/request\n");
	ck_assert_str_eq(
		shell_ok("tracectl report with.json --baseline without.json --fail-above 1 --csv")
			.out,
		"category,name,status,change_percent,measure,old_mean_ns,new_mean_ns,old_count,"
		"new_count,old_self_ns,new_self_ns\n"
		"app,request,faster,-33.33,total,150000.00,100000.00,4,10,600000,500000\n"
		"db,query,new,,total,,50000.00,0,10,0,500000\n");
}

TEST(a_folded_span_has_no_durations_and_is_compared_by_self_time)
{
	struct result result;

	write_run("old.json", 10, 50, 1);
	write_trace("new.json", SPAN(7, "app", "request", 0, 100,
				     "'folded.db/query.count':1,'folded.db/query.self_ns':70000"));
	assert_contains(shell_ok("tracectl report new.json --csv").out,
			"db,query,1,,70000,,,,\napp,request,1,100000,30000,");
	assert_contains(shell_ok("tracectl report new.json --json").out,
			"\"total_ns\":null,\"self_ns\":70000,\"p50_ns\":null");

	result = shell("tracectl report new.json --baseline old.json --fail-above 10%%");
	ck_assert_int_eq(result.status, 1);
	assert_contains(result.out, "!   +40.0%* 50.0us  70.0us");
}

TEST(events_that_may_have_been_spans_are_owned_up_to)
{
	write_trace("t.json",
		    SPAN(7, "app", "request", 1, 9, "") "{'ph':'x','ts':2},{'Ph':'X','ts':3},"
							"{'ph':'E','ts':4},{'ph':'P','ts':5},");
	ck_assert_str_eq(shell_ok("tracectl report t.json").err,
			 "tracectl: t.json: left out events of unknown phase (1)\n"
			 "tracectl: t.json: left out events with no \"ph\" (1)\n"
			 "tracectl: t.json: left out ends without a begin (1)\n");
}
