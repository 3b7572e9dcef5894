/*
 * Packets that are written in place from a template, since the sequence knows all that they refer
 * to. That is nearly all of them. For any other event these return false, and have written nothing.
 */
#pragma once

#include "proto/event/run.h"
#include "proto/perfetto/track_table.h"

/* For a plain event's packet, or for all around another's body. */
enum {
	PACKET_ROOM = 64
};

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

/* `id` is that of the event's site. */
static inline const struct snippet *known_template(const struct sequence *sequence,
						   const struct event *event, uint64_t id)
{
	if (G_UNLIKELY(event->time < sequence->clock))
		return NULL;
	return sequence_find(sequence, event->kind == EVENT_END ? key_of_id(END_ID, ROLE_EVENT)
								: key_of_id(id, role_of(event)));
}

static inline uint8_t *put_plain(uint8_t *packet, uint64_t delta, const struct snippet *template,
				 enum event_type type)
{
	uint8_t *at = put_snippet(put_delta(packet + 2, delta), template);

	*at++ = (uint8_t)type;
	store16(packet, GUINT16_TO_LE(TRACE_PACKET | (at - packet - 2) << 8));
	return at;
}

/* For a plain event on a thread's own track. It makes no call. */
static inline bool known_write_plain(GString *out, struct sequence *sequence,
				     const struct event *event)
{
	const struct snippet *template = known_template(sequence, event, id_of_site(event->site));
	uint8_t *packet = (uint8_t *)out->str + out->len;
	uint64_t delta = event->time - sequence->clock;

	if (G_UNLIKELY(!template || out->allocated_len - out->len <= PACKET_ROOM))
		return false;

	sequence->clock = event->time;
	out->len += (size_t)(put_plain(packet, delta, template, type_of(event)) - packet);
	return true;
}

/* `track` is 0 for the thread's own. */
bool known_write(struct encoder *encoder, struct sequence *sequence, const struct event *event,
		 uint64_t track);
/* Writes the records from `at`, and returns the first that it cannot, or the end. */
const uint8_t *known_write_run(GString *out, struct sequence *sequence, const struct run *run,
			       const uint8_t *at);
