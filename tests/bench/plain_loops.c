/* The plain functions, and programs with many sites, names, threads or context switches. */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <tracedd.h>

#include "tests/bench/loops.h"

#define LONG_PATH                                                                                  \
	"/home/builder/.cache/workspaces/0123456789abcdef0123456789abcdef/execroot/main/services/" \
	"storage/replication/source/implementation/write_ahead_log_segment_reader.cc"

enum {
	SITES = 50000,
	CATEGORIES = 200,
	NAMES = 1 << 20,
};

static struct tracedd_site *sites[SITES];
static char names[NAMES][16];

/* Emits nothing. */
static void prepare(int64_t events)
{
	char category[32], name[64];

	(void)events;
	for (int i = 0; i < SITES; i++) {
		(void)snprintf(category, sizeof(category), "bench.part%d", i % CATEGORIES);
		(void)snprintf(name, sizeof(name), "SegmentReader::read_next_record_%d", i);
		sites[i] = tracedd_site_get(TRACEDD_KIND_INSTANT, category, name, LONG_PATH, 1);
	}
	for (int i = 0; i < NAMES; i++)
		(void)snprintf(names[i], sizeof(names[i]), "query %d", i);
}

static void span(int64_t events)
{
	struct tracedd_site *begin =
		tracedd_site_get(TRACEDD_KIND_BEGIN, "bench", "span", nullptr, 0);
	struct tracedd_site *end = tracedd_site_get(TRACEDD_KIND_END, "bench", "", nullptr, 0);

	for (int64_t i = 0; i < events; i += 2) {
		tracedd_emit(begin, nullptr, 0);
		tracedd_emit(end, nullptr, 0);
	}
}

static void integers(int64_t events)
{
	struct tracedd_site *site =
		tracedd_site_get(TRACEDD_KIND_INSTANT, "bench", "two", nullptr, 0);

	for (int64_t i = 0; i < events; i++) {
		const struct tracedd_extra extras[] = {
			{ "done", TRACEDD_EXTRA_INT, 0, { (uint64_t)i } },
			{ "left", TRACEDD_EXTRA_INT, 0, { (uint64_t)(events - i) } },
		};

		tracedd_emit(site, extras, 2);
	}
}

static void contexts(int64_t events)
{
	for (int64_t i = 0; i < events; i += 2) {
		tracedd_set_context((uint64_t)i + 1, 0);
		TRACEDD_SCOPE("bench", "request");
	}
}

/* This and the next go on where they stopped. */
static void each_site(int64_t events)
{
	static unsigned next;

	for (int64_t i = 0; i < events; i++, next = next + 1 < SITES ? next + 1 : 0)
		tracedd_emit(sites[next], nullptr, 0);
}

static void each_name(int64_t events)
{
	static unsigned next;

	for (int64_t i = 0; i < events; i++, next++)
		TRACEDD_INSTANT("bench", "name", TRACEDD_NAME(names[next % NAMES]));
}

static void *live_briefly(void *unused)
{
	TRACEDD_SCOPE("bench", "life");
	return unused;
}

static void churn(int64_t events)
{
	for (int64_t i = 0; i < events; i += 2) {
		pthread_t thread;

		if (pthread_create(&thread, nullptr, live_briefly, nullptr) != 0)
			errx(EXIT_FAILURE, "cannot start a thread");
		pthread_join(thread, nullptr);
	}
}

/* Emits one span, however many turns it gives away. */
static void yields(int64_t turns)
{
	TRACEDD_SCOPE("bench", "yielding");

	while (turns-- > 0)
		(void)sched_yield();
}

const struct loop loops[] = {
	{ "prepare", prepare },   { "span", span },       { "integers", integers },
	{ "contexts", contexts }, { "sites", each_site }, { "names", each_name },
	{ "churn", churn },       { "yields", yields },   { 0 },
};
