/* The hand-encoded packets, as protobuf-c's decoder reads them. */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

#include "proto/perfetto/lane_pool.h"
#include "proto/perfetto/trace.pb-c.h"
#include "proto/perfetto/wire.h"
#include "tests/support/trace.h"
#include "tests/unit/perfetto_rig.h"

enum {
	SEQUENCES_MAX = 512
};

/* Follows a file as Perfetto does, and makes a line of each event. */
struct decoder {
	uint64_t clocks[SEQUENCES_MAX];
	uint64_t default_tracks[SEQUENCES_MAX];
	GHashTable *texts[SEQUENCES_MAX]; /* a letter for the kind, then the iid */
	GHashTable *tids;                 /* by uuid */
	GString *lines;
};

static void define(GHashTable *texts, char kind, uint64_t iid, char *text)
{
	ck_assert(g_hash_table_insert(texts, g_strdup_printf("%c%" PRIu64, kind, iid), text));
}

static const char *look_up(GHashTable *texts, char kind, uint64_t iid)
{
	g_autofree char *key = g_strdup_printf("%c%" PRIu64, kind, iid);

	return g_hash_table_lookup(texts, key);
}

static void define_strings(GHashTable *texts, char kind, Perfetto__InternedString **list,
			   size_t count)
{
	for (size_t i = 0; i < count; i++)
		define(texts, kind, list[i]->iid, g_strdup(list[i]->text));
}

static void read_interned(GHashTable *texts, const Perfetto__InternedData *data)
{
	define_strings(texts, 'n', data->event_names, data->n_event_names);
	define_strings(texts, 'c', data->event_categories, data->n_event_categories);
	define_strings(texts, 'k', data->debug_annotation_names, data->n_debug_annotation_names);
	for (size_t i = 0; i < data->n_source_locations; i++) {
		const Perfetto__SourceLocation *location = data->source_locations[i];

		define(texts, 'l', location->iid,
		       g_strdup_printf("%s:%u", location->file_name, location->line_number));
	}
}

static void read_annotation(GString *line, GHashTable *texts, const Perfetto__DebugAnnotation *read)
{
	g_string_append_printf(
		line, " %s=", read->name ? read->name : look_up(texts, 'k', read->name_iid));
	if (read->value_case == PERFETTO__DEBUG_ANNOTATION__VALUE_INT_VALUE)
		g_string_append_printf(line, "%" PRId64, read->int_value);
	else if (read->value_case == PERFETTO__DEBUG_ANNOTATION__VALUE_UINT_VALUE)
		g_string_append_printf(line, "%" PRIu64 "u", read->uint_value);
	else if (read->value_case == PERFETTO__DEBUG_ANNOTATION__VALUE_DOUBLE_VALUE)
		g_string_append_printf(line, "%a", read->double_value);
	else if (read->value_case == PERFETTO__DEBUG_ANNOTATION__VALUE_STRING_VALUE)
		g_string_append(line, read->string_value);
}

static void read_event(struct decoder *decoder, uint32_t id, const Perfetto__TracePacket *packet)
{
	const Perfetto__TrackEvent *event = packet->track_event;
	GHashTable *texts = decoder->texts[id];
	GString *line = decoder->lines;
	uint64_t time = packet->timestamp;

	if (packet->timestamp_clock_id != PERFETTO_BOOTTIME)
		time = decoder->clocks[id] += time;
	g_string_append_printf(
		line, "%" PRIu64 " %d %d", time, event->type,
		GPOINTER_TO_INT(g_hash_table_lookup(decoder->tids, &decoder->default_tracks[id])));
	if (event->n_category_iids)
		g_string_append_printf(
			line, " %s %s %s", look_up(texts, 'c', event->category_iids[0]),
			event->name ? event->name : look_up(texts, 'n', event->name_iid),
			look_up(texts, 'l', event->source_location_iid));
	for (size_t i = 0; i < event->n_debug_annotations; i++)
		read_annotation(line, texts, event->debug_annotations[i]);
	for (size_t i = 0; i < event->n_flow_ids; i++)
		g_string_append_printf(line, " flow %" PRIu64, event->flow_ids[i]);
	g_string_append_c(line, '\n');
}

static void read_packet(struct decoder *decoder, const Perfetto__TracePacket *packet)
{
	uint32_t id = packet->trusted_packet_sequence_id;
	const Perfetto__TrackDescriptor *track = packet->track_descriptor;

	ck_assert(id < SEQUENCES_MAX && packet->base.n_unknown_fields == 0);
	if (packet->sequence_flags)
		g_hash_table_remove_all(decoder->texts[id]);
	if (packet->trace_packet_defaults)
		decoder->default_tracks[id] =
			packet->trace_packet_defaults->track_event_defaults->track_uuid;
	if (packet->clock_snapshot)
		decoder->clocks[id] = packet->clock_snapshot->clocks[1]->timestamp;
	if (track && track->thread)
		g_hash_table_insert(decoder->tids, (void *)&track->uuid,
				    GINT_TO_POINTER(track->thread->tid));
	if (packet->interned_data)
		read_interned(decoder->texts[id], packet->interned_data);
	if (packet->track_event)
		read_event(decoder, id, packet);
}

static char *decode(struct text file)
{
	Perfetto__Trace *trace = perfetto__trace__unpack(nullptr, file.size, (uint8_t *)file.bytes);
	struct decoder decoder = { .tids = g_hash_table_new(g_int64_hash, g_int64_equal),
				   .lines = g_string_new(nullptr) };

	ck_assert_ptr_nonnull(trace);
	for (size_t i = 0; i < SEQUENCES_MAX; i++)
		decoder.texts[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (size_t i = 0; i < trace->n_packet; i++)
		read_packet(&decoder, trace->packet[i]);

	for (size_t i = 0; i < SEQUENCES_MAX; i++)
		g_hash_table_unref(decoder.texts[i]);
	g_hash_table_unref(decoder.tids);
	perfetto__trace__free_unpacked(trace, nullptr);
	return kept(g_string_free(decoder.lines, false));
}

static uint32_t below(uint32_t limit)
{
	return g_random_int() % limit;
}

/* Of any length up to `bits`, so that varints of every size come up. */
static uint64_t any_number(uint32_t bits)
{
	return ((uint64_t)g_random_int() << 32 | g_random_int()) >> (63 - below(bits));
}

static struct text any_text(uint32_t bits)
{
	size_t size = any_number(bits);

	return (struct text){ kept(g_strnfill(size, (char)('a' + below(26)))), size };
}

static void add_any_argument(GString *line, const uint32_t *keys, uint32_t key_count)
{
	static const enum extra_type types[] = { EXTRA_INT, EXTRA_UINT, EXTRA_DOUBLE,
						 EXTRA_STRING };
	enum extra_type type = types[below(G_N_ELEMENTS(types))];
	uint32_t key_id = below(4) ? keys[below(key_count)] : 0;
	struct text key = any_text(7), text;
	uint8_t *at = start_extra(type, key_id, key);
	uint64_t word = any_number(type == EXTRA_INT ? 64 : 63);
	double real = (double)word / 3;

	g_string_append_printf(
		line, " %s=", key_id ? process_site(rig.process, key_id)->name : key.bytes);
	if (type == EXTRA_STRING) {
		text = any_text(below(20) ? 8 : 14);
		end_with_text(at, text);
		g_string_append(line, text.bytes);
	} else if (type == EXTRA_DOUBLE) {
		end_with_word(at, load64((const uint8_t *)&real));
		g_string_append_printf(line, "%a", real);
	} else {
		end_with_word(at, word);
		g_string_append_printf(line, type == EXTRA_INT ? "%" PRId64 : "%" PRIu64 "u", word);
	}
}

TEST_REPEAT(random_events_decode_to_what_went_in, 8)
{
	enum {
		MANY = 200
	}; /* past the ids that take one byte */
	uint32_t thread_count = _i % 2 ? MANY : 2, keys[MANY];
	struct thread *threads[MANY];
	const struct site *sites[MANY];
	g_autoptr(GString) expected = g_string_new(nullptr);
	uint64_t now = 0;

	g_random_set_seed((uint32_t)_i);
	rig_start((struct format_options){});
	add_process(0, 1, "random");
	for (uint32_t i = 0; i < MANY; i++) {
		threads[i] = add_thread((int32_t)i + 2, "thread");
		sites[i] = add_site_at(formatted("c%u", i), formatted("n%u", i), "file.c", i);
		keys[i] = process_add_site(rig.process, nullptr, formatted("k%u", i), "", 0);
	}

	for (unsigned i = 0; i < 5000; i++) {
		struct event event = { .thread = threads[below(thread_count)],
				       .site = sites[below(MANY)],
				       .kind = (uint8_t)below(EVENT_INSTANT + 1) };
		uint64_t flow = any_number(64);

		now += any_number(below(10) ? 16 : 48);
		event.time = below(20) ? now : any_number(63);
		if (!below(8))
			event.name = any_text(8);

		g_string_append_printf(expected, "%" PRIu64 " %d %d", event.time, event.kind + 1,
				       event.thread->tid);
		if (event.kind != EVENT_END)
			g_string_append_printf(expected, " %s %s file.c:%u",
					       event.site->category->name, event_name(&event).bytes,
					       event.site->line);
		for (uint32_t count = below(2) ? below(4) : 0; count > 0; count--)
			add_any_argument(expected, keys, MANY);
		if (!below(8)) {
			with_word(EXTRA_GLOBAL_FLOW, nullptr, flow);
			g_string_append_printf(expected, " flow %" PRIu64, flow);
		}
		g_string_append_c(expected, '\n');

		emit(event);
		if (!below(500))
			rig.sink->thread_gone(rig.sink, event.thread);
		if (!below(100))
			rig_take();
	}
	assert_same_lines(decode(rig_finish("out", (struct totals){})), expected->str);
}

TEST(plain_events_stay_small_after_many_short_threads)
{
	enum {
		SPANS = 1000
	};
	const struct site *site;
	struct thread *thread;

	rig_start((struct format_options){});
	add_process(0, 1, "many");
	site = add_site("span");
	for (int32_t tid = 2; tid < 1000; tid++) {
		thread = add_thread(tid, "short");
		emit_span(thread, site, 1, 2, nullptr);
		rig.sink->thread_gone(rig.sink, thread);
	}
	rig_take();

	thread = add_thread(1000, "busy");
	for (uint64_t i = 0; i < SPANS; i++)
		emit_span(thread, site, 1000000000000 + 40 * i, 1000000000020 + 40 * i, nullptr);
	ck_assert_uint_le(format_pending(rig.format), 14 * 2 * SPANS);
	rig_finish("out", (struct totals){});
}

TEST(a_sequence_interns_afresh_when_all_tables_together_are_too_large)
{
	enum {
		SITES = 40000,
		GREEDY_THREADS = 8,
		LATE_SITES = 1000
	};
	const struct site **sites = kept(g_new(const struct site *, SITES));
	g_autoptr(GString) expected = g_string_new(nullptr);
	struct thread *thread;
	struct text file;
	unsigned interned = 0;

	rig_start((struct format_options){});
	add_process(0, 1, "large");
	for (uint32_t i = 0; i < SITES; i++)
		sites[i] = add_site_at("c", i ? "n" : "the first", "f", i);
	for (int32_t i = 0; i < GREEDY_THREADS; i++) {
		thread = add_thread(i + 2, "greedy");
		for (uint32_t j = 0; j < SITES; j++)
			EMIT(thread, INSTANT, j, sites[j], .flags = 0);
		g_string_free(format_take(rig.format, g_string_new(nullptr)), true);
	}

	thread = add_thread(99, "late");
	for (uint32_t i = 0; i < 2 * LATE_SITES; i++) {
		const struct site *site = sites[i % LATE_SITES];

		EMIT(thread, INSTANT, i, site, .flags = 0);
		g_string_append_printf(expected, "%u 3 99 c %s f:%u\n", i, site->name, site->line);
	}
	file = rig_finish("out", (struct totals){});
	assert_same_lines(decode(file), expected->str);
	for (size_t i = 0; i < file.size; i++)
		interned += strncmp(file.bytes + i, "the first", strlen("the first")) == 0;
	ck_assert_uint_eq(interned, 2);
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

TEST(names_and_ids_that_never_repeat_take_no_memory)
{
	enum {
		ROUNDS = 100000
	};
	g_autoptr(GString) piece = g_string_new(nullptr);
	const struct site *site;
	struct thread *thread;
	size_t before = 0;

	rig_start((struct format_options){});
	thread = add_process(0, 1, "endless");
	site = add_site("site");
	for (uint64_t i = 0; i < ROUNDS; i++) {
		struct thread *gone = thread_new(rig.process, 2, "gone");
		char bytes[32];
		struct text name = { bytes, (size_t)sprintf(bytes, "name %" PRIu64, i) };
		struct track tracks[] = { { TRACK_ASYNC, i, "request", 0 },
					  { TRACK_FIBER, i, bytes, 0 } };

		end_with_word(start_extra(EXTRA_INT, 0, name), i);
		EMIT(thread, INSTANT, i, site, .name = name);
		end_with_word(start_extra(EXTRA_INT, 0, TEXT("value")), i);
		EMIT(thread, COUNTER, i, site, .name = name);
		EMIT(thread, COMPLETE, i + 1, site, .start = i);
		rig.sink->thread_gone(rig.sink, gone);
		for (size_t j = 0; j < G_N_ELEMENTS(tracks); j++) {
			emit_span(j ? thread : gone, site, i, i + 1, &tracks[j]);
			rig.sink->track_gone(rig.sink, rig.process, &tracks[j], false);
		}
		thread_unref(gone);
		piece = g_string_truncate(format_take(rig.format, piece), 0);
		if (i == 10)
			before = heap_in_use();
	}
	ck_assert_uint_le(heap_in_use(), before + ROUNDS / 2);
	rig_finish("out", (struct totals){});
}

TEST(work_gets_the_first_lane_that_is_free_by_its_start)
{
	struct lane_pool *pool = lane_pool_new();
	uint64_t free_from[1000] = {};

	g_random_set_seed(1);
	for (size_t i = 0; i < G_N_ELEMENTS(free_from); i++) {
		uint64_t start = 10 * i + below(500);
		struct lane *lane = lane_pool_take(pool, start);
		size_t first = 0;

		while (free_from[first] > start)
			first++;
		ck_assert_uint_eq(lane->index, first);
		free_from[first] = lane->last_time = below(50) ? start + below(500) : UINT64_MAX;
		if (lane->last_time != UINT64_MAX)
			lane_pool_release(lane);
	}
	lane_pool_free(pool);
}

TEST(a_pool_of_lanes_has_a_limit)
{
	struct lane_pool *pool = lane_pool_new();
	size_t count = 0;

	while (count <= LANES_MAX && lane_pool_take(pool, 0))
		count++;
	ck_assert_uint_eq(count, LANES_MAX);
	lane_pool_free(pool);
}
