/* What Perfetto's own importer makes of the encoder's files. */
#include <math.h>

#include "tests/support/trace.h"
#include "tests/unit/perfetto_rig.h"

#define FILE_NAME "out.pftrace"
#define SLICES "SELECT printf('%s %d+%d/%d', name, ts, dur, depth) FROM event "
#define OWNERS                                                                                    \
	"SELECT printf('%s: %s in %s', s.name, t.name, p.name) FROM slice s JOIN thread_track "   \
	"k ON k.id = s.track_id JOIN thread t USING (utid) JOIN process p USING (upid) ORDER BY " \
	"s.ts"
#define LOSS "SELECT sum(value) FROM stats WHERE name = 'traced_buf_trace_writer_packet_loss'"

static struct thread *start(void)
{
	rig_start((struct format_options){ .encoder.cpu_time = true });
	return add_process(0, 100, "server");
}

static void finish(void)
{
	rig_finish(FILE_NAME, (struct totals){});
}

static void mark(struct thread *thread, const char *name, uint64_t time)
{
	EMIT(thread, INSTANT, time, add_site(name), .flags = 0);
}

static void track_gone(struct track *track, bool open)
{
	rig.sink->track_gone(rig.sink, rig.process, track, open);
}

TEST(header_alone_opens_and_has_wall_time)
{
	start();
	rig_save(FILE_NAME);
	finish();
	assert_trace(FILE_NAME, "SELECT count(*) FROM metadata WHERE name = 'trace_uuid'", "1",
		     formatted("SELECT abs(to_realtime(ts) / 1000 - %" G_GINT64_FORMAT
			       ") < 3600e6 FROM clock_snapshot WHERE clock_name = 'REALTIME'",
			       g_get_real_time()),
		     "1");
}

TEST(spans_have_names_places_and_cpu_time)
{
	struct thread *thread = start(), *whole = add_thread(0, "");
	const struct site *outer = add_site_at("db,net", "outer", "src/a.c", 12);

	with_word(EXTRA_CPU_TIME, nullptr, 5000000000);
	EMIT(thread, BEGIN, 1000, outer, .name = TEXT("run\xff"));
	emit_span(thread, add_site_at("db", "nowhere", "", 0), 1100, 1200, nullptr);
	mark(thread, "soon", 1900);
	mark(thread, "late", 1300);
	with_word(EXTRA_CPU_TIME, nullptr, 5000000750);
	EMIT(thread, END, 2000, outer, .name = TEXT("run\xff"), .flags = EVENT_TRUNCATED);
	mark(whole, "everyone", 2500);
	EMIT(thread, BEGIN, 3000, outer, .context = 5, .group = 6);
	finish();

	assert_trace(
		FILE_NAME, SLICES "ORDER BY ts",
		"run\uFFFD 1000+1000/0\nnowhere 1100+100/1\nlate 1300+0/1\nsoon 1900+0/1\n"
		"everyone 2500+0/0\nouter 3000+-1/0",
		"SELECT printf('%s %s:%d', category, extract_arg(arg_set_id, 'source.file_name'),"
		" extract_arg(arg_set_id, 'source.line_number')) FROM slice WHERE ts <= 1300",
		"db,net src/a.c:12\ndb :0\ntest src/test.c:7",
		"SELECT args FROM event WHERE args != ''",
		"truncated=true\ncontext=5 context_group=6",
		"SELECT thread_dur FROM slice WHERE ts = 1000", "750",
		"SELECT name || ' ' || process FROM event WHERE tid IS NULL", "everyone server");
}

static void emit_arguments(struct thread *thread)
{
	with_word(EXTRA_INT, "int", (uint64_t)INT64_MIN);
	with_word(EXTRA_UINT, "uint", INT64_MAX);
	with_word(EXTRA_UINT, "huge", UINT64_MAX);
	with_word(EXTRA_BOOL, "bool", 0);
	with_word(EXTRA_POINTER, "pointer", 0xffff800000001000);
	with_double("double", 1.5);
	with_double("nan", NAN);
	with_double("inf", -INFINITY);
	with_text(EXTRA_STRING, "empty", TEXT(""));
	with_text(EXTRA_STRING, "bytes", TEXT("a\0b\xff\u00e9"));
	with_text(EXTRA_JSON, "json", TEXT("{\"a\":[1,null],\"b\":{}}"));
	with_text(EXTRA_JSON, "scalar", TEXT("42"));
	with_text(EXTRA_JSON, "malformed", TEXT("{\"a\":"));
	end_with_word(start_extra(EXTRA_INT, 0, TEXT("key\xff")), 1);
	with_word(EXTRA_INT, "", 2);
	with_word(EXTRA_INT, "http.reply.code", 3);
	with_word(EXTRA_INT, "http_reply_code", 4);
	end_with_word(start_extra(EXTRA_INT, 0, TEXT("http..")), 5);
	mark(thread, "arguments", 1000);
}

TEST(the_deepest_key_holds_the_longest_text)
{
	struct thread *thread = start();
	char *key = kept(g_strnfill(EVENT_KEY_MAX, '.'));

	with_text(EXTRA_STRING, key,
		  (struct text){ kept(g_strnfill(EVENT_TEXT_MAX, '\xff')), EVENT_TEXT_MAX });
	mark(thread, "large", 1000);
	finish();
	assert_trace(FILE_NAME, "SELECT key || length(value) FROM argument",
		     formatted("%s%d", key, EVENT_TEXT_MAX));
}

TEST(no_argument_vanishes)
{
	emit_arguments(start());
	finish();
	assert_trace(FILE_NAME, "SELECT key || '=' || value FROM argument ORDER BY key",
		     "=2\nbool=false\nbytes=a\uFFFDb\uFFFD\u00e9\ndouble=1.5\nempty=\n"
		     "http..=5\nhttp.reply.code=3\nhttp_reply_code=4\nhuge="
		     "18446744073709551615\ninf=-Infinity\nint=-9223372036854775808\n"
		     "json.a[0]=1\njson.a[1]=null\njson.b={}\nkey\uFFFD=1\nmalformed={\"a\":\n"
		     "nan=NaN\npointer=0xffff800000001000\nscalar=42\nuint=9223372036854775807");
}

static void emit_flows(struct thread *thread)
{
	const struct site *span = add_site("span");

	with_word(EXTRA_FLOW, nullptr, 1);
	with_word(EXTRA_GLOBAL_FLOW, nullptr, 1);
	mark(thread, "send", 2000);
	EMIT(thread, BEGIN, 2100, span, .flags = 0);
	with_word(EXTRA_FLOW_END, nullptr, 1);
	EMIT(thread, END, 2200, span, .start = 2100);
	with_word(EXTRA_FLOW, nullptr, 1);
	mark(thread, "again", 2300);

	thread = add_process(0, 200, "client");
	with_word(EXTRA_FLOW, nullptr, 1);
	mark(thread, "unrelated", 2400);
	with_word(EXTRA_GLOBAL_FLOW_END, nullptr, 1);
	mark(thread, "receive", 2500);
}

#define FLOWS                                                                             \
	"SELECT o.name || '>' || i.name FROM flow JOIN slice o ON o.id = slice_out JOIN " \
	"slice i ON i.id = slice_in ORDER BY i.ts"

TEST(flows_cross_processes_only_if_global)
{
	emit_flows(start());
	finish();
	assert_trace(FILE_NAME, FLOWS, "send>span\nsend>receive");
}

static void emit_counters(struct thread *thread)
{
	const struct site *queue = add_site("queue");

	with_word(EXTRA_INT, "value", (uint64_t)-3);
	EMIT(thread, COUNTER, 3000, queue, .flags = 0);
	with_double("value", 0.5);
	EMIT(add_thread(thread->tid + 1, "worker"), COUNTER, 3100, add_site("queue"), .context = 9);
	with_word(EXTRA_UINT, "value", UINT64_C(1) << 63);
	with_text(EXTRA_NAME, nullptr, TEXT("bytes"));
	EMIT(thread, COUNTER, 3200, queue, .name = TEXT("bytes"));
	with_double("value", NAN);
	EMIT(thread, COUNTER, 3300, queue, .flags = 0);
	with_word(EXTRA_INT, "value", 4);
	with_text(EXTRA_STRING, "why", TEXT("burst"));
	EMIT(thread, COUNTER, 3400, queue, .flags = 0);

	thread = add_process(0, 300, "other");
	with_word(EXTRA_INT, "value", 5);
	EMIT(thread, COUNTER, 3500, add_site("queue"), .flags = 0);
}

/* The importer of JSON appends the key to a counter's name. */
static const char counters[] =
	"SELECT printf('%d %s %g', pid, replace(k.name, ' value', ''), value) FROM counter c JOIN "
	"process_counter_track k ON k.id = c.track_id JOIN process USING (upid) ORDER BY ts";

TEST(counters_belong_to_process_and_name)
{
	emit_counters(start());
	finish();
	assert_trace(FILE_NAME, counters,
		     "100 queue -3\n100 queue 0.5\n100 bytes 9.22337e+18\n100 queue 4\n300 queue 5",
		     "SELECT count(*) FROM process_counter_track", "3",
		     "SELECT ts || ' ' || name || ' ' || args FROM event",
		     "3300 queue value=NaN\n3400 queue value=4 why=burst");
}

static void emit_operation(struct thread *thread, const char *name, uint64_t start, uint64_t end)
{
	struct track track = { TRACK_ASYNC, start, "request", 0 };

	emit_span(thread, add_site(name), start, end, &track);
	track_gone(&track, false);
}

static void emit_tracks(struct thread *thread)
{
	struct track left_open = { TRACK_ASYNC, 1, "request", 0 };
	struct track fiber = { TRACK_FIBER, 1, "fiber", 0 };

	emit_operation(thread, "a", 4000, 4100);
	emit_operation(thread, "overlaps", 4050, 4150);
	emit_operation(thread, "b", 4100, 4200);
	EMIT(thread, BEGIN, 4300, add_site("open"), .track = &left_open);
	track_gone(&left_open, true);
	emit_operation(thread, "c", 4400, 4500);

	emit_span(thread, add_site("first"), 5000, 5100, &fiber);
	track_gone(&fiber, false);
	fiber.sink_word = 0;
	emit_span(thread, add_site("second"), 5200, 5300, &fiber);
	track_gone(&fiber, false);

	emit_span(thread, add_site("own"), 6000, 6150, nullptr);
	EMIT(thread, COMPLETE, 6200, add_site("x"), .start = 6100);
	EMIT(thread, COMPLETE, 6300, add_site("y"), .start = 6050);
	EMIT(thread, COMPLETE, 6300, add_site("z"), .start = 6300);
}

TEST(overlapping_work_shares_lanes_without_nesting)
{
	emit_tracks(start());
	finish();
	assert_trace(
		FILE_NAME, SLICES "ORDER BY ts",
		"a 4000+100/0\noverlaps 4050+100/0\nb 4100+100/0\nopen 4300+-1/0\nc 4400+100/0\n"
		"first 5000+100/0\nsecond 5200+100/0\n"
		"own 6000+150/0\ny 6050+250/0\nx 6100+100/0\nz 6300+0/0",
		"SELECT printf('%d/%d %s: %s', pid, tid, track, group_concat(name)) FROM event "
		"GROUP BY track_id ORDER BY min(ts)",
		"100/0 request: a,b,open\n100/0 request: overlaps,c\n100/0 fiber: first,second\n"
		"100/100 : own\n100/100 server 100 (measured): y\n100/100 server 100 (measured): "
		"x,z");
}

TEST(json_file_has_the_same_content)
{
	static const char *const paths[] = { FILE_NAME, "out.json" };
	char **answers[2];

	for (unsigned i = 0; i < 2; i++) {
		rig_start((struct format_options){ .kind = i ? FORMAT_CHROME_JSON
							     : FORMAT_PERFETTO });
		emit_arguments(add_process(0, 10, "arguments"));
		emit_flows(add_process(0, 20, "flows"));
		emit_counters(add_process(0, 30, "counters"));
		emit_tracks(add_process(0, 40, "tracks"));
		rig_finish(paths[i], (struct totals){});
		answers[i] = query_trace(
			paths[i],
			"SELECT printf('%d+%d/%d %s %s', ts, dur, depth, category, name) FROM "
			"slice "
			"ORDER BY ts",
			"SELECT ts || ' ' || key || '=' || value FROM argument JOIN event ON id = "
			"slice_id WHERE key NOT GLOB 'source.*' ORDER BY ts, key",
			FLOWS, counters);
	}
	for (unsigned i = 0; answers[0][i]; i++)
		assert_same_lines(answers[1][i], answers[0][i]);
}

TEST(names_follow_renames_exec_and_reuse_of_ids)
{
	struct thread *shell = start(), *first = add_thread(101, "first"), *second, *thread;

	mark(shell, "before exec", 1000);
	mark(first, "a", 1100);
	second = add_thread(101, "second");
	mark(second, "b", 1200);
	thread_rename(first, "first renamed");
	rig.sink->thread_gone(rig.sink, first);
	mark(first, "after gone", 1150);
	rig.sink->process_gone(rig.sink, rig.process);

	mark(add_process(rig.process->id, 100, "image"), "after exec", 2000);
	thread = add_process(0, 200, "old");
	mark(thread, "c", 3000);
	mark(add_process(0, 200, "new"), "d", 4000);
	process_rename(thread->process, "old renamed");
	finish();

	assert_trace(FILE_NAME, OWNERS,
		     "before exec: image in image\na: first renamed in image\n"
		     "after gone: first renamed in image\nb: second in image\n"
		     "after exec: image in image\nc: old in old renamed\nd: new in new",
		     "SELECT count(*) FROM process WHERE pid > 0", "3",
		     "SELECT count(*) FROM thread WHERE tid > 0", "5");
}

TEST(times_survive_reused_sequences_and_a_clock_that_ran_ahead)
{
	struct thread *thread = start();
	const struct site *step = add_site("step");

	mark(thread, "future", 1000000000000);
	for (uint64_t time = 1000; time < 1100; time++)
		EMIT(thread, INSTANT, time, step, .flags = 0);
	for (int32_t tid = 500; tid > 200; tid--) {
		thread = add_thread(tid, "short");
		mark(thread, formatted("%d", tid), (uint64_t)tid);
		rig.sink->thread_gone(rig.sink, thread);
	}
	finish();

	assert_trace(FILE_NAME,
		     "SELECT count(DISTINCT ts) FROM slice WHERE ts BETWEEN 1000 AND 1099", "100",
		     "SELECT count(*) FROM event WHERE ts = tid AND name = CAST(tid AS TEXT)",
		     "300");
}

TEST(losses_raise_the_notice_even_in_a_cut_file)
{
	struct thread *thread = start();

	for (uint64_t count = 3; count <= 4; count++) {
		with_word(EXTRA_UINT, "count", count);
		EMIT(thread, INSTANT, 1000 * count, &site_events_lost, .flags = 0);
	}
	rig_save("cut.pftrace");
	rig_finish(FILE_NAME, (struct totals){ .lost = 9 });

	assert_trace("cut.pftrace", LOSS, "7", "SELECT category || ' ' || args FROM event",
		     "tracedd count=3\ntracedd count=4");
	assert_trace(FILE_NAME, LOSS, "9");
}
