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

enum {
	SHORT_DELTA_MAX = 0x3fff
};

/*
 * As a varint. The gaps between a busy thread's events take one byte or two, in no order to
 * predict.
 */
static inline uint64_t short_delta(uint64_t delta, uint64_t takes_two)
{
	return delta + (delta & ~UINT64_C(0x7f)) + (takes_two << 7);
}

static inline uint8_t *put_delta(uint8_t *at, uint64_t delta)
{
	uint64_t two = delta > 0x7f;

	if (G_UNLIKELY(delta > SHORT_DELTA_MAX))
		return put_number(at, PACKET_TIMESTAMP, delta);

	store32(at, GUINT32_TO_LE(PACKET_TIMESTAMP | short_delta(delta, two) << 8));
	return at + 2 + two;
}

/* `id` is that of the event's site. */
static inline const struct snippet *known_template(const struct sequence *sequence,
						   const struct event *event, uint64_t id)
{
	if (G_UNLIKELY(event->time < sequence->clock))
		return nullptr;
	return sequence_find(sequence, event->kind == EVENT_END ? key_of_id(END_ID, ROLE_EVENT)
								: key_of_id(id, role_of(event)));
}

static inline uint8_t *put_plain(uint8_t *packet, uint64_t delta, const struct snippet *template,
				 enum event_type type)
{
	uint64_t two = delta > 0x7f, size = template->size + 3u + two;
	uint8_t *at;

	if (G_LIKELY(delta <= SHORT_DELTA_MAX)) {
		store64(packet, GUINT64_TO_LE(TRACE_PACKET | size << 8 | PACKET_TIMESTAMP << 16 |
					      short_delta(delta, two) << 24));
		at = packet + 4 + two;
	} else {
		at = put_number(packet + 2, PACKET_TIMESTAMP, delta);
		size = (size_t)(at - packet) + template->size - 1;
		store16(packet, GUINT16_TO_LE(TRACE_PACKET | size << 8));
	}
	put_snippet(at, template);
	packet[size + 1] = (uint8_t)type;
	return packet + size + 2;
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
