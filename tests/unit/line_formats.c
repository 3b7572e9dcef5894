/* The formats of `tracectl tail`, `tail --json` and `record --systrace`. */
#include <math.h>

#include "shm/clock.h"
#include "tests/support/trace.h"
#include "tests/unit/stage.h"

static const char *encode_sample(enum format_kind kind)
{
	struct track async = { TRACK_ASYNC, UINT64_MAX, "get", 0 };
	struct track fiber = { TRACK_FIBER, 2, "green", 0 };

	stage_start(kind);
	play(EVENT_BEGIN, 1000, "work", .event.context = 3,
	     WITH(WORD(CPU_TIME, "", 70), WORD(UINT, "big", 1ULL << 53),
		  WORD(POINTER, "at", 0xbeef), WORDS(JSON, "tree", "{ \"a\": null }"),
		  WORDS(STRING, "k\x1b", "v\n\xff")));
	play(EVENT_INSTANT, 2000, "tick", IN(&fiber), WITH(FLOW(1), WORD(GLOBAL_FLOW_END, "", 2)));
	play(EVENT_BEGIN, 3000, "get", IN(&async));
	play(EVENT_END, 3012, "get", IN(&async), SINCE(3000));
	play(EVENT_COUNTER, 4000, "load", WITH(REAL("value", 1.5), WORD(BOOL, "ok", 1)));
	play(EVENT_COMPLETE, 5000, "wait", SINCE(2500), .event.name = TEXT("a|b\n"));
	play(EVENT_END, 1251000, "work", SINCE(1000), .event.flags = EVENT_TRUNCATED);
	play(EVENT_INSTANT, 1252000, nullptr, ON(add_thread(0, "")),
	     .event.site = &site_history_starts);
	return stage_finish("out.txt");
}

TEST(lines_are_aligned_and_escaped)
{
	g_autoptr(GRegex) time = g_regex_new("^\\d\\d:\\d\\d:\\d\\d\\.\\d{6}  app\\[10\\] {11}",
					     G_REGEX_MULTILINE, 0, nullptr);

	assert_same_lines(
		kept(g_regex_replace(time, encode_sample(FORMAT_LINES), -1, 0, "", 0, nullptr)),
		"main[10]          cat       begin     work  big=9007199254740992  at=0xbeef"
		"  tree={\"a\":null}  k\\x1b=\"v\\n\uFFFD\"  context=3\n"
		"main[10]          cat       instant   tick  (flow 0x1)  (global flow end 0x2)"
		"  (fiber 0x2 green)\n"
		"main[10]          cat       begin     get  (async 0xffffffffffffffff)\n"
		"main[10]          cat       end       get  12 ns  (async 0xffffffffffffffff)\n"
		"main[10]          cat       counter   load = 1.5  ok=true\n"
		"main[10]          cat       complete  a|b\\n  2.5 us\n"
		"main[10]          cat       end       work  1.25 ms  truncated=true\n"
		"-                 tracedd   instant   tracedd: history starts\n");
}

TEST(lines_have_the_wall_clock_time)
{
	const uint64_t day = NS_PER_S * 24 * 3600,
		       wanted = NS_PER_S * (3600 + 2 * 60 + 3) + NS_PER_S / 2;

	stage_start(FORMAT_LINES);
	g_setenv("TZ", "UTC", true);
	tzset();
	play(EVENT_INSTANT, clock_now() + day - clock_ns(CLOCK_REALTIME) % day + wanted,
	     "tomorrow");
	assert_contains(stage_finish("out.txt"), "01:02:");
}

#define ORIGIN "\"pid\":10,\"tid\":10,\"process\":\"app\",\"thread\":\"main\",\"file\":\"app.c\","

TEST(json_lines_follow_the_schema)
{
	char **lines = lines_of(encode_sample(FORMAT_JSON_LINES));

	ck_assert_str_eq(
		lines[0],
		"{\"time_ns\":1000,\"type\":\"begin\",\"category\":\"cat\",\"name\":"
		"\"work\"," ORIGIN
		"\"line\":1,\"cpu_ns\":70,\"args\":{\"big\":\"9007199254740992\",\"at\":\"0xbeef\","
		"\"tree\":{\"a\":null},\"k\\u001b\":\"v\\n\uFFFD\",\"context\":3}}");
	assert_contains(lines[1],
			",\"track\":{\"type\":\"fiber\",\"id\":\"0x2\",\"name\":\"green\"},"
			"\"flows\":[{\"id\":\"0x1\",\"global\":false,\"end\":false},"
			"{\"id\":\"0x2\",\"global\":true,\"end\":true}],\"args\":{}}");
	assert_contains(
		lines[3],
		",\"duration_ns\":12,\"track\":{\"type\":\"async\",\"id\":\"0xffffffffffffffff\"");
	assert_contains(lines[4], ",\"value\":1.5,\"args\":{\"ok\":true}}");
	assert_contains(lines[5], "\"type\":\"complete\",\"category\":\"cat\",\"name\":\"a|b\\n\"");
	assert_contains(lines[7], "\"tid\":0,\"process\":\"app\",\"thread\":\"\",\"args\":{}}");
	ck_assert_ptr_null(lines[8]);
}

TEST(atrace_lines_name_their_tracks)
{
	const char *text = encode_sample(FORMAT_ATRACE);

	ck_assert(g_regex_match_simple("^trace_event_clock_sync: parent_ts=\\d+\\.\\d{6}\n", text,
				       0, 0));
	assert_same_lines(strchr(text, '\n') + 1, "G|10|main 10|work|1\n"
						  "N|10|green|tick\n"
						  "S|10|get|255\n"
						  "F|10|get|255\n"
						  "C|10|load|2\n"
						  "N|10|main 10|a\\x7cb\\n (2.5 us)\n"
						  "H|10|main 10|1\n"
						  "N|10|app|tracedd: history starts\n");
}

/* As the kernel shows lines that a thread of another process wrote, a microsecond apart. */
static void write_as_ftrace(const char *path, const char *text)
{
	g_autoptr(GString) trace = g_string_new("# tracer: nop\n#\n");
	unsigned microsecond = 0;

	for (char **line = lines_of(text); *line; line++) {
		ck_assert_uint_lt(strlen(*line), 1000);
		ck_assert(g_utf8_validate(*line, -1, nullptr));
		g_string_append_printf(trace,
				       " tracedd-99 [000] ..... 1.%06u: tracing_mark_write: %s\n",
				       microsecond++, *line);
	}
	write_file(path, trace->str);
}

TEST(atrace_lines_import_with_their_nesting)
{
	struct track async = { TRACK_ASYNC, 1, "get", 0 };
	const char *huge = "";

	stage_start(FORMAT_ATRACE);
	for (int i = 0; i < 10; i++)
		huge = formatted("%s日|%s", huge, huge);
	play(EVENT_BEGIN, 1, "outer");
	thread_rename(main_thread, "renamed");
	play(EVENT_BEGIN, 2, "");
	play(EVENT_BEGIN, 3, "get", IN(&async));
	play(EVENT_BEGIN, 4, "get", IN(&async));
	play(EVENT_END, 5, "");
	play(EVENT_END, 6, "get", IN(&async));
	play(EVENT_END, 7, "get", IN(&async));
	play(EVENT_END, 8, "outer");
	play(EVENT_COUNTER, 9, "n", WITH(REAL("value", NAN)));
	play(EVENT_COUNTER, 9, "n", WITH(REAL("value", -2.6)));
	play(EVENT_INSTANT, 10, huge);
	write_as_ftrace("out.systrace", stage_finish("out.txt"));

	assert_trace("out.systrace",
		     "SELECT pid || ' ' || track || ': ' || substr(name, 1, 10) || ' ' || (dur / "
		     "1000) || ' ' || depth FROM event ORDER BY ts",
		     "10 main 10: outer 7 0\n10 main 10: (unnamed) 3 1\n10 get: get 4 0\n10 get: "
		     "get 2 0\n10 renamed 10: 日\\x7c日\\x7c 0 0",
		     "SELECT value FROM counter", "-3.0");
}
