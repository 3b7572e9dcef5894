#pragma once

#include <stdint.h>

/* Something to time. `run` emits exactly `events` events, an even number. */
struct loop {
	const char *name;
	void (*run)(int64_t events);
};

/* Those of the tracer that is linked in, up to one without a name. */
extern const struct loop loops[];
