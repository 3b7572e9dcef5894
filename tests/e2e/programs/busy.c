/*
 * Usage: busy TALLY THREADS EVENTS PAUSE_US
 *
 * Each thread emits mixed events in bursts of EVENTS, with a pause after each, until stdin ends.
 * The file TALLY holds two 64-bit numbers per thread, which outlast a SIGKILL: how many events it
 * has set about emitting, and how many it has finished.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <tracedd.h>
#include <unistd.h>

enum {
	THREADS_MAX = 64,
	EVENTS_PER_ROUND = 10,
};

struct tally {
	volatile uint64_t started, finished;
};

static long events, pause_us;
static atomic_bool stopping;

#define COUNTED(event)                                     \
	do {                                               \
		tally->started++;                          \
		atomic_signal_fence(memory_order_seq_cst); \
		event;                                     \
		atomic_signal_fence(memory_order_seq_cst); \
		tally->finished++;                         \
	} while (0)

static void emit_round(struct tally *tally)
{
	uint64_t id = tracedd_new_id(), start = tracedd_now();

	COUNTED(TRACEDD_BEGIN("work", "request", TRACEDD_ARG("path", "/a/b")));
	COUNTED(TRACEDD_ASYNC_BEGIN("net", "fetch", id));
	COUNTED(TRACEDD_BEGIN("db", "query"));
	COUNTED(TRACEDD_INSTANT("db", "row", TRACEDD_ARG("n", tally->started)));
	COUNTED(TRACEDD_ANNOTATE("db", TRACEDD_ARGF("rows", "%d", 1)));
	COUNTED(TRACEDD_END("db"));
	COUNTED(TRACEDD_COUNTER("work", "queue", id % 7));
	COUNTED(TRACEDD_ASYNC_END("net", "fetch", id));
	COUNTED(TRACEDD_COMPLETE("net", "wait", start, tracedd_now()));
	COUNTED(TRACEDD_END("work"));
}

static void *work(void *tally)
{
	do {
		for (long n = 0; n < events; n += EVENTS_PER_ROUND)
			emit_round(tally);
		usleep((useconds_t)pause_us);
	} while (!stopping);
	return NULL;
}

int main(int argc, char **argv)
{
	size_t count = argc == 5 ? strtoul(argv[2], NULL, 10) : 0;
	size_t size = count * sizeof(struct tally);
	pthread_t threads[THREADS_MAX];
	struct tally *tallies;
	int fd;

	if (count == 0 || count > THREADS_MAX)
		errx(2, "usage: busy TALLY THREADS EVENTS PAUSE_US");
	events = strtol(argv[3], NULL, 10);
	pause_us = strtol(argv[4], NULL, 10);

	fd = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0644);
	tallies = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (tallies == MAP_FAILED || ftruncate(fd, (off_t)size) < 0)
		err(1, "%s", argv[1]);

	for (size_t i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, work, &tallies[i]) != 0)
			errx(1, "cannot start a thread");
	puts("running");
	(void)fflush(stdout);

	while (getchar() != EOF)
		continue;
	stopping = true;
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
