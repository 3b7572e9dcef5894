/*
 * Times events one at a time, and beside them the floor in the same way.
 *
 *	single tight EVENTS     in a loop
 *	single thin EVENTS      each after work that empties the data caches
 *
 * For each line on standard input it does that, and answers with the nanoseconds of the median, the
 * 99.9th percentile and the worst: first the floor's and then the events'. An empty line at the
 * start says that it is ready.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracedd.h>

#include "shm/clock.h"

enum {
	WORK_BYTES = 64 << 20,
	CACHE_LINE = 64,
};

static size_t events;
static uint32_t *ticks;
static volatile uint8_t *work;
static volatile uint64_t stored;

[[gnu::always_inline]] static inline void act(bool is_floor)
{
	if (is_floor)
		stored = clock_counter();
	else
		TRACEDD_INSTANT("bench", "single");
}

/* One reading ends a sample and starts the next, so that no stall can fall between two. */
[[gnu::always_inline]] static inline void time_tight(bool is_floor)
{
	uint64_t before = clock_counter();

	for (size_t i = 0; i < events; i++) {
		uint64_t after;

		act(is_floor);
		after = clock_counter();
		ticks[i] = (uint32_t)(after - before);
		before = after;
	}
}

[[gnu::always_inline]] static inline void time_thin(bool is_floor)
{
	for (size_t i = 0; i < events; i++) {
		uint64_t before;

		for (size_t at = 0; at < WORK_BYTES; at += CACHE_LINE)
			(void)work[at];
		clock_fence();
		before = clock_counter();
		clock_fence();
		act(is_floor);
		clock_fence();
		ticks[i] = (uint32_t)(clock_counter() - before);
	}
}

static int ascending(const void *a, const void *b)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

[[gnu::always_inline]] static inline void measure(bool is_floor)
{
	uint64_t start_ns = clock_now(), start = clock_counter();
	const size_t ranks[] = { events / 2, events - 1 - events / 1000, events - 1 };
	double ns_per_tick;

	if (work)
		time_thin(is_floor);
	else
		time_tight(is_floor);
	ns_per_tick = (double)(clock_now() - start_ns) / (double)(clock_counter() - start);

	qsort(ticks, events, sizeof(*ticks), ascending);
	for (size_t i = 0; i < sizeof(ranks) / sizeof(*ranks); i++)
		printf("%.1f ", ticks[ranks[i]] * ns_per_tick);
}

/* Its pages are all there, so that the samples hold no faults of the benchmark's own. */
static void *touched(size_t size)
{
	void *memory = malloc(size);

	if (!memory)
		err(EXIT_FAILURE, "cannot allocate %zu bytes", size);
	return memset(memory, 1, size);
}

int main(int argc, char **argv)
{
	events = argc == 3 ? strtoul(argv[2], nullptr, 10) : 0;
	if (events == 0)
		errx(2, "usage: %s tight|thin EVENTS", argv[0]);

	ticks = touched(events * sizeof(*ticks));
	if (strcmp(argv[1], "thin") == 0)
		work = touched(WORK_BYTES);

	setlinebuf(stdout);
	puts("");
	while (getchar() == '\n') {
		measure(true);
		measure(false);
		puts("");
	}
	return EXIT_SUCCESS;
}
