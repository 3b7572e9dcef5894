/* Puts captures on one clock, by their wall times. */
#pragma once

#include "proto/read/capture.h"

/* And the same boot of it. */
bool is_same_host(const struct origin *a, const struct origin *b);
/*
 * Sets each capture's `shift` and `place`, and returns the origin of the whole. The clock that
 * started first is the common one, so that no time becomes negative.
 */
struct origin align_captures(GPtrArray *all, struct read_result *remarks);
