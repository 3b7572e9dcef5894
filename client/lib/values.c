/* The times and ids that a program asks for, to put into its events. */
#include <errno.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <tracedd.h>
#include <unistd.h>

#include "client/lib/process.h"

uint64_t tracedd_now(void)
{
	return clock_now();
}

static uint64_t random_id(void)
{
	int saved_errno = errno;
	uint64_t id = 0;

	(void)syscall(SYS_getrandom, &id, sizeof(id), GRND_NONBLOCK);
	errno = saved_errno;
	id ^= (clock_now() ^ (uint64_t)getpid() << 40) * 0x9e3779b97f4a7c15;
	return (id >> 2) + 1;
}

/* Counts up from a random start, which works across pid namespaces and with no daemon. */
uint64_t tracedd_new_id(void)
{
	struct process_state *process = process_state();
	struct process_guard guard;

	if (!process || atomic_load_explicit(&process->next_id, memory_order_relaxed) == 0) {
		if (!process_lock(&guard))
			return random_id();
		process = guard.process;
		if (process->next_id == 0)
			process->next_id = random_id();
		process_unlock(&guard);
	}
	return atomic_fetch_add_explicit(&process->next_id, 1, memory_order_relaxed);
}
