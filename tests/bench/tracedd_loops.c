/* Each kind of event, written as a user would write it. */
#include <tracedd.h>
#include <tracedd_heap.h>

#include "tests/bench/loops.h"

/* Volatile, so that the compiler knows neither the text nor its length. */
static const char *volatile text_of_32_bytes = "/api/v2/customers/4711/orders/42";
static const char *volatile names[] = { "parse", "plan", "execute", "serialise the rows" };

static void span(int64_t events)
{
	for (int64_t i = 0; i < events; i += 2) {
		TRACEDD_BEGIN("bench", "span");
		TRACEDD_END("bench");
	}
}

static void scope(int64_t events)
{
	for (int64_t i = 0; i < events; i += 2) {
		TRACEDD_SCOPE("bench", "scope");
	}
}

static void instant(int64_t events)
{
	for (int64_t i = 0; i < events; i++)
		TRACEDD_INSTANT("bench", "instant");
}

static void integers(int64_t events)
{
	for (int64_t i = 0; i < events; i++)
		TRACEDD_INSTANT("bench", "integers", TRACEDD_ARG("done", i),
				TRACEDD_ARG("left", events - i));
}

static void string(int64_t events)
{
	for (int64_t i = 0; i < events; i++)
		TRACEDD_INSTANT("bench", "string", TRACEDD_ARG("path", text_of_32_bytes));
}

static void formatted(int64_t events)
{
	for (int64_t i = 0; i < events; i++)
		TRACEDD_INSTANT("bench", "printf", TRACEDD_ARGF("text", "row %d", (int)i));
}

static void formatted_by_libc(int64_t events)
{
	for (int64_t i = 0; i < events; i++)
		TRACEDD_INSTANT("bench", "printf", TRACEDD_ARGF("text", "row %06x", (unsigned)i));
}

static void run_time_name(int64_t events)
{
	for (int64_t i = 0; i < events; i++)
		TRACEDD_INSTANT("bench", "name", TRACEDD_NAME(names[i & 3]));
}

static void counter(int64_t events)
{
	for (int64_t i = 0; i < events; i++)
		TRACEDD_COUNTER("bench", "counter", i);
}

static void flow(int64_t events)
{
	for (int64_t i = 0; i < events; i += 2) {
		TRACEDD_INSTANT("bench", "from", TRACEDD_FLOW(i + 1));
		TRACEDD_INSTANT("bench", "to", TRACEDD_FLOW_END(i + 1));
	}
}

static void async(int64_t events)
{
	for (int64_t i = 0; i < events; i += 2) {
		TRACEDD_ASYNC_BEGIN("bench", "async", i + 1);
		TRACEDD_ASYNC_END("bench", "async", i + 1);
	}
}

static void complete(int64_t events)
{
	uint64_t start = tracedd_now() - (uint64_t)events;

	for (int64_t i = 0; i < events; i++, start++)
		TRACEDD_COMPLETE("bench", "complete", start, start + 1);
}

/* 128 events each: a span around 63 of three other names. */
static void requests(int64_t events)
{
	for (int64_t i = 0; i < events; i += 128) {
		TRACEDD_SCOPE("server", "request");

		for (int step = 0; step < 21; step++) {
			TRACEDD_SCOPE("bench", "step");

			TRACEDD_BEGIN("bench", "read");
			TRACEDD_END("bench");
			TRACEDD_BEGIN("bench", "write");
			TRACEDD_END("bench");
		}
	}
}

/* `events` is a multiple of four. */
static void heap_records(int64_t events)
{
	static tracedd_heap *heap;

	for (int64_t i = 0; i < events; i += 4) {
		uintptr_t object = 0x100000 + (uintptr_t)i % 0x10000 * 8;

		if (heap)
			tracedd_heap_root(heap, object - 32);
		else
			heap = tracedd_heap_new("bench");
		tracedd_heap_alloc(heap, object, 32, 1);
		tracedd_heap_store(heap, object, object + 8, object - 32);
		tracedd_heap_free(heap, object - 64);
	}
}

const struct loop loops[] = {
	{ "span", span },
	{ "scope", scope },
	{ "instant", instant },
	{ "integers", integers },
	{ "string", string },
	{ "printf", formatted },
	{ "printf-libc", formatted_by_libc },
	{ "name", run_time_name },
	{ "counter", counter },
	{ "flow", flow },
	{ "async", async },
	{ "complete", complete },
	{ "requests", requests },
	{ "heap", heap_records },
	{ 0 },
};
