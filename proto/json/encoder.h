/* Chrome's JSON trace format: a bare array with one event a line, which loads even if cut short. */
#pragma once

#include "proto/event/encoder.h"

struct encoder *chrome_encoder_new(const struct encoder_options *options);
