/*
 * Lays files of tracedd over one another that have the same threads at the same time, such as two
 * dumps of one ring. It sorts their items together, and passes on once what several of them have.
 */
#pragma once

#include "proto/read/sorter.h"

struct overlay;

struct overlay *overlay_new(struct scratch *scratch);
void overlay_free(struct overlay *overlay);
/* The stage for the items of one more file, whose last event is at `end_time`. */
struct stage *overlay_next_file(struct overlay *overlay, uint64_t end_time);
/* No more will come. Returns the first failure of the scratch file, or 0. */
int overlay_seal(struct overlay *overlay);
/* Passes some items to `next`. Returns 1 if there are more, 0, or a negative errno. */
int overlay_pump(struct overlay *overlay, struct stage *next);
