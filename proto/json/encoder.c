/*
 * A thread's events are written as they come, and so are a fiber's, on a lane. Async spans and
 * COMPLETEs become the format's async events; but those cannot take flows, so the ones with flows
 * go on a lane too. As the flow may come last, an async span is held back until it ends.
 *
 * There are no "X" events: in a file that has one, newer readers reorder ends of equal time.
 */
#include "proto/json/encoder.h"

#include <inttypes.h>

#include "proto/event/state.h"
#include "proto/json/flows.h"
#include "proto/json/sources.h"
#include "proto/json/write.h"
#include "proto/text/line_encoder.h"
#include "shm/clock.h"

enum {
	HELD_MAX =
		4096, /* bytes per track; past that it takes a lane, which suits whatever follows */
};

/* A held event; `size` bytes of its members follow. */
struct held {
	struct place place;
	size_t size;
	enum event_kind kind;
};

struct json_track {
	unsigned depth;
	uint64_t last_instant;
	struct lane lane;
	struct lane_kind lane_kind; /* owns the name */
	GString *held; /* the outermost open span and all in it, while there is no lane */
	GList link;
};

struct chrome_encoder {
	struct encoder encoder;
	bool cpu_time, finished;
	/* Events come in order, so their leading digits rarely change. */
	uint64_t millisecond;
	size_t millisecond_size;
	char millisecond_digits[24];
	uint64_t last_async_id;
	GQueue tracks;
	GString *spare; /* an empty string for the next track to hold events in */
	struct lanes lanes;
	struct flows flows;
	struct sources sources;
};

static const char row_phases[] = { [EVENT_BEGIN] = 'B', [EVENT_END] = 'E', [EVENT_INSTANT] = 'i' };
static const char async_phases[] = { [EVENT_BEGIN] = 'b',
				     [EVENT_END] = 'e',
				     [EVENT_INSTANT] = 'n' };

static inline char *put_time(struct chrome_encoder *chrome, char *at, uint64_t time)
{
	uint64_t millisecond = time / NS_PER_MS;
	uint32_t rest = (uint32_t)(time % NS_PER_MS);
	char *digits = chrome->millisecond_digits;

	if (G_UNLIKELY(millisecond == 0))
		return put_microseconds(at, time);
	if (G_UNLIKELY(millisecond != chrome->millisecond)) {
		chrome->millisecond = millisecond;
		chrome->millisecond_size = (size_t)(put_uint(digits, millisecond) - digits);
	}

	memcpy(at, digits, sizeof(chrome->millisecond_digits));
	at = put_triple(at + chrome->millisecond_size, rest / 1000);
	return put_triple(PUT_LITERAL(at, "."), rest % 1000);
}

/* line_start() for a thread's own row, with room for `more` bytes after it. */
static inline char *put_thread_head(struct chrome_encoder *chrome, const struct json_thread *thread,
				    char phase, uint64_t time, size_t more)
{
	char *at = string_reserve(chrome->encoder.out, LINE_HEAD_MAX + more);

	at = put_time(chrome, line_put_phase(at, phase), time);
	memcpy(at, thread->row, sizeof(thread->row));
	return at + thread->row_size;
}

static void start_thread_line(struct chrome_encoder *chrome, const struct json_thread *thread,
			      char phase, const struct event *event)
{
	string_commit(chrome->encoder.out, put_thread_head(chrome, thread, phase, event->time, 0));
}

/* Where an event that has no row of its own was emitted. */
static struct place event_place(const struct event *event)
{
	return (struct place){ event->time, event->thread->process->pid, row_tid(event->thread) };
}

static void append_label(GString *out, const struct site_text *site, const struct event *event)
{
	append_bytes(out, site->bytes, event->name.bytes ? site->name_at : site->name_end);
	if (event->name.bytes)
		json_append_text(out, event->name);
}

static void append_args(GString *out, const struct site_text *site, const struct event *event)
{
	size_t start = out->len;

	APPEND_LITERAL(out, ",\"args\":{");
	if (!event_is_plain(event))
		json_append_arguments(out, event, JSON_FOR_PERFETTO);
	if (event->kind != EVENT_END)
		append_bytes(out, site->bytes + site->source_at,
			     site->source_end - site->source_at);

	if (out->str[out->len - 1] == '{')
		string_commit(out, out->str + start);
	else
		json_close(out, '}');
}

/* Finishes a line. An end on a row needs no label, and is cheaper without. */
static void append_rest(GString *out, const struct site_text *site, const struct event *event,
			bool labelled)
{
	if (labelled)
		append_label(out, site, event);
	append_args(out, site, event);
	line_end(out);
}

static void append_cpu_time(GString *out, const struct event *event)
{
	struct extra extra;

	EXTRAS_FOREACH(&extra, event) {
		if (extra.type == EXTRA_CPU_TIME) {
			char *at = PUT_LITERAL(string_reserve(out, LINE_HEAD_MAX), ",\"tts\":");

			/* Some readers round this down, after a detour through binary. */
			string_commit(out, PUT_LITERAL(put_microseconds(at, extra.word), "2"));
			return;
		}
	}
}

/* A begin, end or instant on its thread's row or on a lane. */
static void write_on_row(struct chrome_encoder *chrome, struct json_thread *thread,
			 const struct event *event, struct place place, uint64_t *last_instant)
{
	GString *out = chrome->encoder.out;
	bool is_end = event->kind == EVENT_END, has_flows = event_has_flows(event);
	char phase = row_phases[event->kind];

	if (has_flows && is_end) {
		if (*last_instant >= event->start)
			flows_skip_instant(out, place);
		flows_append(&chrome->flows, out, event, place);
	}

	if (place.tid == event->thread->tid) {
		start_thread_line(chrome, thread, phase, event);
		if (chrome->cpu_time)
			append_cpu_time(out, event);
	} else {
		line_start(out, phase, place);
	}
	if (event->kind == EVENT_INSTANT) {
		*last_instant = MAX(*last_instant, place.time);
		APPEND_LITERAL(out, ",\"s\":\"t\"");
	}
	append_rest(out, sources_site(&chrome->sources, thread, event->site), event, !is_end);

	if (has_flows && !is_end)
		flows_append(&chrome->flows, out, event, place);
}

static void write_on_lane(struct chrome_encoder *chrome, struct json_thread *thread,
			  const struct event *event, struct lane *lane, uint64_t *last_instant)
{
	struct place place = { event->time, event->thread->process->pid, lane->tid };

	lane->last_time = MAX(lane->last_time, event->time);
	write_on_row(chrome, thread, event, place, last_instant);
}

/* The ids are our own: a program's may come again, under another name or after an exec. */
static void start_async_line(GString *out, enum event_kind kind, struct place place, uint64_t id)
{
	line_start(out, async_phases[kind], place);
	APPEND_LITERAL(out, ",\"id2\":{\"local\":");
	json_append_hex(out, id);
	APPEND_LITERAL(out, "}");
}

static void write_complete(struct chrome_encoder *chrome, struct json_thread *thread,
			   const struct event *event)
{
	const struct site_text *site = sources_site(&chrome->sources, thread, event->site);
	GString *out = chrome->encoder.out;
	struct place end = event_place(event), begin = { event->start, end.pid, end.tid };
	struct lane_kind kind = { .pid = end.pid, .name = event->site->name };
	struct lane lane;

	if (!event_has_flows(event)) {
		start_async_line(out, EVENT_BEGIN, begin, ++chrome->last_async_id);
		append_rest(out, site, event, true);
		start_async_line(out, EVENT_END, end, chrome->last_async_id);
		append_label(out, site, event);
		line_end(out);
		return;
	}

	lane = lanes_take(&chrome->lanes, out, kind, begin.time);
	begin.tid = end.tid = lane.tid;
	line_start(out, 'B', begin);
	append_rest(out, site, event, true);
	flows_append(&chrome->flows, out, event, begin);
	line_start(out, 'E', end);
	line_end(out);
	lane.last_time = end.time;
	lanes_give_back(&chrome->lanes, chrome->encoder.out, kind, lane);
}

/* An event of the process as a whole. */
static void write_on_process(struct chrome_encoder *chrome, struct json_thread *thread,
			     const struct event *event)
{
	const struct process *process = event->thread->process;
	struct lane_kind kind = { .pid = process->pid, .name = process->name };
	GString *out = chrome->encoder.out;

	if (!thread->lane.tid && event->kind == EVENT_INSTANT && !event_has_flows(event)) {
		start_thread_line(chrome, thread, 'i', event);
		APPEND_LITERAL(out, ",\"s\":\"p\"");
		append_rest(out, sources_site(&chrome->sources, thread, event->site), event, true);
		return;
	}

	if (!thread->lane.tid)
		thread->lane = lanes_take(&chrome->lanes, out, kind, 0);
	write_on_lane(chrome, thread, event, &thread->lane, &thread->last_instant);
}

static void write_on_thread(struct chrome_encoder *chrome, struct json_thread *thread,
			    const struct event *event)
{
	if (event->thread->tid)
		write_on_row(chrome, thread, event, event_place(event), &thread->last_instant);
	else
		write_on_process(chrome, thread, event);
}

static void write_counter_value(struct chrome_encoder *chrome, struct json_thread *thread,
				const struct event *event, const struct extra *value)
{
	GString *out = chrome->encoder.out;

	start_thread_line(chrome, thread, 'C', event);
	append_label(out, sources_site(&chrome->sources, thread, event->site), event);
	/* Readers make a graph of each member of "args", and add its key to the name. */
	APPEND_LITERAL(out, ",\"args\":{\"value\":");
	json_append_argument_value(out, value, JSON_FOR_PERFETTO);
	APPEND_LITERAL(out, "}");

	/* Viewers ignore this, but whoever filters the file needs it. */
	if (event->context | event->group) {
		APPEND_LITERAL(out, ",\"labels\":{");
		json_append_arguments(
			out, &(struct event){ .context = event->context, .group = event->group },
			JSON_FOR_PERFETTO);
		json_close(out, '}');
	}
	line_end(out);
}

static void write_counter(struct chrome_encoder *chrome, struct json_thread *thread,
			  const struct event *event)
{
	struct counter_parts counter = event_counter(event);
	struct event instant = *event;

	if (counter.on_graph)
		write_counter_value(chrome, thread, event, &counter.value);
	instant.kind = EVENT_INSTANT;
	if (counter.as_instant)
		write_on_thread(chrome, thread, &instant);
}

static void hold(struct chrome_encoder *chrome, struct json_thread *thread,
		 struct json_track *track, const struct event *event)
{
	struct held held = { .place = event_place(event), .kind = event->kind };
	size_t start;

	if (!track->held)
		track->held =
			chrome->spare ? g_steal_pointer(&chrome->spare) : g_string_new(nullptr);

	start = track->held->len;
	append_bytes(track->held, &held, sizeof(held));
	append_rest(track->held, sources_site(&chrome->sources, thread, event->site), event, true);
	held.size = track->held->len - start - sizeof(held);
	memcpy(track->held->str + start, &held, sizeof(held));
}

/* Writes what is held: on the track's lane if it has one by now, else as async events. */
static void release(struct chrome_encoder *chrome, struct json_track *track)
{
	GString *out = chrome->encoder.out, *all = g_steal_pointer(&track->held);
	struct held held;

	if (!all)
		return;

	chrome->last_async_id++;
	for (size_t at = 0; at < all->len; at += sizeof(held) + held.size) {
		memcpy(&held, all->str + at, sizeof(held));
		if (track->lane.tid) {
			held.place.tid = track->lane.tid;
			track->lane.last_time = MAX(track->lane.last_time, held.place.time);
			if (held.kind == EVENT_INSTANT)
				track->last_instant = MAX(track->last_instant, held.place.time);
			line_start(out, row_phases[held.kind], held.place);
		} else {
			start_async_line(out, held.kind, held.place, chrome->last_async_id);
		}
		append_bytes(out, all->str + at + sizeof(held), held.size);
	}

	if (chrome->spare)
		g_string_free(all, true);
	else
		chrome->spare = g_string_truncate(all, 0);
}

static void move_to_lane(struct chrome_encoder *chrome, struct json_track *track,
			 const struct event *event)
{
	struct held first = { .place = event_place(event) };

	if (track->held)
		memcpy(&first, track->held->str, sizeof(first));
	track->lane_kind = (struct lane_kind){
		.pid = first.place.pid,
		.name = g_strdup(event->track->name),
		.fiber = event->track->kind == TRACK_FIBER ? event->track->id : 0,
	};
	track->lane =
		lanes_take(&chrome->lanes, chrome->encoder.out, track->lane_kind, first.place.time);
	release(chrome, track);
}

static struct json_track *track_state(const struct track *track)
{
	return (struct json_track *)(uintptr_t)
		track->sink_word; // NOLINT(performance-no-int-to-ptr)
}

static void write_on_track(struct chrome_encoder *chrome, struct json_thread *thread,
			   const struct event *event)
{
	struct json_track *track = track_state(event->track);

	if (!track) {
		track = g_new0(struct json_track, 1);
		track->link.data = track;
		g_queue_push_tail_link(&chrome->tracks, &track->link);
		event->track->sink_word = (uintptr_t)track;
	}
	if (event->kind == EVENT_BEGIN)
		track->depth++;
	else if (event->kind == EVENT_END)
		track->depth--;

	if (!track->lane.tid && (event->track->kind == TRACK_FIBER || event_has_flows(event) ||
				 (track->held && track->held->len > HELD_MAX)))
		move_to_lane(chrome, track, event);

	if (track->lane.tid) {
		write_on_lane(chrome, thread, event, &track->lane, &track->last_instant);
		return;
	}
	hold(chrome, thread, track, event);
	if (track->depth == 0)
		release(chrome, track);
}

static G_GNUC_NO_INLINE void write_any(struct chrome_encoder *chrome, struct json_thread *thread,
				       const struct event *event)
{
	if (event->kind == EVENT_COUNTER)
		write_counter(chrome, thread, event);
	else if (event->kind == EVENT_COMPLETE)
		write_complete(chrome, thread, event);
	else if (event->track)
		write_on_track(chrome, thread, event);
	else
		write_on_thread(chrome, thread, event);
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct chrome_encoder *chrome = (struct chrome_encoder *)sink;
	struct json_thread *thread = sources_thread(&chrome->sources, event->thread);
	const struct site_text *site;
	char *at;

	if (event_is_heap_record(event)) {
		chrome->encoder.heap_records_left_out++;
		return;
	}
	if (G_UNLIKELY(event_is_state(event))) {
		chrome->encoder.states_left_out += event->state != STATE_UNKNOWN;
		return;
	}

	/* Often enough for a file that is cut short. A whole one gets the last names in any case.
	 */
	if (G_UNLIKELY(thread->millisecond != event->time / NS_PER_MS)) {
		thread->millisecond = event->time / NS_PER_MS;
		sources_append_names(thread, chrome->encoder.out);
	}

	if (event->kind > EVENT_INSTANT || event->track || !event->thread->tid ||
	    !event_is_plain(event)) {
		write_any(chrome, thread, event);
		return;
	}

	if (event->kind == EVENT_END) {
		at = PUT_LITERAL(put_thread_head(chrome, thread, 'E', event->time, 0), "},\n");
	} else {
		site = sources_site(&chrome->sources, thread, event->site);
		at = put_thread_head(chrome, thread, row_phases[event->kind], event->time,
				     site->size);
		if (event->kind == EVENT_INSTANT) {
			thread->last_instant = MAX(thread->last_instant, event->time);
			at = PUT_LITERAL(at, ",\"s\":\"t\"");
		}
		at = put_chars(at, site->bytes, site->size);
	}
	string_commit(chrome->encoder.out, at);
}

static void drop_track(struct chrome_encoder *chrome, struct json_track *track)
{
	g_queue_unlink(&chrome->tracks, &track->link);
	if (track->held)
		g_string_free(track->held, true);
	g_free((char *)track->lane_kind.name);
	g_free(track);
}

static void on_track_gone(struct sink *sink, struct process *process, struct track *gone, bool open)
{
	struct chrome_encoder *chrome = (struct chrome_encoder *)sink;
	struct json_track *track = track_state(gone);

	(void)process;
	if (!track)
		return;

	release(chrome, track);
	if (track->lane.tid && !open)
		lanes_give_back(&chrome->lanes, chrome->encoder.out, track->lane_kind, track->lane);
	drop_track(chrome, track);
	gone->sink_word = 0;
}

static void on_thread_gone(struct sink *sink, struct thread *thread)
{
	struct chrome_encoder *chrome = (struct chrome_encoder *)sink;

	if (!chrome->finished)
		sources_thread_gone(&chrome->sources, thread, chrome->encoder.out);
}

static void on_process_gone(struct sink *sink, struct process *process)
{
	struct chrome_encoder *chrome = (struct chrome_encoder *)sink;

	if (!chrome->finished)
		sources_process_gone(&chrome->sources, process, chrome->encoder.out);
}

static void finish(struct encoder *encoder, const struct totals *totals)
{
	struct chrome_encoder *chrome = (struct chrome_encoder *)encoder;

	for (GList *link = chrome->tracks.head; link; link = link->next)
		release(chrome, link->data);
	sources_append_all_names(&chrome->sources, encoder->out);

	/* Every other line ends in a comma, which this one makes valid. */
	g_string_append_printf(encoder->out,
			       "{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"name\":\"tracedd_totals\","
			       "\"args\":{\"events\":%" PRIu64 ",\"lost\":%" PRIu64
			       ",\"overwritten\":%" PRIu64 ",\"too_deep\":%" PRIu64 "}}\n]\n",
			       totals->events, totals->lost, totals->overwritten, totals->too_deep);
	chrome->finished = true;
}

static void free_encoder(struct encoder *encoder)
{
	struct chrome_encoder *chrome = (struct chrome_encoder *)encoder;

	while (!g_queue_is_empty(&chrome->tracks))
		drop_track(chrome, g_queue_peek_head(&chrome->tracks));
	if (chrome->spare)
		g_string_free(chrome->spare, true);
	lanes_clear(&chrome->lanes);
	flows_clear(&chrome->flows);
	sources_clear(&chrome->sources);
	line_encoder_free(encoder);
}

/* Readers recognise the format by its first object, so even an empty trace has one. */
static void append_header(GString *out, const struct encoder_options *options)
{
	struct origin origin = options->origin ? *options->origin : origin_here();

	APPEND_LITERAL(out, "[\n");
	line_start_metadata(out, "tracedd", 0, 0);
	g_string_append_printf(out,
			       ",\"args\":{\"clock\":\"boottime\",\"time_ns\":\"%" PRIu64
			       "\",\"wall_ns\":\"%" PRIu64 "\",\"cpu_time\":%s,\"boot_id\":",
			       origin.time, origin.wall, options->cpu_time ? "true" : "false");
	json_append_string(out, origin.boot_id);
	APPEND_LITERAL(out, ",\"host\":");
	json_append_string(out, origin.host);
	APPEND_LITERAL(out, "}");
	line_end(out);
}

struct encoder *chrome_encoder_new(const struct encoder_options *options)
{
	struct chrome_encoder *chrome = g_new0(struct chrome_encoder, 1);
	struct encoder *encoder = &chrome->encoder;

	line_encoder_init(encoder, on_event);
	encoder->sink.track_gone = on_track_gone;
	encoder->sink.thread_gone = on_thread_gone;
	encoder->sink.process_gone = on_process_gone;
	encoder->finish = finish;
	encoder->free = free_encoder;
	chrome->cpu_time = options->cpu_time;
	lanes_init(&chrome->lanes);
	flows_init(&chrome->flows);
	sources_init(&chrome->sources);
	append_header(encoder->out, options);
	return encoder;
}
