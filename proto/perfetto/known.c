#include "proto/perfetto/known.h"

#include "proto/event/text.h"
#include "proto/perfetto/body.h"

enum {
	/* A pointer grows most: 12 bytes become 26. */
	EXTRAS_GROWTH = 3,
};

/* Each of these returns the end of what it wrote, or NULL for what is not known or not simple. */
static inline uint8_t *put_ascii(uint8_t *at, enum field field, struct text text)
{
	return text_is_ascii(text) ? put_bytes(at, field, text) : NULL;
}

G_ALWAYS_INLINE static inline uint8_t *put_argument(uint8_t *at, const struct sequence *sequence,
						    uint64_t key, const struct extra *argument)
{
	const struct snippet *interned = sequence_find(sequence, key);
	uint8_t *annotation = message_open(at, TRACK_EVENT_ANNOTATION);

	if (!interned)
		return NULL;

	at = put_snippet(annotation, interned);
	if (argument->type != EXTRA_STRING)
		at = put_argument_word(at, argument);
	else
		at = put_ascii(at, ANNOTATION_STRING, argument->text);
	return at ? message_close(annotation, at) : NULL;
}

G_ALWAYS_INLINE static inline uint8_t *put_extras(uint8_t *at, const struct sequence *sequence,
						  const struct event *event)
{
	const uint8_t *from = event->extras, *end = from + event->extras_size;
	bool wants_cpu_time = !event->track && sequence->cpu_time_track;

	while (at && from != end) {
		uint32_t head = load32(from), key = head >> EXTRA_KEY_SHIFT;
		struct extra extra = { .type = head & 0xff };

		from += sizeof(head);
		if (extra_is_argument(extra.type) ? !key : extra.type == EXTRA_HEAP)
			return NULL;
		from = extra_read_value(from, &extra);

		if (extra_is_argument(extra.type)) {
			at = put_argument(at, sequence, key_of_id(key, ROLE_KEY), &extra);
		} else if (extra_is_flow(&extra)) {
			at = put_flow(at, event, &extra);
		} else if (extra.type == EXTRA_CPU_TIME && wants_cpu_time) {
			at = put_wide_number(at, TRACK_EVENT_EXTRA_COUNTER, extra.word);
			wants_cpu_time = false;
		}
	}
	return at;
}

G_ALWAYS_INLINE static inline uint8_t *put_counter(uint8_t *at, const struct snippet *track,
						   const struct event *event)
{
	struct extra value = { .type = event->extras[0] };

	if (!track || event->extras_size != EXTRA_WORD_SIZE)
		return NULL;

	extra_read_value(event->extras + sizeof(uint32_t), &value);
	if (value.type == EXTRA_DOUBLE && !isfinite(value.real))
		return NULL;
	return put_counter_value(put_snippet(at, track), value);
}

G_ALWAYS_INLINE static inline uint8_t *put_label(uint8_t *at, const struct sequence *sequence,
						 const struct site *key, uint64_t value)
{
	return at && value ? put_argument(at, sequence, key_of_site(key, ROLE_KEY),
					  &(struct extra){ .type = EXTRA_UINT, .word = value })
			   : at;
}

G_ALWAYS_INLINE static inline bool write_event(struct encoder *encoder, struct sequence *sequence,
					       const struct event *event, uint64_t id,
					       uint64_t track)
{
	const struct snippet *template = known_template(sequence, event, id);
	const struct snippet *counter_track =
		event->kind == EVENT_COUNTER ? sequence_find(sequence, key_of_id(id, ROLE_COUNTER))
					     : NULL;
	bool is_end = event->kind == EVENT_END;
	uint8_t *packet, *body, *at;

	if (!template || event->flags)
		return false;

	at = (uint8_t *)encoder_reserve(encoder,
					PACKET_ROOM + BODY_ROOM + event->name.size +
						EXTRAS_GROWTH * (size_t)event->extras_size);
	packet = message_open(at, TRACE_PACKET);
	at = put_delta(packet, event->time - sequence->clock);
	body = at + sequence->envelope.size + 1;
	at = put_snippet(at, template);
	*at++ = (uint8_t)type_of(event);
	if (track)
		at = put_wide_number(at, TRACK_EVENT_TRACK_UUID, track);

	if (event->kind == EVENT_COUNTER)
		at = put_counter(at, counter_track, event);
	else if (event->extras_size)
		at = put_extras(at, sequence, event);
	if (!is_end && event->name.bytes && at)
		at = put_ascii(at, TRACK_EVENT_NAME, event->name);
	if (!is_end && (event->context | event->group))
		at = put_label(put_label(at, sequence, &key_context, event->context), sequence,
			       &key_context_group, event->group);
	if (!at)
		return false;

	sequence->clock = event->time;
	encoder_commit(encoder, (char *)message_close(packet, message_close(body, at)));
	return true;
}

bool known_write(struct encoder *encoder, struct sequence *sequence, const struct event *event,
		 uint64_t track)
{
	return write_event(encoder, sequence, event, id_of_site(event->site), track);
}

static_assert((int)TYPE_BEGIN == RECORD_BEGIN && (int)TYPE_END == RECORD_END &&
	      (int)TYPE_INSTANT == RECORD_INSTANT);

/* Most of all traces goes through here. No branch asks whether a record begins or ends. */
static inline const uint8_t *write_plain_records(GString *out, struct sequence *sequence,
						 const struct run *run, const uint8_t *at)
{
	/* Copies, since the compiler must assume that writing a byte changes the originals. */
	const struct sequence table = { .entries = sequence->entries,
					.mask = sequence->mask,
					.shift = sequence->shift };
	const uint8_t *end = run->end, *out_end = (uint8_t *)out->str + out->allocated_len;
	uint8_t *packet = (uint8_t *)out->str + out->len;
	uint64_t clock = sequence->clock - run->base;

	/* Room for as many as there may be, so that the loop need not ask. */
	end = at +
	      MIN((size_t)(end - at), (size_t)(out_end - packet - 1) / PACKET_ROOM * RECORD_HEAD);
	for (; at < end; at += RECORD_HEAD) {
		const uint32_t time = load32(at), tag = load32(at + 4), kind = tag & 0xff;
		const uint32_t id = tag >> TAG_SITE_SHIFT & -(uint32_t)(kind != RECORD_END);
		const struct snippet *template = sequence_find(&table, key_of_id(id, ROLE_EVENT));

		if (G_UNLIKELY(kind & TAG_PAYLOAD || !template))
			break;
		packet = put_plain(packet, time - clock, template, kind);
		clock = time;
	}
	sequence->clock = run->base + clock;
	out->len = (size_t)(packet - (uint8_t *)out->str);
	return at;
}

const uint8_t *known_write_run(struct encoder *encoder, struct sequence *sequence,
			       const struct run *run, const uint8_t *at)
{
	const bool has_labels = run->context | run->group;

	if (run->base + load32(at) < sequence->clock)
		return at;

	while (at != run->end) {
		struct event event;
		const uint8_t *next;

		if (!has_labels && !(load32(at + 4) & TAG_PAYLOAD))
			at = write_plain_records(encoder->out, sequence, run, at);
		if (at == run->end)
			break;

		next = run_read(run, at, &event);
		if (!write_event(encoder, sequence, &event, load32(at + 4) >> TAG_SITE_SHIFT, 0))
			break;
		at = next;
	}
	return at;
}
