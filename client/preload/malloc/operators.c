/*
 * Stands in for C++'s new and delete. The standard library's call malloc() and free(), and need no
 * more; those of an allocator such as jemalloc may not. No lock or flag is held across a new, since
 * it may throw.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "client/preload/malloc/hooks.h"

/* Each operator takes one to three words, and ignores any more. */
typedef void *new_function(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

struct next {
	const char *name;
	void *function; /* nullptr in a C program, even if a plugin brings a C++ library along */
	bool is_allocators; /* it may bypass malloc() */
	atomic_bool known;
};

static void *look_up(void *scope, const char *name)
{
	bool was_inside = this_hook.inside;
	void *function;

	this_hook.inside = true;
	function = dlsym(scope, name);
	if (!function)
		(void)dlerror();
	this_hook.inside = was_inside;
	return function;
}

/* Decided once for all operators, so that no block goes from one library's new to another's delete.
 */
static bool has_cxx_library(void)
{
	static _Atomic enum {
		UNKNOWN,
		YES,
		NO
	} answer;

	if (answer == UNKNOWN)
		answer = look_up(RTLD_NEXT, "_Znwm") ? YES : NO;
	return answer == YES;
}

static inline const struct next *resolved(struct next *next)
{
	if (!atomic_load_explicit(&next->known, memory_order_acquire)) {
		/* Also finds malloc(), which a failing look-up needs. */
		(void)hook_is_allocators(0);
		next->function = has_cxx_library() ? look_up(RTLD_NEXT, next->name) : nullptr;
		next->is_allocators = hook_is_allocators((uintptr_t)next->function);
		atomic_store_explicit(&next->known, true, memory_order_release);
	}
	return next;
}

/* Only the caller's C++ library can run its new-handler, and throw. */
static new_function *new_of_plugin(const char *name, uintptr_t caller)
{
	const struct link_map *map = module_map(caller);
	void *plugin = map ? dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
	new_function *function = plugin ? look_up(plugin, name) : nullptr;

	if (plugin)
		dlclose(plugin);
	return module_is_same((uintptr_t)function, (uintptr_t)look_up) ? nullptr : function;
}

[[gnu::always_inline]] static inline void *run_new(const struct next *next, size_t size,
						   uintptr_t second, uintptr_t third,
						   const struct frame *caller)
{
	new_function *function = next->function;
	void *block;

	if (function && !next->is_allocators)
		return function(size, second, third);

	this_hook.last_allocated = nullptr;
	if (function) {
		block = function(size, second, third);
		if (block != this_hook.last_allocated && hook_enter())
			hook_leave_allocated(block, size, caller);
		return block;
	}

	block = strstr(next->name, "align_val_t") ? memalign(second, size) : malloc(size);
	function = block ? nullptr : new_of_plugin(next->name, caller->pc);
	if (!block && !function && !strstr(next->name, "nothrow_t"))
		abort();
	return function ? function(size, second, third) : block;
}

static void run_delete(const struct next *next, void *block, uintptr_t second, uintptr_t third)
{
	delete_function *function = next->function;

	if (!function) {
		free(block);
	} else if (!next->is_allocators || !hook_enter()) {
		function(block, second, third);
	} else {
		hook_leave_freeing(block);
		this_hook.being_deleted = block;
		function(block, second, third);
		this_hook.being_deleted = nullptr;
	}
}

/* At the start if possible, since a look-up takes the loader's lock and clears its last error. */
#define NEXT(symbol)                                           \
	static struct next next##symbol = { .name = #symbol }; \
	[[gnu::constructor]] static void resolve##symbol(void) \
	{                                                      \
		(void)resolved(&next##symbol);                 \
	}

#define NEW(symbol)                                                                            \
	NEXT(symbol)                                                                           \
	EXPORT new_function symbol;                                                            \
	void *symbol(size_t size, uintptr_t second, uintptr_t third)                           \
	{                                                                                      \
		return run_new(resolved(&next##symbol), size, second, third, &CALLER_FRAME()); \
	}

#define DELETE(symbol)                                                     \
	NEXT(symbol)                                                       \
	EXPORT delete_function symbol;                                     \
	void symbol(void *block, uintptr_t second, uintptr_t third)        \
	{                                                                  \
		run_delete(resolved(&next##symbol), block, second, third); \
	}

/* For an object and for an array, given the mangled types of the other parameters. */
#define BOTH_NEWS(rest) NEW(_Znwm##rest) NEW(_Znam##rest)
#define BOTH_DELETES(rest) DELETE(_ZdlPv##rest) DELETE(_ZdaPv##rest)

BOTH_NEWS()
BOTH_NEWS(RKSt9nothrow_t)
BOTH_NEWS(St11align_val_t)
BOTH_NEWS(St11align_val_tRKSt9nothrow_t)
BOTH_DELETES()
BOTH_DELETES(m)
BOTH_DELETES(RKSt9nothrow_t)
BOTH_DELETES(St11align_val_t)
BOTH_DELETES(mSt11align_val_t)
BOTH_DELETES(St11align_val_tRKSt9nothrow_t)
