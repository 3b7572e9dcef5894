/* What the quick ways into the region have in common. */
#pragma once

#include "client/lib/thread.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* A signal handler on this thread is the only other party, so the compiler is all to hold back. */
ALWAYS_INLINE void enter(struct thread_state *thread)
{
	thread->phase = THREAD_IN_EVENT;
	atomic_signal_fence(memory_order_seq_cst);
}

ALWAYS_INLINE void leave(struct thread_state *thread)
{
	atomic_signal_fence(memory_order_seq_cst);
	thread->phase = THREAD_IDLE;
}
