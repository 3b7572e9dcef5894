/*
 * Stands in for malloc() and its family, and passes each call on to the next library that has it.
 *
 * A free is recorded before the allocator sees it and an allocation after, so whichever thread
 * gets an address again has the later timestamp. A realloc() is one of each.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include "client/preload/malloc/hooks.h"
#include "client/preload/malloc/record.h"
#include "client/preload/malloc/stacks.h"
#include "shm/clock.h"

#define FAMILY(X) \
	X(malloc) \
	X(calloc) \
	X(realloc) X(free) X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc)
#define DECLARE(name) typeof(name) *name;
#define LOOK_UP(name) next.name = dlsym(RTLD_NEXT, #name);

static struct {
	FAMILY(DECLARE)
} next;

/* Only the first thread sees it change, since starting another allocates. */
static enum {
	NOT_STARTED,
	STARTED,
	CANNOT_START
} progress;
static uintptr_t loader_start, loader_size;

struct tracedd_site record_site = { "", 0, HEAP_CATEGORY, "malloc", "", 0, TRACEDD_KIND_INSTANT };
thread_local struct hook_state this_hook;

/* Other libraries allocate before any constructor of ours has run. */
[[gnu::noinline]] static bool start(void)
{
	int saved_errno = errno;
	struct dl_find_object loader;

	this_hook.inside = true;
	if (!next.malloc) {
		FAMILY(LOOK_UP)
	}
	/* Until libc has started, there is no environment to name the daemon. */
	if (progress == NOT_STARTED && environ) {
		if (_dl_find_object(pointer_to(_r_debug.r_brk), &loader) == 0) {
			loader_start = (uintptr_t)loader.dlfo_map_start;
			loader_size = (uintptr_t)loader.dlfo_map_end - loader_start;
		}
		progress = stacks_start() ? STARTED : CANNOT_START;
	}
	this_hook.inside = false;
	errno = saved_errno;
	return progress == STARTED;
}

inline bool hook_enter(void)
{
	if (this_hook.inside || (progress != STARTED && !start()))
		return false;

	this_hook.inside = true;
	if (record_is_wanted())
		return true;
	this_hook.inside = false;
	return false;
}

void *hook_leave_allocated(void *block, size_t size, const struct frame *caller)
{
	if (block) {
		uint64_t stack = stacks_identify(caller);

		if (!__libc_single_threaded)
			clock_fence();
		RECORD(MALLOC_ALLOC, (uintptr_t)block, size, stack);
		this_hook.last_allocated = block;
	}
	this_hook.inside = false;
	return block;
}

static inline void record_free(const void *block)
{
	if (!block || block == this_hook.being_deleted)
		return;
	/* The block may have come from another thread a moment ago. */
	if (!__libc_single_threaded)
		clock_fence();
	RECORD(MALLOC_FREE, (uintptr_t)block);
}

void hook_leave_freeing(const void *block)
{
	record_free(block);
	this_hook.inside = false;
}

bool hook_is_allocators(uintptr_t function)
{
	if (!next.malloc)
		(void)start();
	return module_is_same(function, (uintptr_t)next.malloc);
}

/* So that a program whose own malloc() keeps ours from being called is in the trace too. */
[[gnu::constructor]] static void announce(void)
{
	if (hook_enter()) {
		stacks_announce();
		this_hook.inside = false;
	}
}

#define ALLOCATE(size, call) \
	(hook_enter() ? hook_leave_allocated(call, size, &CALLER_FRAME()) : (call))

EXPORT void *malloc(size_t size)
{
	return ALLOCATE(size, next.malloc(size));
}

EXPORT void *calloc(size_t nmemb, size_t size)
{
	return ALLOCATE(nmemb * size, next.calloc(nmemb, size));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return ALLOCATE(size, next.aligned_alloc(alignment, size));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return ALLOCATE(size, next.memalign(alignment, size));
}

EXPORT void *valloc(size_t size)
{
	return ALLOCATE(size, next.valloc(size));
}

EXPORT void *pvalloc(size_t size)
{
	return ALLOCATE(size, next.pvalloc(size));
}

EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	bool recorded = hook_enter();
	int error = next.posix_memalign(memptr, alignment, size);

	if (recorded)
		hook_leave_allocated(error ? nullptr : *memptr, size, &CALLER_FRAME());
	return error;
}

static void *reallocate(void *block, size_t size, const struct frame *caller)
{
	uintptr_t address = (uintptr_t)block;
	void *moved;

	if (!hook_enter())
		return next.realloc(block, size);

	record_free(block);
	moved = next.realloc(block, size);
	if (!moved && address && size > 0)
		RECORD(MALLOC_KEEP, address);
	return hook_leave_allocated(moved, size, caller);
}

EXPORT void *realloc(void *ptr, size_t size)
{
	return reallocate(ptr, size, &CALLER_FRAME());
}

EXPORT void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
	if (!ckd_mul(&size, nmemb, size))
		return reallocate(ptr, size, &CALLER_FRAME());
	errno = ENOMEM;
	return nullptr;
}

EXPORT void free(void *ptr)
{
	if (!ptr)
		return;
	if (!hook_enter()) {
		next.free(ptr);
		return;
	}

	/* This hears of every unloading, libc's own too, and before the addresses can be reused. */
	if ((uintptr_t)__builtin_return_address(0) - loader_start < loader_size)
		stacks_note_loader_free(ptr);
	record_free(ptr);
	next.free(ptr);
	this_hook.inside = false;
}
