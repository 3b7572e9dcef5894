/*
 * The fields of one TrackEvent, gathered apart from the file, since the packets that intern its
 * text and describe its track have to go in first.
 */
#pragma once

#include "proto/perfetto/sequence.h"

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
