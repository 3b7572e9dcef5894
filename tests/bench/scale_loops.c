/* Work as programs have it: several sites, ids that never repeat, and much of it open at once. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <tracedd.h>

#include "tests/bench/loops.h"

enum {
	SITES = 50000,
	IN_FLIGHT = 64, /* async operations or fibers of each thread */
};

/* The first of `count` ids that no thread gets again. */
static uint64_t fresh_ids(int64_t count)
{
	static _Atomic uint64_t next = 1;

	return atomic_fetch_add(&next, (uint64_t)count);
}

static uint32_t next_random(void)
{
	static thread_local uint64_t state = 1;

	state = state * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)(state >> 33);
}

/* Trees whose shape varies. It takes an even number of events off `*left`, and at least two. */
static void tree(int64_t *left, int depth)
{
	uint32_t choice = next_random();

	*left -= 2;
	if (choice & 1)
		TRACEDD_BEGIN("db", "query");
	else
		TRACEDD_BEGIN("db", "fetch");
	for (uint32_t children = depth < 4 ? choice / 2 % 3 : 0; children > 0 && *left > 0;
	     children--)
		tree(left, depth + 1);
	TRACEDD_END("db");
}

static void spans(int64_t events)
{
	while (events > 0)
		tree(&events, 0);
}

static void instants(int64_t events)
{
	for (int64_t i = 0; i < events; i += 2) {
		TRACEDD_INSTANT("cache", "look up");
		if (next_random() % 4)
			TRACEDD_INSTANT("cache", "hit");
		else
			TRACEDD_INSTANT("cache", "miss");
	}
}

static void counters(int64_t events)
{
	for (int64_t i = 0; i < events; i += 2) {
		TRACEDD_COUNTER("queue", "length", next_random() % 1000);
		TRACEDD_COUNTER("queue", "load", (double)(i % 4096) / 64);
	}
}

static void flows(int64_t events)
{
	uint64_t id = fresh_ids(events);

	for (int64_t i = 0; i < events; i += 4, id++) {
		TRACEDD_BEGIN("queue", "post", TRACEDD_FLOW(id));
		TRACEDD_END("queue");
		TRACEDD_BEGIN("queue", "run", TRACEDD_FLOW_END(id));
		TRACEDD_END("queue");
	}
}

/* They end in another order than they began. */
static void async(int64_t events)
{
	uint64_t id = fresh_ids(events), open[IN_FLIGHT] = {};

	for (int64_t i = 0; i < events; i += 2) {
		uint64_t *slot = &open[next_random() % IN_FLIGHT];

		if (*slot)
			TRACEDD_ASYNC_END("net", "request", *slot);
		*slot = id++;
		TRACEDD_ASYNC_BEGIN("net", "request", *slot);
	}
	for (int i = 0; i < IN_FLIGHT; i++)
		if (open[i])
			TRACEDD_ASYNC_END("net", "request", open[i]);
}

/* Each runs for four events. With `reused`, the same few run again and again. */
static void run_fibers(int64_t events, int reused)
{
	uint64_t first = fresh_ids(events + IN_FLIGHT);

	for (int64_t i = 0; i < events; i += 4) {
		tracedd_set_track(first + (reused ? next_random() % IN_FLIGHT : (uint64_t)i),
				  "task");
		TRACEDD_SCOPE("task", "resume");
		TRACEDD_BEGIN("task", "poll");
		TRACEDD_END("task");
	}
	tracedd_set_track(0, nullptr);
}

static void fibers(int64_t events)
{
	run_fibers(events, 1);
}

static void new_fibers(int64_t events)
{
	run_fibers(events, 0);
}

static void arguments(int64_t events)
{
	static const char *const paths[] = { "/", "/login", "/api/v2/customers/4711/orders" };

	for (int64_t i = 0; i < events; i += 2) {
		TRACEDD_BEGIN("http", "handle", TRACEDD_ARG("path", paths[next_random() % 3]),
			      TRACEDD_ARG("request", i));
		TRACEDD_END("http", TRACEDD_ARG("status", 200));
	}
}

static void contexts(int64_t events)
{
	uint64_t id = fresh_ids(events);

	for (int64_t i = 0; i < events; i += 4) {
		tracedd_set_context(id++, 7);
		TRACEDD_SCOPE("http", "handle");
		TRACEDD_BEGIN("http", "parse");
		TRACEDD_END("http");
	}
	tracedd_set_context(0, 0);
}

/* Counts up in the letters at the end of a name, which is far cheaper than printf. */
static void next_name(char *end)
{
	while (++*--end > 'z')
		*end = 'a';
}

static void run_names(int64_t events, int as_counters)
{
	char name[48];
	int size =
		snprintf(name, sizeof(name), "job %llu aaaaaaa", (unsigned long long)fresh_ids(1));

	for (int64_t i = 0; i < events; i += 2, next_name(name + size)) {
		if (as_counters) {
			TRACEDD_COUNTER("job", "size", 1, TRACEDD_NAME(name));
			TRACEDD_COUNTER("job", "size", 0, TRACEDD_NAME(name));
		} else {
			TRACEDD_SCOPE("job", "job", TRACEDD_NAME(name));
		}
	}
}

static void names(int64_t events)
{
	run_names(events, 0);
}

static void counter_names(int64_t events)
{
	run_names(events, 1);
}

static struct tracedd_site *many_sites[SITES];

static void make_sites(void)
{
	for (uint32_t i = 0; i < SITES; i++) {
		char name[32], file[32];

		(void)snprintf(name, sizeof(name), "function_%u", i);
		(void)snprintf(file, sizeof(file), "src/module_%u.c", i / 50);
		many_sites[i] =
			tracedd_site_get(TRACEDD_KIND_BEGIN, "app", name, file, i % 50 * 20);
	}
}

/* As in a large program, all are used, but a few hundred make nine tenths of the events. */
static void sites(int64_t events)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_sites);
	for (int64_t i = 0; i < events; i += 2) {
		uint32_t choice = next_random();

		tracedd_emit(
			many_sites[choice % 10 ? choice / 10 % 500 * 100 : choice / 10 % SITES],
			nullptr, 0);
		TRACEDD_END("app");
	}
}

/* The number of events is a multiple of four. */
const struct loop loops[] = {
	{ "spans", spans },
	{ "instants", instants },
	{ "counters", counters },
	{ "flows", flows },
	{ "async", async },
	{ "fibers", fibers },
	{ "new-fibers", new_fibers },
	{ "arguments", arguments },
	{ "contexts", contexts },
	{ "names", names },
	{ "counter-names", counter_names },
	{ "sites", sites },
	{ 0 },
};
