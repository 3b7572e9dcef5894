/* What the stand-ins for the allocator's functions share. */
#pragma once

#include "client/preload/malloc/unwind.h"

struct hook_state {
	/* In a stand-in, so that what the allocator or this library allocates is not recorded. */
	bool inside;
	const void *last_allocated;
	const void *being_deleted; /* its free is recorded already */
};

[[gnu::visibility("hidden")]] extern thread_local struct hook_state this_hook;

/* Whether to record this call. If so, one of the other two must follow. All keep errno. */
bool hook_enter(void);
/* Returns `block`, which may be nullptr. */
void *hook_leave_allocated(void *block, size_t size, const struct frame *caller);
void hook_leave_freeing(const void *block);

/* Whether the function is in the library whose malloc() the program would use without us. */
bool hook_is_allocators(uintptr_t function);
