/*
 * What `tracectl record --functions`, the library that it preloads and the daemon agree on.
 *
 * The first time that a process calls into a module, it connects to FUNCTIONS_SOCKET and sends a
 * module_identity. The answer is one byte, with a memfd that holds a function_table.
 */
#pragma once

#include "shm/module.h"

#define FUNCTIONS_LIBRARY "libtracedd-functions.so"

/* The command's environment. */
#define FUNCTIONS_SOCKET "TRACEDD_FUNCTIONS" /* a path */
#define FUNCTIONS_ONLY "TRACEDD_FUNCTIONS_ONLY"
#define FUNCTIONS_DEPTH "TRACEDD_FUNCTIONS_DEPTH"

#define FUNCTION_CATEGORY "function"
#define FUNCTION_WAIT_CATEGORY "tracedd" /* of the time that the answer takes */
/* The name of the end of a call that a longjmp() or an exception skipped. */
#define FUNCTION_UNWOUND "tracedd: unwound"

struct function_entry {
	uint64_t address; /* in the module's file */
	uint64_t name;    /* where it starts, counted from the table's start */
};

/* The entries are in order of address, and the names follow them. */
struct function_table {
	uint64_t count;
	struct function_entry entries[];
};
