/* The kernel's side of a ring of context switches. Linking it replaces daemon/perf_map.c. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

#include "proto/event/state.h"

enum {
	FAKE_CPUS = 3
};

struct fake_ring {
	int fd; /* to hand to the daemon, which maps the ring that was opened last */
	struct perf_event_mmap_page *control;
	uint8_t *data;
	size_t size;
	uint64_t dropped, untold;
};

struct fake_switch {
	int32_t pid, tid;
	uint64_t time;
};

/* Of the least size. */
void fake_ring_open(struct fake_ring *ring);
/* Leaves `fd` to whoever got it. */
void fake_ring_close(struct fake_ring *ring);
/* Or drops it, as the kernel would. The unknown kind stands for the thread's exit. */
void fake_ring_write(struct fake_ring *ring, struct fake_switch what, enum state_kind kind);
