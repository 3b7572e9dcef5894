/*
 * The program that is measured: `worker THREADS`.
 *
 * For each line "LOOP EVENTS" on standard input, every thread runs that loop for that many events.
 * The answer is a line with the CPU time that the threads spent in it, in nanoseconds. An empty
 * line at the start says that the worker is ready.
 */
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shm/clock.h"
#include "tests/bench/loops.h"

#define FLOOR_SLOTS 1024

static struct {
	const struct loop *loop; /* null tells the threads to end */
	int64_t events;
	_Atomic uint64_t cpu_ns;
} job;
static pthread_barrier_t barrier;

/* The least that any tracer with timestamps must do. */
static void run_floor(int64_t events)
{
	static thread_local uint64_t storage[FLOOR_SLOTS];
	volatile uint64_t *slots = storage;

	for (uint64_t i = 0; i < (uint64_t)events; i += 2) {
		slots[i % FLOOR_SLOTS] = clock_counter();
		slots[i % FLOOR_SLOTS + 1] = clock_counter();
	}
}

static const struct loop *find_loop(const char *name)
{
	static const struct loop floor_loop = { "floor", run_floor };

	if (strcmp(name, floor_loop.name) == 0)
		return &floor_loop;
	for (const struct loop *loop = loops; loop->name; loop++)
		if (strcmp(name, loop->name) == 0)
			return loop;
	errx(EXIT_FAILURE, "no loop is called '%s'", name);
}

static bool do_next_job(void)
{
	pthread_barrier_wait(&barrier);
	if (!job.loop)
		return false;

	uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	job.loop->run(job.events);
	job.cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
	pthread_barrier_wait(&barrier);
	return true;
}

static void *follow(void *unused)
{
	while (do_next_job())
		continue;
	return unused;
}

int main(int argc, char **argv)
{
	unsigned count = argc == 2 ? (unsigned)strtoul(argv[1], nullptr, 10) : 0;
	char name[32], events[32];

	if (count == 0)
		errx(2, "usage: %s THREADS", argv[0]);

	pthread_t *threads = calloc(count, sizeof(*threads));

	if (!threads || pthread_barrier_init(&barrier, nullptr, count) != 0)
		errx(EXIT_FAILURE, "cannot prepare %u threads", count);
	for (unsigned i = 1; i < count; i++)
		if (pthread_create(&threads[i], nullptr, follow, nullptr) != 0)
			errx(EXIT_FAILURE, "cannot start thread %u", i);

	setlinebuf(stdout);
	puts("");
	while (scanf("%31s %31s", name, events) == 2) {
		job.loop = find_loop(name);
		job.events = strtoll(events, nullptr, 10);
		job.cpu_ns = 0;
		do_next_job();
		printf("%" PRIu64 "\n", (uint64_t)job.cpu_ns);
	}

	job.loop = nullptr;
	do_next_job();
	for (unsigned i = 1; i < count; i++)
		pthread_join(threads[i], nullptr);
	free(threads);
	return EXIT_SUCCESS;
}
