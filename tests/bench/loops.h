#pragma once

#include <stdint.h>

/* Something to time. `run` emits exactly `events` events, an even number. */
struct loop {
	const char *name;
	void (*run)(int64_t events);
};

#ifdef __cplusplus
extern "C" {
#endif

/* Those of the tracer that is linked in, up to one without a name. */
extern const struct loop loops[];

#ifdef __cplusplus
}
#endif
