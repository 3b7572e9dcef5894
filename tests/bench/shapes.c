/* Makes traces of unusual shapes, for timing the commands that read them: `shapes SHAPE COUNT`. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tracedd_heap.h>
#include <unistd.h>

enum {
	SPANS_EACH = 100, /* of a thread or a process */
	ROUNDS = 10,      /* through all sites */
	DEPTH = 250,
	OBJECT_SIZE = 48,
	POINTERS = 4, /* in an object */
};

static pthread_barrier_t all_started;

static void spans(long count)
{
	for (long i = 0; i < count; i++) {
		TRACEDD_SCOPE("shape", "span");
	}
}

static void *run_thread(void *unused)
{
	for (int half = 0; half < 2; half++) {
		spans(SPANS_EACH / 2);
		pthread_barrier_wait(&all_started);
	}
	return unused;
}

static void threads(long count)
{
	pthread_t *all = calloc((size_t)count, sizeof(*all));

	pthread_barrier_init(&all_started, nullptr, (unsigned)count);
	for (long i = 0; i < count; i++)
		if (pthread_create(&all[i], nullptr, run_thread, nullptr) != 0)
			abort();
	for (long i = 0; i < count; i++)
		pthread_join(all[i], nullptr);
	free(all);
}

static void processes(long count)
{
	for (long i = 0; i < count; i++) {
		if (fork() == 0) {
			spans(SPANS_EACH);
			_exit(0);
		}
		wait(nullptr);
	}
}

static void sites(long count)
{
	for (long i = 0; i < ROUNDS * count; i++) {
		char name[32];
		struct tracedd_site *site;

		snprintf(name, sizeof(name), "site %ld", i % count);
		site = tracedd_site_get(TRACEDD_KIND_BEGIN, "shape", name, __FILE__, 1);
		if (tracedd_site_enabled(site))
			tracedd_emit(site, nullptr, 0);
		TRACEDD_END("shape");
	}
}

static void names(long count)
{
	for (long i = 0; i < count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "GET /item/%ld", i);
		TRACEDD_SCOPE("shape", "request", TRACEDD_NAME(name));
	}
}

/* A thousand are open at any time. */
static void async(long count)
{
	for (long i = 0; i < count + 1000; i++) {
		if (i < count)
			TRACEDD_ASYNC_BEGIN("shape", "operation", i);
		if (i >= 1000)
			TRACEDD_ASYNC_END("shape", "operation", i - 1000);
	}
}

static void deep(long count)
{
	for (long done = 0; done < count; done += DEPTH) {
		for (int i = 0; i < DEPTH; i++)
			TRACEDD_BEGIN("shape", "level");
		for (int i = 0; i < DEPTH; i++)
			TRACEDD_END("shape");
	}
}

static void arguments(long count)
{
	for (long i = 0; i < count; i++) {
		TRACEDD_SCOPE("shape", "query", TRACEDD_ARG("id", i), TRACEDD_ARG("rows", i % 1000),
			      TRACEDD_ARG("table", "customers"),
			      TRACEDD_ARG("share", (double)i / 7), TRACEDD_ARG("delta", -i),
			      TRACEDD_ARG("cached", i % 2 == 0),
			      TRACEDD_ARG("text", "SELECT * FROM customers WHERE id = ?"),
			      TRACEDD_ARG("at", (void *)&count));
	}
}

static void counters(long count)
{
	for (long i = 0; i < count; i++)
		TRACEDD_COUNTER("shape", "queue", i % 1000);
}

static void flows(long count)
{
	for (long i = 0; i < count; i++) {
		TRACEDD_SCOPE("shape", "step", TRACEDD_FLOW_END(i), TRACEDD_FLOW(i + 1));
	}
}

/* Flows that never end, with ids that differ only in their upper half. */
static void wide_ids(long count)
{
	for (long i = 1; i <= count; i++) {
		TRACEDD_SCOPE("shape", "step", TRACEDD_GLOBAL_FLOW(i << 32));
	}
}

static uintptr_t address_of(long object)
{
	return 0x10000000 + (uintptr_t)object * OBJECT_SIZE;
}

/* Each new object is the root, and stores go from any object to any other. Then all are swept. */
static void objects(long count)
{
	tracedd_heap *heap = tracedd_heap_new("random");

	srandom(1);
	for (long i = 0; i < count; i++) {
		if (i > 0)
			tracedd_heap_root(heap, address_of(i - 1));
		tracedd_heap_alloc(heap, address_of(i), OBJECT_SIZE, i % 20);
		for (int j = 0; j < POINTERS; j++) {
			uintptr_t holder = address_of(j % 2 ? i : random() % (i + 1));

			tracedd_heap_store(heap, holder,
					   holder + 8 * (uintptr_t)(random() % POINTERS),
					   address_of(random() % (i + 1)));
		}
	}
	tracedd_heap_free_range(heap, address_of(0), address_of(count));
	tracedd_heap_delete(heap);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*make)(long count);
	} shapes[] = {
		{ "spans", spans }, { "threads", threads },     { "processes", processes },
		{ "sites", sites }, { "names", names },         { "async", async },
		{ "deep", deep },   { "arguments", arguments }, { "counters", counters },
		{ "flows", flows }, { "objects", objects },     { "wide-ids", wide_ids },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(shapes) / sizeof(*shapes); i++)
		if (strcmp(argv[1], shapes[i].name) == 0) {
			shapes[i].make(strtol(argv[2], nullptr, 10));
			return EXIT_SUCCESS;
		}
	return EXIT_FAILURE;
}
