/*
 * Flows in Chrome JSON. Unlike Perfetto's format it must be told which use of an id is the first,
 * and it never frees an id. So the latest flows are remembered, each with a number of its own.
 */
#pragma once

#include "proto/event/event.h"
#include "proto/json/line.h"

/* A flow is remembered at least until this many others have been used since. */
enum {
	FLOWS_REMEMBERED = 1 << 16
};

struct flows {
	GHashTable *recent, *older; /* sets of struct flow */
	uint64_t last_number;
};

void flows_init(struct flows *flows);
void flows_clear(struct flows *flows);
bool event_has_flows(const struct event *event);
/*
 * Appends the lines that tie the event's flows to the innermost slice at `place`. They belong
 * right after the line of a begin or an instant, and right before that of an end.
 */
void flows_append(struct flows *flows, GString *out, const struct event *event, struct place place);
/* Goes before an end's flows if an instant may be the last thing in the span. */
void flows_skip_instant(GString *out, struct place place);
