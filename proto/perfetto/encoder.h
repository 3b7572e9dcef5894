/* Perfetto's own format: a run of protocol buffer packets, which loads even if cut short. */
#pragma once

#include "proto/event/encoder.h"

struct encoder *perfetto_encoder_new(const struct encoder_options *options);
