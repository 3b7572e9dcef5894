/*
 * Gives a recording a counter of each collected heap's size. A runtime does not say how much it
 * frees, so this keeps the size of every object; past a limit on memory or work, a heap's counter
 * ends.
 */
#pragma once

#include "proto/event/event.h"

struct gauge;

struct gauge *gauge_new(void);
void gauge_free(struct gauge *gauge);
/* Takes a heap record that `sink` has just had, and may send it a counter value. */
void gauge_take(struct gauge *gauge, const struct event *event, struct sink *sink);
void gauge_forget_process(struct gauge *gauge, const struct process *process);
