/*
 * The fields of one TrackEvent, gathered apart from the file, since the packets that intern its
 * text and describe its track have to go in first.
 */
#pragma once

#include <math.h>

#include "proto/perfetto/sequence.h"
#include "proto/text/digits.h"

struct body {
	uint8_t *start, *at, *end;
	GString *scratch;
	/* Of the event that is being gathered. */
	struct sequence *sequence;
	GString *out;
};

/* After any function here, there is room at `at` for this many bytes. */
enum {
	BODY_ROOM = 128
};

void body_init(struct body *body);
void body_destroy(struct body *body);

/* The event's name, category and source location. */
void body_add_names(struct body *body, const struct event *event);
/* An argument or a flow. */
void body_add_extra(struct body *body, const struct event *event, const struct extra *extra);

static inline uint8_t *put_flow(uint8_t *at, const struct event *event, const struct extra *flow)
{
	return extra_ends_flow(flow)
		       ? put_fixed64(at, TRACK_EVENT_FLOW_END, event_flow_id(event, flow))
		       : put_fixed64(at, TRACK_EVENT_FLOW, event_flow_id(event, flow));
}

/* The value of an annotation. nullptr for text, and for a number that Perfetto cannot hold. */
G_ALWAYS_INLINE static inline uint8_t *put_argument_word(uint8_t *at, const struct extra *argument)
{
	if (argument->type == EXTRA_INT)
		return put_wide_number(at, ANNOTATION_INT, argument->word);
	if (argument->type == EXTRA_UINT && argument->word <= INT64_MAX)
		return put_wide_number(at, ANNOTATION_UINT, argument->word);
	if (argument->type == EXTRA_DOUBLE && isfinite(argument->real))
		return put_fixed64(at, ANNOTATION_DOUBLE, argument->word);
	if (argument->type == EXTRA_BOOL)
		return put_number(at, ANNOTATION_BOOL, argument->word != 0);
	if (argument->type != EXTRA_POINTER)
		return nullptr;

	/* As text, because Perfetto 47 displays only the low 32 bits of its own type for these. */
	at = message_open(at, ANNOTATION_STRING);
	return message_close(at, (uint8_t *)put_hex(mempcpy(at, "0x", 2), argument->word));
}

static inline uint8_t *put_counter_value(uint8_t *at, struct extra value)
{
	if (value.type == EXTRA_UINT && value.word > INT64_MAX) {
		value.type = EXTRA_DOUBLE;
		value.real = (double)value.word;
	}
	return value.type == EXTRA_DOUBLE
		       ? put_fixed64(at, TRACK_EVENT_DOUBLE_COUNTER, value.word)
		       : put_wide_number(at, TRACK_EVENT_INT_COUNTER, value.word);
}
