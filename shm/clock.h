/* The two clocks that events are stamped with. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

enum clock_kind {
	CLOCK_KIND_BOOTTIME, /* nanoseconds; what traces use */
	CLOCK_KIND_COUNTER,  /* the CPU's cycle counter, which the daemon converts */
};

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now = { 0, 0 };

	(void)clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
	return clock_ns(CLOCK_BOOTTIME);
}

static inline uint64_t clock_counter(void)
{
#if defined(__x86_64__)
	return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#else
	return clock_now();
#endif
}

/* Keeps a later counter read from running ahead of what came before. */
static inline void clock_fence(void)
{
#if defined(__x86_64__)
	__asm__ volatile("lfence" ::: "memory");
#elif defined(__aarch64__)
	__asm__ volatile("isb" ::: "memory");
#endif
}

static inline uint64_t clock_stamp(enum clock_kind clock)
{
	return clock == CLOCK_KIND_COUNTER ? clock_counter() : clock_now();
}
