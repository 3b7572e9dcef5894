/*
 * The kernel's rings of context switches, one for each CPU. Their owner can write to them too, so
 * nothing in them is trusted.
 */
#pragma once

#include <systemd/sd-event.h>

#include "proto/event/state.h"

/* A thread's new state or, with no `tid`, the start of a time when records may be missing. */
struct switch_record {
	uint64_t time;
	int32_t pid, tid;
	uint16_t state, cpu;
	uint64_t blind_until; /* for the latter: up to then, any thread may have run on `cpu` */
};

struct switch_rings;

/* `on_filling` is called when a ring should be read. `clock_offset` is added to its times. */
struct switch_rings *switch_rings_new(sd_event *event, sd_event_io_handler_t on_filling,
				      void *context, uint64_t clock_offset);
void switch_rings_free(struct switch_rings *rings);
/* Takes over `fd`, whatever the result. Returns false if it is not such a ring, or one too many. */
bool switch_rings_add(struct switch_rings *rings, int fd, uint32_t cpu, uint64_t size);
size_t switch_rings_bytes(const struct switch_rings *rings);
/*
 * How many records were dropped. The kernel says so only with its next record on that CPU, and
 * until then a ring that was full counts for one.
 */
uint64_t switch_rings_lost(const struct switch_rings *rings);

/*
 * Takes the records up to `until`, which is in the past. They come in time order and last until the
 * next call. nullptr if a ring is damaged.
 */
const GArray *switch_rings_read(struct switch_rings *rings, uint64_t until);
