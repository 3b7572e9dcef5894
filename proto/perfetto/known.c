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
						    const struct site *key,
						    const struct extra *argument)
{
	const struct snippet *interned = sequence_find(sequence, key, ROLE_KEY);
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

static inline uint8_t *put_extras(uint8_t *at, const struct sequence *sequence,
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
			at = put_argument(at, sequence, process_site(event->thread->process, key),
					  &extra);
		} else if (extra_is_flow(&extra)) {
			at = put_flow(at, event, &extra);
		} else if (extra.type == EXTRA_CPU_TIME && wants_cpu_time) {
			at = put_wide_number(at, TRACK_EVENT_EXTRA_COUNTER, extra.word);
			wants_cpu_time = false;
		}
	}
	return at;
}

static inline uint8_t *put_counter(uint8_t *at, const struct sequence *sequence,
				   const struct event *event)
{
	const struct snippet *track = sequence_find(sequence, event->site, ROLE_COUNTER);
	struct extra value = { .type = event->extras[0] };

	if (!track || event->extras_size != EXTRA_WORD_SIZE)
		return NULL;

	extra_read_value(event->extras + sizeof(uint32_t), &value);
	if (value.type == EXTRA_DOUBLE && !isfinite(value.real))
		return NULL;
	return put_counter_value(put_snippet(at, track), value);
}

static inline uint8_t *put_label(uint8_t *at, const struct sequence *sequence,
				 const struct site *key, uint64_t value)
{
	return at && value ? put_argument(at, sequence, key,
					  &(struct extra){ .type = EXTRA_UINT, .word = value })
			   : at;
}

bool known_write(struct encoder *encoder, struct sequence *sequence, const struct event *event,
		 uint64_t track)
{
	const struct snippet *template = known_template(sequence, event, role_of(event));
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
		at = put_counter(at, sequence, event);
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
