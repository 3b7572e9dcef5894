/* Chrome JSON must give what Perfetto's format gives, so most tests play to both encoders. */
#include <malloc.h>
#include <math.h>

#include "proto/json/encoder.h"
#include "proto/json/flows.h"
#include "proto/json/value.h"
#include "tests/support/trace.h"
#include "tests/unit/stage.h"

#define FLOWS                                                                                     \
	"SELECT o.name || '>' || i.name FROM flow JOIN slice o ON o.id = slice_out JOIN slice i " \
	"ON i.id = slice_in ORDER BY 1"
#define SPANS                                                                                   \
	"SELECT name || ' ' || ts || '+' || dur || ' depth ' || depth FROM event ORDER BY ts, " \
	"depth, name"
#define COUNTERS                                                                                \
	"SELECT pid || ' ' || replace(k.name, ' value', '') || ' ' || ts || ' ' || value FROM " \
	"counter JOIN "                                                                         \
	"process_counter_track k ON k.id = track_id JOIN process USING (upid) ORDER BY ts"
#define ARGUMENTS "SELECT ts || ' ' || name || ' ' || args FROM event ORDER BY 1"
#define SOURCES                                                                                  \
	"SELECT s.name || ' ' || display_value FROM slice s JOIN args USING (arg_set_id) WHERE " \
	"key GLOB '*source.file_name' OR key GLOB '*source.line_number' ORDER BY 1"
#define EVERYTHING                                                                                 \
	SPANS, FLOWS, COUNTERS, ARGUMENTS, SOURCES,                                                \
		"SELECT name || ' ' || category || ' ' || ifnull(thread_dur, 0) FROM slice ORDER " \
		"BY 1",                                                                            \
		"SELECT pid || ' ' || name FROM process WHERE pid > 0 ORDER BY 1"

static const char *encode(enum format_kind kind, void (*script)(void), const char *path)
{
	stage_start(kind);
	script();
	return stage_finish(path);
}

/* Leaves the JSON in out.json. */
static void assert_same_in_both_formats(void (*script)(void))
{
	const char *json = encode(FORMAT_CHROME_JSON, script, "out.json");
	g_autoptr(GString) checked = g_string_new(nullptr);
	char **actual, **expected;

	ck_assert(g_utf8_validate(json, -1, nullptr));
	ck_assert(json_value_append_exact(checked, (struct text){ json, strlen(json) }));
	encode(FORMAT_PERFETTO, script, "out.pftrace");
	actual = query_trace("out.json", EVERYTHING);
	expected = query_trace("out.pftrace", EVERYTHING);
	for (size_t i = 0; expected[i]; i++)
		assert_same_lines(actual[i], expected[i]);
}

static void play_threads(void)
{
	const uint64_t late = 999999999999999; /* eleven days */
	struct thread *worker = add_thread(11, "worker");
	struct thread *whole = add_thread(0, "");

	play(EVENT_BEGIN, 5, "outer", WITH(WORD(CPU_TIME, "", 1001)));
	play(EVENT_BEGIN, 5, "empty", .category = "a,b");
	play(EVENT_END, 5, "empty", .category = "a,b", SINCE(5));
	play(EVENT_INSTANT, 1000000, "tick");
	play(EVENT_BEGIN, 1000001, "open", ON(worker));
	play(EVENT_INSTANT, 1000002, nullptr, ON(worker), .event.site = &site_events_lost,
	     WITH(WORD(UINT, "count", 3)));
	play(EVENT_INSTANT, 7, nullptr, ON(whole), .event.site = &site_history_starts,
	     WITH(WORD(UINT, "overwritten", 9)));
	play(EVENT_END, late, "outer", SINCE(5), WITH(WORD(CPU_TIME, "", 2003)));
	play(EVENT_INSTANT, late + 1, "other", ON(add_process(0, 20, "second")));
	thread_rename(worker, "renamed");
	process_rename(worker->process, "new \"app\"");
}

TEST(threads_and_names)
{
	assert_same_in_both_formats(play_threads);
	assert_trace("out.json",
		     "SELECT thread || ' of ' || process FROM event WHERE name = 'open'",
		     "renamed of new \"app\"", "SELECT thread_dur FROM slice WHERE name = 'outer'",
		     "1002", "SELECT pid FROM event WHERE tid IS NULL", "10");
}

static void play_arguments(void)
{
	play(EVENT_BEGIN, 10, "numbers", .event.context = 4, .event.group = 5,
	     WITH(WORD(INT, "min", INT64_MIN), WORD(UINT, "max", UINT64_MAX), WORD(BOOL, "yes", 1),
		  WORD(POINTER, "at", 0xbeef), REAL("third", 1.0 / 3), REAL("whole", 2),
		  REAL("nan", NAN), REAL("inf", INFINITY), WORD(INT, "ts", 1),
		  WORD(INT, "source", 2)));
	play(EVENT_END, 20, "numbers", SINCE(10), .event.flags = EVENT_TRUNCATED,
	     WITH(WORDS(STRING, "result", "ok")));
	play(EVENT_INSTANT, 30, "text", .event.name = TEXT("run\0time\xff"),
	     WITH(WORDS(STRING, "k\"\xff", "}]\\\"\n\0\xff\\"), WORDS(STRING, "empty", ""),
		  WORDS(JSON, "tree",
			"{\"a\":[null,{},[],1e999,\"\\u0000x\"],\"b\":18446744073709551615}"),
		  WORDS(JSON, "bad", "{oops"), WORDS(JSON, "half", "\"\\ud800\""),
		  WORDS(JSON, "scalar", "4")));
}

TEST(no_argument_vanishes)
{
	assert_same_in_both_formats(play_arguments);
	assert_trace("out.json", "SELECT count(*) FROM argument", "25",
		     "SELECT value FROM argument WHERE key = 'max'", "18446744073709551615");
}

TEST(tiny_double_does_not_spoil_its_event)
{
	stage_start(FORMAT_CHROME_JSON);
	play(EVENT_INSTANT, 1, "tiny", WITH(REAL("x", 1e-310)));
	stage_finish("out.json");
	assert_trace("out.json", "SELECT CAST(value AS REAL) > 0 FROM argument WHERE key = 'x'",
		     "1");
}

static void play_counters(void)
{
	play(EVENT_COUNTER, 10, "depth", .event.context = 1, WITH(WORD(INT, "value", -3)));
	play(EVENT_COUNTER, 20, "depth", WITH(REAL("value", 0.25), WORDS(STRING, "why", "x")));
	play(EVENT_COUNTER, 30, "depth", WITH(REAL("value", NAN)));
	play(EVENT_COUNTER, 40, "depth", .event.name = TEXT("free bytes"),
	     WITH(WORD(UINT, "value", UINT64_MAX)));
	play(EVENT_COUNTER, 50, "depth", ON(add_process(0, 20, "second")),
	     WITH(WORD(INT, "value", 1)));
}

TEST(counters_belong_to_their_process)
{
	assert_same_in_both_formats(play_counters);
	assert_trace("out.json", "SELECT count(*) FROM process_counter_track", "3");
}

static void play_tracks(void)
{
	struct thread *worker = add_thread(11, "worker");
	struct track first = { TRACK_ASYNC, 1, "get", 0 }, second = { TRACK_ASYNC, 2, "get", 0 };
	struct track fiber = { TRACK_FIBER, 1, "green", 0 };

	play(EVENT_BEGIN, 10, "own");
	play(EVENT_BEGIN, 11, "get", IN(&first), WITH(WORD(INT, "n", 1)));
	play(EVENT_BEGIN, 12, "get", IN(&second), .event.name = TEXT("get /x"));
	play(EVENT_BEGIN, 13, "parse", IN(&first), ON(worker));
	play(EVENT_INSTANT, 14, "header", IN(&first));
	play(EVENT_END, 15, "parse", IN(&first), SINCE(13));
	play(EVENT_END, 16, "get", IN(&first), SINCE(11), WITH(WORD(INT, "status", 200)));
	stage_drop_track(&first, false);
	play(EVENT_END, 17, "get", IN(&second), SINCE(12), .event.name = TEXT("get /x"));
	play(EVENT_END, 18, "own", SINCE(10));

	play(EVENT_COMPLETE, 20, "queued", SINCE(15), WITH(WORD(INT, "n", 2)));
	play(EVENT_COMPLETE, 21, "queued", SINCE(17));
	play(EVENT_COMPLETE, 22, "queued", SINCE(1));

	for (uint64_t time = 30; time < 50; time += 10) {
		play(EVENT_BEGIN, time, "task", IN(&fiber));
		play(EVENT_BEGIN, time + 1, "query", IN(&fiber), .category = "db", ON(worker));
		play(EVENT_END, time + 2, "query", IN(&fiber), .category = "db", SINCE(time + 1));
		play(EVENT_END, time + 3, "task", IN(&fiber), SINCE(time));
		stage_drop_track(&fiber, false);
	}

	play(EVENT_BEGIN, 60, "abandoned", IN(&first));
	stage_drop_track(&first, true);
	play(EVENT_BEGIN, 61, "unfinished", IN(&first));
}

TEST(async_spans_fibers_and_completes)
{
	assert_same_in_both_formats(play_tracks);
	assert_trace("out.json",
		     "SELECT DISTINCT thread || ' ' || tid FROM event WHERE ts BETWEEN 30 AND 50",
		     "green 5000000", "SELECT DISTINCT track FROM event WHERE ts IN (11, 13, 14)",
		     "get");
}

static void play_long_operation(void)
{
	struct track track = { TRACK_ASYNC, 1, "stream", 0 };
	size_t before = format_pending(rig.format);

	play(EVENT_BEGIN, 1, "stream", IN(&track));
	for (uint64_t time = 2; time < 200; time++)
		play(EVENT_INSTANT, time, "chunk", IN(&track));
	ck_assert_uint_gt(format_pending(rig.format), before + 1000);
	play(EVENT_END, 200, "stream", IN(&track), SINCE(1));
}

TEST(long_async_span_is_not_held_back)
{
	assert_same_in_both_formats(play_long_operation);
}

static void play_flows(void)
{
	struct thread *whole = add_thread(0, ""), *other = add_process(0, 20, "second");
	struct track async = { TRACK_ASYNC, 1, "async", 0 }, fiber = { TRACK_FIBER, 1, "green", 0 };

	play(EVENT_BEGIN, 10, "a", WITH(FLOW(1), FLOW(2), WORD(GLOBAL_FLOW, "", 1), FLOW_END(9)));
	play(EVENT_INSTANT, 11, "b", WITH(FLOW(1)));
	play(EVENT_END, 12, "a", SINCE(10), WITH(FLOW(3)));
	play(EVENT_INSTANT, 13, "c", ON(other), WITH(FLOW(1), WORD(GLOBAL_FLOW_END, "", 1)));
	play(EVENT_BEGIN, 14, "d", IN(&async));
	play(EVENT_INSTANT, 15, "quiet", IN(&async));
	play(EVENT_END, 16, "d", IN(&async), SINCE(14), WITH(FLOW_END(1), FLOW_END(3)));
	play(EVENT_COMPLETE, 20, "e", SINCE(17), WITH(FLOW(1), FLOW(2)));
	play(EVENT_COMPLETE, 21, "f", SINCE(18), WITH(FLOW_END(1)));
	play(EVENT_INSTANT, 22, "g", IN(&fiber), WITH(FLOW(2)));
	play(EVENT_INSTANT, 23, "h", ON(whole), WITH(FLOW_END(2)));
}

TEST(flows_on_every_kind_of_event)
{
	assert_same_in_both_formats(play_flows);
	assert_trace("out.json", FLOWS, "a>b\na>c\na>d\na>e\nb>d\ne>f\ne>g\ng>h");
}

static void play_late_flows(void)
{
	struct thread *late = add_thread(11, "late");

	play(EVENT_BEGIN, 50, "x");
	play(EVENT_INSTANT, 51, "y", WITH(FLOW(1), FLOW_END(2)));
	play(EVENT_END, 60, "x", SINCE(50), WITH(FLOW_END(3)));
	play(EVENT_INSTANT, 70, "z", WITH(FLOW_END(1)));
	play(EVENT_INSTANT, 10, "p", ON(late), WITH(FLOW(1), FLOW(2), FLOW(3)));
	play(EVENT_INSTANT, 20, "q", ON(late), WITH(FLOW(2)));
	play(EVENT_INSTANT, 65, "r", ON(late), WITH(FLOW(1)));
}

TEST(flows_follow_time_and_not_arrival)
{
	assert_same_in_both_formats(play_late_flows);
	assert_trace("out.json", FLOWS, "p>q\np>x\np>y\nq>y\nr>z\ny>r");
}

/* Everything on top of everything else, with many equal times and few flow ids. */
static void play_at_random(void)
{
	enum {
		STACKS = 8,
		DEPTH_MAX = 4
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct thread *threads[] = { main_thread, add_thread(11, "worker") };
	struct {
		struct track track;
		unsigned depth;
		struct cue open[DEPTH_MAX];
	} *stacks = kept(g_malloc0_n(STACKS, sizeof(*stacks)));
	uint64_t time = 100;

	for (unsigned i = 0; i < 3000; i++) {
		unsigned which = g_rand_int(random) % STACKS, action = g_rand_int(random) % 6;
		typeof(stacks) stack = &stacks[which];
		struct cue cue = { .name = formatted("e%u", i), .event.kind = EVENT_INSTANT };

		time += g_rand_int(random) % 2;
		if (action < 2 && stack->depth < DEPTH_MAX) {
			cue.event = (struct event){ .kind = EVENT_BEGIN, .start = time };
			stack->open[stack->depth++] = cue;
		} else if (action < 4 && stack->depth > 0) {
			cue = stack->open[--stack->depth];
			cue.event.kind = EVENT_END;
		} else if (action == 4) {
			cue.event = (struct event){ .kind = EVENT_COMPLETE, .start = time };
		}
		cue.event.time = time + (action == 4 ? g_rand_int(random) % 50 : 0);
		cue.event.thread = threads[which % 2];
		if (which >= 2 && action != 4) {
			stack->track = (struct track){ which < 4 ? TRACK_FIBER : TRACK_ASYNC, which,
						       "track", stack->track.sink_word };
			cue.event.track = &stack->track;
		}
		if (g_rand_int(random) % 4 == 0) {
			cue.extras[0] = (struct extra)FLOW(g_rand_int(random) % 3);
			cue.extras[1] = (struct extra)FLOW(3 + g_rand_int(random) % 3);
			cue.extras[g_rand_int(random) % 2].type += g_rand_int(random) % 2;
		}
		play_cue(cue);
		if (cue.event.track && stack->depth == 0)
			stage_drop_track(&stack->track, false);
	}
}

TEST(random_events)
{
	assert_same_in_both_formats(play_at_random);
}

static size_t heap_size(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

TEST(memory_does_not_grow_with_new_ids)
{
	const uint64_t round = 2 * (uint64_t)FLOWS_REMEMBERED;
	size_t settled = 0;

	stage_start(FORMAT_CHROME_JSON);
	for (uint64_t id = 1; id <= 3 * round; id++) {
		struct track track = { id % 2 ? TRACK_ASYNC : TRACK_FIBER, id, "job", 0 };

		play(EVENT_INSTANT, id, "job", IN(&track), WITH(FLOW(id)));
		stage_drop_track(&track, false);
		g_string_free(format_take(rig.format, g_string_new(nullptr)), true);
		if (id == round)
			settled = heap_size();
	}
	ck_assert_uint_le(heap_size(), settled + settled / 4);
	assert_contains(stage_finish("out.json"), "\"events\":7");
}

TEST(gone_thread_may_still_have_events)
{
	stage_start(FORMAT_CHROME_JSON);
	play(EVENT_INSTANT, 1, "early");
	thread_rename(main_thread, "last name");
	rig.sink->thread_gone(rig.sink, main_thread);
	play(EVENT_INSTANT, 2, "late");
	rig.sink->process_gone(rig.sink, main_thread->process);
	ck_assert_uint_eq(main_thread->refs, 1);
	stage_finish("out.json");
	assert_trace("out.json", "SELECT thread FROM event", "last name\nlast name");
}

TEST(empty_trace_loads)
{
	stage_start(FORMAT_CHROME_JSON);
	stage_finish("out.json");
	assert_trace("out.json", "SELECT count(*) FROM slice", "0");
}

TEST(file_cut_inside_a_line_loads)
{
	const char *json = encode(FORMAT_CHROME_JSON, play_arguments, "whole.json");
	struct encoder *encoder = chrome_encoder_new(&(struct encoder_options){});
	char *line = strstr(json, "{\"ph\":\"i\""), *cut = strstr(line, "}]") + 3;

	ck_assert_uint_eq(encoder->whole_prefix(json, (size_t)(cut - json)), (size_t)(line - json));
	encoder->free(encoder);
	*cut = '\0';
	write_file("out.json", json);
	assert_trace("out.json", SPANS, "numbers 10+10 depth 0");
}
