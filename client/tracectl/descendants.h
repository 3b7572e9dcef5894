/* What a recorded command has left running. tracectl is a subreaper, so all of it is below us. */
#pragma once

#include <sys/types.h>

struct descendants {
	bool any;
	pid_t traced; /* one of those that use libtracedd, or 0 */
};

/* Leaves out `daemon`, which is a child too. */
struct descendants descendants_find(pid_t daemon);
