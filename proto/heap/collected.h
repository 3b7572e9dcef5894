/* Sorts the records of collected heaps by heap, puts each heap's in order, and takes its census. */
#pragma once

#include "proto/heap/census.h"
#include "proto/heap/record.h"

struct collected;

/* `on_new` may be nullptr. It sees each census before its first record. */
struct collected *collected_new(void (*on_new)(void *context, struct census *census, size_t index),
				void *context);
void collected_free(struct collected *collected);

/* Takes any event. Returns one more than the index of the heap that it is a record of, or 0. */
size_t collected_take(struct collected *collected, const struct event *event);
void collected_process_gone(struct collected *collected, const struct process *process);
void collected_finish(struct collected *collected);

/* In the order of their first records. */
size_t collected_count(const struct collected *collected);
struct census *collected_census(const struct collected *collected, size_t index);
