/* Each thread's stack of the recorded calls that have not returned yet. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "client/preload/functions/signals.h"
#include "shm/likely.h"

struct call {
	uintptr_t function;
	/* Where it called the hook. Calls that were inlined into one function share their `sp`. */
	uintptr_t sp, pc;
};

struct calls {
	struct call *stack;
	size_t depth, room;
	/* In this library. Signals wait, and calls that our own work causes are not recorded. */
	volatile bool busy;
	_Atomic uint64_t waiting_signals;
};

[[gnu::visibility("hidden")]] extern thread_local struct calls this_calls;

/* If this returns true, calls_leave() must follow, and the stack may be changed until then. */
static inline bool calls_enter(void)
{
	if (unlikely(this_calls.busy))
		return false;

	/* The only other party is a signal handler on this thread. */
	this_calls.busy = true;
	atomic_signal_fence(memory_order_seq_cst);
	return true;
}

static inline void calls_leave(void)
{
	atomic_signal_fence(memory_order_seq_cst);
	this_calls.busy = false;
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(atomic_load_explicit(&this_calls.waiting_signals, memory_order_relaxed)))
		signals_release();
}

/* Ends the calls above `depth`, which will never return. */
void calls_unwind(size_t depth);
/* False without memory. Keeps errno. */
bool calls_reserve(size_t depth);
