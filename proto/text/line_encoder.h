/* What all encoders that write one event a line have in common. */
#pragma once

#include "proto/event/encoder.h"

/* Sets up an encoder, at the start of a g_new0() block, that has no header and no trailer. */
void line_encoder_init(struct encoder *encoder,
		       void (*on_event)(struct sink *sink, const struct event *event));
void line_encoder_free(struct encoder *encoder);

/* "begin", "end", "instant", "counter" or "complete". */
const char *event_kind_name(const struct event *event);
/* Such as "12 ns" or "1.25 ms". */
void append_duration(GString *out, uint64_t nanoseconds);
