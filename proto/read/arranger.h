/*
 * Puts another writer's items in order. It takes them all, in any order, and then gives them back
 * by time, with whole spans split into begins and ends, and with flows on their spans.
 */
#pragma once

#include "proto/read/sorter.h"

struct arranger;

/* With `any_order`, a span's end may wait for the next item of its thread. */
struct arranger *arranger_new(struct scratch *scratch, struct read_result *remarks, bool any_order);
void arranger_free(struct arranger *arranger);
struct stage *arranger_intake(struct arranger *arranger);
int arranger_error(const struct arranger *arranger);
/* All have been taken. `leave_memory` is as for sorter_seal(). */
void arranger_seal(struct arranger *arranger, bool leave_memory);

/* What is added to every time, so that none is negative. */
uint64_t arranger_bias(const struct arranger *arranger);
uint64_t arranger_end_time(const struct arranger *arranger);
/* Does a little of the work. Returns 1 if there is more, 0, or a negative errno. */
int arranger_pump(struct arranger *arranger, struct stage *next);
/* From 0 to 1. */
double arranger_progress(const struct arranger *arranger);
