/*
 * Asks the kernel for context switches, with the user's own rights.
 *
 * There is a ring for each CPU. Each thread gets an event for each CPU, which writes to that ring
 * and which the threads that it starts inherit. Nothing else can be both mapped and inherited.
 */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

struct kernel_rings {
	GArray *fds; /* by CPU */
	void **mappings;
	size_t size; /* of each, without its control page */
};

/* What switch_events_open() has found. */
struct switch_census {
	uint64_t since; /* from when no switch is missed */
	GArray *tids, *states;
};

/* Returns nullptr, or a sentence to free that says why the kernel refuses. */
char *kernel_rings_open(struct kernel_rings *rings);
void kernel_rings_close(struct kernel_rings *rings);
/* The same sentence, for a process that was killed while it asked. */
char *kernel_rings_explain_death(void);

/*
 * Returns descriptors, which close when the array is freed; or nullptr and a sentence to free. A
 * process that is gone has no threads, which is no failure.
 */
GArray *switch_events_open(const struct kernel_rings *rings, pid_t pid,
			   struct switch_census *census, char **ret_refusal);
/* How many of their records found a ring full. `events` may be nullptr. */
uint64_t switch_events_lost(const GArray *events);
