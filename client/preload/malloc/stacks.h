/* Gives each call stack an id, and describes it and its modules in the trace when it is new. */
#pragma once

#include "client/preload/malloc/unwind.h"

/* Before any other thread exists. Returns false without memory. */
bool stacks_start(void);
/* Says in the trace that this image has started, unless a stack has done so. */
void stacks_announce(void);
/* The id of the stack that ends in `start`. Keeps errno. */
uint64_t stacks_identify(const struct frame *start);
/* For each block that the loader frees: it may be that of a module which has been unloaded. */
void stacks_note_loader_free(const void *block);
