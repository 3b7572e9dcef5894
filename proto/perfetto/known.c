#include "proto/perfetto/known.h"

#include "proto/event/text.h"
#include "proto/perfetto/body.h"

enum {
	/* A pointer grows most: 12 bytes become 26. */
	EXTRAS_GROWTH = 3,
};

/* Each of these returns the end of what it wrote, or nullptr for what is not known or not simple.
 */
static inline uint8_t *put_ascii(uint8_t *at, enum field field, struct text text)
{
	return text_is_ascii(text) ? put_bytes(at, field, text) : nullptr;
}

G_ALWAYS_INLINE static inline uint8_t *put_argument(uint8_t *at, const struct sequence *sequence,
						    uint64_t key, const struct extra *argument)
{
	const struct snippet *interned = sequence_find(sequence, key);
	uint8_t *annotation = message_open(at, TRACK_EVENT_ANNOTATION);

	if (!interned)
		return nullptr;

	at = put_snippet(annotation, interned);
	if (argument->type != EXTRA_STRING)
		at = put_argument_word(at, argument);
	else
		at = put_ascii(at, ANNOTATION_STRING, argument->text);
	return at ? message_close(annotation, at) : nullptr;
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
			return nullptr;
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
	struct extra value;

	if (!track || event->extras_size != EXTRA_WORD_SIZE)
		return nullptr;

	value = (struct extra){ .type = event->extras[0] };
	extra_read_value(event->extras + sizeof(uint32_t), &value);
	if (value.type == EXTRA_DOUBLE && !isfinite(value.real))
		return nullptr;
	return put_counter_value(put_snippet(at, track), value);
}

G_ALWAYS_INLINE static inline uint8_t *put_label(uint8_t *at, const struct sequence *sequence,
						 const struct site *key, uint64_t value)
{
	return at && value ? put_argument(at, sequence, key_of_site(key, ROLE_KEY),
					  &(struct extra){ .type = EXTRA_UINT, .word = value })
			   : at;
}

static inline size_t room_for(const struct event *event)
{
	return PACKET_ROOM + BODY_ROOM + event->name.size +
	       EXTRAS_GROWTH * (size_t)event->extras_size;
}

/* `id` is that of the event's site. The caller sets the sequence's clock. */
G_ALWAYS_INLINE static inline uint8_t *put_event(uint8_t *at, const struct sequence *sequence,
						 const struct event *event, uint64_t id,
						 uint64_t track)
{
	const struct snippet *template = known_template(sequence, event, id);
	bool is_end = event->kind == EVENT_END;
	uint8_t *packet = message_open(at, TRACE_PACKET), *body;

	if (!template || event->flags)
		return nullptr;

	at = put_delta(packet, event->time - sequence->clock);
	body = at + sequence->envelope.size + 1;
	at = put_snippet(at, template);
	*at++ = (uint8_t)type_of(event);
	if (track)
		at = put_wide_number(at, TRACK_EVENT_TRACK_UUID, track);

	if (event->kind == EVENT_COUNTER)
		at = put_counter(at, sequence_find(sequence, key_of_id(id, ROLE_COUNTER)), event);
	else if (event->extras_size)
		at = put_extras(at, sequence, event);
	if (!is_end && event->name.bytes && at)
		at = put_ascii(at, TRACK_EVENT_NAME, event->name);
	if (!is_end && (event->context | event->group))
		at = put_label(put_label(at, sequence, &key_context, event->context), sequence,
			       &key_context_group, event->group);
	return at ? message_close(packet, message_close(body, at)) : nullptr;
}

bool known_write(struct encoder *encoder, struct sequence *sequence, const struct event *event,
		 uint64_t track)
{
	uint8_t *end = put_event((uint8_t *)encoder_reserve(encoder, room_for(event)), sequence,
				 event, id_of_site(event->site), track);

	if (!end)
		return false;

	sequence->clock = event->time;
	encoder_commit(encoder, (char *)end);
	return true;
}

static_assert((int)TYPE_BEGIN == RECORD_BEGIN && (int)TYPE_END == RECORD_END &&
	      (int)TYPE_INSTANT == RECORD_INSTANT);

/* Most of all traces goes through here. No branch asks whether a plain record begins or ends. */
G_ALWAYS_INLINE static inline const uint8_t *write_run(GString *out, struct sequence *original,
						       struct run run, const uint8_t *at)
{
	/* A copy, since the compiler must assume that writing a byte changes the original. */
	struct sequence sequence = *original;
	uint8_t *packet = (uint8_t *)out->str + out->len;
	const uint8_t *out_end = (uint8_t *)out->str + out->allocated_len;

	while (at != run.end && out_end - packet > PACKET_ROOM) {
		const uint32_t tag = load32(at + 4), kind = tag & 0xff, id = tag >> TAG_SITE_SHIFT;
		const uint64_t time = run.base + load32(at);

		if (!(kind & TAG_PAYLOAD) && !(run.context | run.group)) {
			const struct snippet *template = sequence_find(
				&sequence,
				key_of_id(id & -(uint32_t)(kind != RECORD_END), ROLE_EVENT));

			if (G_UNLIKELY(!template))
				break;
			packet = put_plain(packet, time - sequence.clock, template, kind);
			at += RECORD_HEAD;
		} else {
			struct event event;
			const uint8_t *next = run_read(&run, at, &event);
			uint8_t *end = (size_t)(out_end - packet) > room_for(&event)
					       ? put_event(packet, &sequence, &event, id, 0)
					       : nullptr;

			if (G_UNLIKELY(!end))
				break;
			packet = end;
			at = next;
		}
		sequence.clock = time;
	}
	original->clock = sequence.clock;
	out->len = (size_t)(packet - (uint8_t *)out->str);
	return at;
}

const uint8_t *known_write_run(GString *out, struct sequence *sequence, const struct run *run,
			       const uint8_t *at)
{
	if (run->base + load32(at) < sequence->clock)
		return at;
	if (run->context | run->group)
		return write_run(out, sequence, *run, at);
	return write_run(out, sequence,
			 (struct run){ run->thread, at, run->end, .base = run->base }, at);
}
