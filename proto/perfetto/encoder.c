#include "proto/perfetto/encoder.h"

#include "proto/perfetto/body.h"
#include "proto/perfetto/heap_batch.h"
#include "proto/perfetto/known.h"
#include "proto/perfetto/switches.h"

struct perfetto_encoder {
	struct encoder encoder;
	struct track_table tracks;
	struct body body;
	uint64_t lost;
	struct heap_batch_writer heap;
	struct switch_writer *switches; /* made when needed */
};

static void start_body(struct body *body, enum event_type type, uint64_t track)
{
	body->at = put_number(body->start, TRACK_EVENT_TYPE, type);
	if (track)
		body->at = put_number(body->at, TRACK_EVENT_TRACK_UUID, track);
}

static void write_body(struct perfetto_encoder *perfetto, uint64_t time)
{
	const struct body *body = &perfetto->body;
	struct sequence *sequence = body->sequence;
	size_t size = (size_t)(body->at - body->start);
	uint8_t *packet, *at;

	if (time < sequence->clock)
		sequence_fell_behind(sequence, body->out);

	at = (uint8_t *)encoder_reserve(&perfetto->encoder, PACKET_ROOM + size);
	packet = message_open(at, TRACE_PACKET);
	if (time >= sequence->clock) {
		at = put_delta(packet, time - sequence->clock);
		sequence->clock = time;
	} else {
		at = put_number(packet, PACKET_TIMESTAMP, time);
		at = put_number(at, PACKET_CLOCK_ID, PERFETTO_BOOTTIME);
	}
	at = put_varint(put_snippet(at, &sequence->envelope), size);
	at = message_close(packet, mempcpy(at, body->start, size));
	encoder_commit(&perfetto->encoder, (char *)at);
}

/* A packet of a slice: a begin, an end or an instant. `track` is 0 for the sequence's own. */
static void write_slice(struct perfetto_encoder *perfetto, const struct event *event,
			enum event_type type, uint64_t track, uint64_t time)
{
	struct body *body = &perfetto->body;
	bool wants_cpu_time = !track && body->sequence->cpu_time_track;
	struct extra extra;

	start_body(body, type, track);
	/* Perfetto leaves a slice open if its end has another name. */
	if (type != TYPE_END)
		body_add_names(body, event);

	if (!event_is_plain(event)) {
		EXTRAS_FOREACH(&extra, event) {
			if (extra.type != EXTRA_CPU_TIME) {
				body_add_extra(body, event, &extra);
			} else if (wants_cpu_time) {
				body->at =
					put_number(body->at, TRACK_EVENT_EXTRA_COUNTER, extra.word);
				wants_cpu_time = false;
			}
		}
	}
	write_body(perfetto, time);
}

static void write_complete(struct perfetto_encoder *perfetto, struct thread_state *thread,
			   const struct event *event)
{
	uint64_t track =
		track_table_complete_uuid(&perfetto->tracks, perfetto->encoder.out, thread, event);

	write_slice(perfetto, event, TYPE_BEGIN, track, event->start);
	start_body(&perfetto->body, TYPE_END, track);
	write_body(perfetto, event->time);
}

static void add_counter_track(struct perfetto_encoder *perfetto, struct thread_state *thread,
			      const struct event *event)
{
	struct body *body = &perfetto->body;
	uint64_t key = key_of_site(event->site, ROLE_COUNTER);
	const struct snippet *known =
		event->name.bytes ? nullptr : sequence_find(body->sequence, key);
	uint64_t uuid;

	if (known) {
		body->at = put_snippet(body->at, known);
		return;
	}

	uuid = track_table_counter_uuid(&perfetto->tracks, body->out, thread, event);
	body->at = put_number(body->at, TRACK_EVENT_TRACK_UUID, uuid);
	if (!event->name.bytes)
		sequence_add_number(body->sequence, key, TRACK_EVENT_TRACK_UUID, uuid);
}

static void write_counter_value(struct perfetto_encoder *perfetto, struct thread_state *thread,
				const struct event *event, const struct extra *value)
{
	struct body *body = &perfetto->body;
	struct extra extra;

	start_body(body, TYPE_COUNTER, 0);
	add_counter_track(perfetto, thread, event);
	body->at = put_counter_value(body->at, *value);
	/* Perfetto shows none of the rest, but whoever filters the file needs it. */
	body_add_names(body, event);
	if (event->context | event->group) {
		struct event labels = { .context = event->context, .group = event->group };

		EXTRAS_FOREACH(&extra, &labels)
			body_add_extra(body, event, &extra);
	}
	write_body(perfetto, event->time);
}

static void write_counter(struct perfetto_encoder *perfetto, struct thread_state *thread,
			  const struct event *event)
{
	struct counter_parts counter = event_counter(event);

	if (counter.on_graph)
		write_counter_value(perfetto, thread, event, &counter.value);
	if (counter.as_instant)
		write_slice(perfetto, event, TYPE_INSTANT, 0, event->time);
}

/* Running totals, so that a file which is cut short has the notice too. */
static void note_losses(struct perfetto_encoder *perfetto, const struct event *event)
{
	perfetto->lost += event_notice_value(event);
	packet_losses(perfetto->encoder.out, perfetto->lost, 0);
}

static void write_heap_record(struct perfetto_encoder *perfetto, const struct thread_state *thread,
			      const struct event *event)
{
	struct heap_record record;

	if (heap_record_read(event, &record))
		heap_batch_write(&perfetto->heap, &perfetto->encoder, thread->sequence.id,
				 event->time, &record);
}

G_GNUC_NO_INLINE static void write_any(struct perfetto_encoder *perfetto, const struct event *event)
{
	struct track_table *tracks = &perfetto->tracks;
	GString *out = perfetto->encoder.out;
	struct thread_state *thread = track_table_find_thread(tracks, event->thread);

	if (!thread)
		thread = track_table_add_thread(tracks, out, event);
	perfetto->body.sequence = &thread->sequence;
	perfetto->body.out = out;

	if (event_is_heap_record(event)) {
		write_heap_record(perfetto, thread, event);
	} else if (event_is_state(event)) {
		if (!perfetto->switches)
			perfetto->switches = switch_writer_new(&perfetto->encoder);
		switches_write(perfetto->switches, thread->sequence.id, event);
	} else if (event->kind == EVENT_COMPLETE) {
		write_complete(perfetto, thread, event);
	} else if (event->kind == EVENT_COUNTER) {
		write_counter(perfetto, thread, event);
	} else {
		write_slice(perfetto, event, type_of(event),
			    event->track ? track_table_shared_uuid(tracks, out, thread, event) : 0,
			    event->time);
	}

	if (event->site == &site_events_lost)
		note_losses(perfetto, event);
	else if (event->site == &site_switches_lost)
		switches_write_loss(&perfetto->encoder);
	if (thread->sequence.oversized)
		sequence_restart(&thread->sequence, out);
}

/* `thread` is nullptr if it has no sequence. */
G_GNUC_NO_INLINE static void write_if_known(struct perfetto_encoder *perfetto,
					    struct thread_state *thread, const struct event *event)
{
	GString *out = perfetto->encoder.out;
	uint64_t track = 0;

	if (event->track && event->kind <= EVENT_INSTANT) {
		thread = thread ? thread : track_table_add_thread(&perfetto->tracks, out, event);
		track = track_table_shared_uuid(&perfetto->tracks, out, thread, event);
	}
	if (!thread || event->kind == EVENT_COMPLETE ||
	    !known_write(&perfetto->encoder, &thread->sequence, event, track))
		write_any(perfetto, event);
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct perfetto_encoder *perfetto = (struct perfetto_encoder *)sink;
	struct thread_state *thread = track_table_find_thread(&perfetto->tracks, event->thread);

	if (!thread || event->track || event->kind > EVENT_INSTANT || !event_is_plain(event) ||
	    !known_write_plain(perfetto->encoder.out, &thread->sequence, event))
		write_if_known(perfetto, thread, event);
}

static void on_run(struct sink *sink, const struct run *run)
{
	struct perfetto_encoder *perfetto = (struct perfetto_encoder *)sink;
	struct event event;

	for (const uint8_t *at = run->start; at != run->end;) {
		struct thread_state *thread =
			track_table_find_thread(&perfetto->tracks, run->thread);

		if (thread)
			at = known_write_run(perfetto->encoder.out, &thread->sequence, run, at);
		if (at != run->end) {
			at = run_read(run, at, &event);
			write_any(perfetto, &event);
		}
	}
}

static void on_track_gone(struct sink *sink, struct process *process, struct track *track,
			  bool open)
{
	struct perfetto_encoder *perfetto = (struct perfetto_encoder *)sink;

	track_table_drop_track(&perfetto->tracks, perfetto->encoder.out, process, track, open);
}

static void on_thread_gone(struct sink *sink, struct thread *thread)
{
	struct perfetto_encoder *perfetto = (struct perfetto_encoder *)sink;

	switches_drop_thread(perfetto->switches, thread);
	track_table_drop_thread(&perfetto->tracks, perfetto->encoder.out, thread);
}

static void on_process_gone(struct sink *sink, struct process *process)
{
	struct perfetto_encoder *perfetto = (struct perfetto_encoder *)sink;

	switches_drop_process(perfetto->switches, process);
	track_table_drop_process(&perfetto->tracks, perfetto->encoder.out, process);
}

static void finish(struct encoder *encoder, const struct totals *totals)
{
	struct perfetto_encoder *perfetto = (struct perfetto_encoder *)encoder;

	switches_drop_process(perfetto->switches, nullptr);
	track_table_drop_all(&perfetto->tracks, encoder->out);
	packet_losses(encoder->out, MAX(perfetto->lost, totals->lost), totals->overwritten);
}

static void destroy(struct encoder *encoder)
{
	struct perfetto_encoder *perfetto = (struct perfetto_encoder *)encoder;

	switch_writer_free(perfetto->switches);
	track_table_destroy(&perfetto->tracks);
	body_destroy(&perfetto->body);
	g_string_free(encoder->out, true);
	g_free(perfetto);
}

struct encoder *perfetto_encoder_new(const struct encoder_options *options)
{
	struct perfetto_encoder *perfetto = g_new0(struct perfetto_encoder, 1);

	perfetto->encoder = (struct encoder){
		.sink = { .event = on_event,
			  .run = on_run,
			  .track_gone = on_track_gone,
			  .thread_gone = on_thread_gone,
			  .process_gone = on_process_gone },
		.out = g_string_new(nullptr),
		.finish = finish,
		.whole_prefix = packets_whole_prefix,
		.free = destroy,
	};
	track_table_init(&perfetto->tracks, options->cpu_time);
	body_init(&perfetto->body);
	packet_header(perfetto->encoder.out, options);
	return &perfetto->encoder;
}
