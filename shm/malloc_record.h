/* The heap records that the preloaded library writes. Ids count from 1 in each program image. */
#pragma once

#include "shm/heap_record.h"

#define MALLOC_LIBRARY "libtracedd-malloc.so"

enum malloc_op {
	/* Begins a program image, after an exec or a fork. */
	MALLOC_START = HEAP_MALLOC_FIRST,
	/* id, the size of the build id; tail: the build id, then the path */
	MALLOC_MODULE,
	/*
	 * A call stack: id, the id of the stack without its innermost frame, module (0 for none),
	 * and the frame's return address in the module's file. The first with that address gets a
	 * tail from tracectl: the function's name.
	 */
	MALLOC_STACK,
	MALLOC_ALLOC, /* address, size, stack; written once the allocator has returned */
	MALLOC_FREE,  /* address; written before the allocator is called */
	MALLOC_KEEP,  /* address; a realloc() failed, so the thread's last free did not happen */
};

enum {
	MALLOC_DEPTH_MAX = 256, /* outer frames beyond it are left out */
};
