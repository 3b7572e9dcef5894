/* All that the daemon asks of the kernel's perf events. Tests link a stand-in. */
#pragma once

#include <stddef.h>

/* Maps the ring behind a descriptor that anybody may have sent. nullptr if it is no such thing. */
void *perf_map(int fd, size_t size);
/* How many rings a session may have. */
unsigned perf_cpus(void);
