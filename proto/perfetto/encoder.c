#include "proto/perfetto/encoder.h"

#include <math.h>

#include "proto/perfetto/body.h"
#include "proto/perfetto/heap_batch.h"
#include "proto/perfetto/switches.h"
#include "proto/perfetto/track_table.h"

enum event_type {
	TYPE_BEGIN = 1,
	TYPE_END,
	TYPE_INSTANT,
	TYPE_COUNTER
};

_Static_assert(TYPE_BEGIN == EVENT_BEGIN + 1 && TYPE_END == EVENT_END + 1 &&
		       TYPE_INSTANT == EVENT_INSTANT + 1,
	       "type_of() relies on it");

enum {
	PACKET_ROOM = 64
}; /* for a plain event's packet, or for all around another's body */

struct perfetto_encoder {
	struct encoder encoder;
	struct track_table tracks;
	struct body body;
	uint64_t lost;
	struct heap_batch_writer heap;
	struct switch_writer *switches; /* made when needed */
};

/* For a begin, an end or an instant. */
static inline enum event_type type_of(const struct event *event)
{
	return (enum event_type)(event->kind + 1);
}

/* The gaps between a busy thread's events are of one byte or two, in no order to predict. */
static inline uint8_t *put_delta(uint8_t *at, uint64_t delta)
{
	uint64_t high = delta >> 7, two = high != 0;

	if (G_UNLIKELY(high >= 0x80))
		return put_number(at, PACKET_TIMESTAMP, delta);

	store32(at,
		GUINT32_TO_LE(PACKET_TIMESTAMP | ((delta & 0x7f) | two << 7) << 8 | high << 16));
	return at + 2 + two;
}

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
	const struct snippet *known =
		event->name.bytes ? NULL : sequence_find(body->sequence, event->site, ROLE_COUNTER);
	uint64_t uuid;

	if (known) {
		body->at = put_snippet(body->at, known);
		return;
	}

	uuid = track_table_counter_uuid(&perfetto->tracks, body->out, thread, event);
	body->at = put_number(body->at, TRACK_EVENT_TRACK_UUID, uuid);
	if (!event->name.bytes)
		sequence_add_number(body->sequence, event->site, ROLE_COUNTER,
				    TRACK_EVENT_TRACK_UUID, uuid);
}

static uint8_t *put_counter_value(uint8_t *at, struct extra value)
{
	if (value.type == EXTRA_UINT && value.word > INT64_MAX)
		value = (struct extra){ .type = EXTRA_DOUBLE, .real = (double)value.word };

	return value.type == EXTRA_DOUBLE ? put_fixed64(at, TRACK_EVENT_DOUBLE_COUNTER, value.word)
					  : put_number(at, TRACK_EVENT_INT_COUNTER, value.word);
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

/* A graph has no NaN, infinity, arguments or flows, so a counter with any becomes an instant too.
 */
static void write_counter(struct perfetto_encoder *perfetto, struct thread_state *thread,
			  const struct event *event)
{
	const struct process *process = event->thread->process;
	struct extra extra;
	const uint8_t *at = extra_read(process, event->extras, &extra);
	bool wants_instant = extra.type == EXTRA_DOUBLE && !isfinite(extra.real);

	if (!wants_instant)
		write_counter_value(perfetto, thread, event, &extra);
	while (!wants_instant && at < event->extras + event->extras_size) {
		at = extra_read(process, at, &extra);
		wants_instant = extra_is_argument(extra.type) || extra_is_flow(&extra);
	}
	if (wants_instant)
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

/* The common case, with no call: returns false if the event needs more than a template. */
static inline bool write_plain(struct perfetto_encoder *perfetto, const struct event *event)
{
	struct thread_state *thread = track_table_find_thread(&perfetto->tracks, event->thread);
	GString *out = perfetto->encoder.out;
	const struct snippet *template;
	uint64_t delta;
	size_t size;
	uint8_t *packet, *at;

	if (G_UNLIKELY(!thread || event->track || !event_is_plain(event)))
		return false;

	if (event->kind == EVENT_END) {
		template = &thread->sequence.end;
	} else {
		template = sequence_find(&thread->sequence, event->site, ROLE_EVENT);
		if (G_UNLIKELY(!template || event->kind > EVENT_INSTANT))
			return false;
	}

	if (G_UNLIKELY(event->time < thread->sequence.clock ||
		       out->allocated_len - out->len <= PACKET_ROOM))
		return false;

	delta = event->time - thread->sequence.clock;
	thread->sequence.clock = event->time;
	packet = (uint8_t *)out->str + out->len;
	at = put_snippet(put_delta(packet + 2, delta), template);
	*at = (uint8_t)type_of(event);
	size = (size_t)(at + 1 - packet);
	packet[0] = TRACE_PACKET;
	packet[1] = (uint8_t)(size - 2);
	out->len += size;
	return true;
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct perfetto_encoder *perfetto = (struct perfetto_encoder *)sink;

	if (!write_plain(perfetto, event))
		write_any(perfetto, event);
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

	switches_drop_process(perfetto->switches, NULL);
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
			  .track_gone = on_track_gone,
			  .thread_gone = on_thread_gone,
			  .process_gone = on_process_gone },
		.out = g_string_new(NULL),
		.finish = finish,
		.whole_prefix = packets_whole_prefix,
		.free = destroy,
	};
	track_table_init(&perfetto->tracks, options->cpu_time);
	body_init(&perfetto->body);
	packet_header(perfetto->encoder.out, options);
	return &perfetto->encoder;
}
