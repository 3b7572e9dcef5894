/* Where and when a trace was made: what it takes to put it on one timeline with others. */
#pragma once

#include <stdint.h>

struct origin {
	uint64_t time;    /* one moment on the trace's clock, */
	uint64_t wall;    /* and in nanoseconds of Unix time; 0 if unknown */
	char boot_id[40]; /* this and `host` are UTF-8, and empty if unknown */
	char host[128];
};

struct origin origin_here(void);
