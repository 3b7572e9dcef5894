/* Plays the tracectl that serves --sched, and the kernel behind it. Each step is from a script. */
#pragma once

#include "proto/control/wire.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/support/switch_ring.h"

struct informant {
	GByteArray *replies; /* nullptr while it is not connected */
	int socket;
	struct fake_ring rings[FAKE_CPUS];
	Control__Order order; /* the latest */
};

/* Does what the real ones might. It first connects to the default session, if it has to. */
void informant_act(struct informant *informant, struct input *input);
/* Overwrites part of a ring, or sends any message. */
void informant_lie(struct informant *informant, struct input *input);
void informant_leave(struct informant *informant);
