/* The function that a stand-in stands in for. */
#pragma once

#include <dlfcn.h>
#include <stdatomic.h>

/*
 * Defines next_NAME(), which returns it. A constructor looks it up, since dlsym() is not safe in a
 * signal handler; other libraries' constructors may still come first.
 */
#define DEFINE_NEXT(name)                                                              \
	static typeof(name) *next_##name(void)                                         \
	{                                                                              \
		static void *_Atomic found;                                            \
		void *function = atomic_load_explicit(&found, memory_order_relaxed);   \
                                                                                       \
		if (!function) {                                                       \
			function = dlsym(RTLD_NEXT, #name);                            \
			atomic_store_explicit(&found, function, memory_order_relaxed); \
		}                                                                      \
		return (typeof(name) *)function;                                       \
	}                                                                              \
	[[gnu::constructor]] static void find_##name(void)                             \
	{                                                                              \
		(void)next_##name();                                                   \
	}
