/* The formats that are read as they are written, one event a line. docs/formats.md has each. */
#pragma once

#include "proto/event/encoder.h"

/* Aligned columns for people. */
struct encoder *lines_encoder_new(const struct encoder_options *options);
/* One JSON object a line. */
struct encoder *json_lines_encoder_new(const struct encoder_options *options);
/* Lines for the kernel's trace_marker, which may all be written by one thread. */
struct encoder *atrace_encoder_new(const struct encoder_options *options);
