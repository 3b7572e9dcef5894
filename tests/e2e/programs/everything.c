/* Every macro, extra and function of the header, once or twice. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <tracedd.h>
#include <unistd.h>

static int request; /* its address is an id */

static void arguments(void)
{
	struct {
		unsigned small : 3;
	} bits = { 5 };
	char reused[] = "copied";

	TRACEDD_INSTANT("args", "integers", TRACEDD_ARG("min", INT64_MIN),
			TRACEDD_ARG("negative", (short)-7), TRACEDD_ARG("unsigned", 4000000000U),
			TRACEDD_ARG("bits", bits.small));
	TRACEDD_INSTANT("args", "others", TRACEDD_ARG("double", 2.5), TRACEDD_ARG("float", -0.25F),
			TRACEDD_ARG("yes", (bool)true), TRACEDD_ARG("no", (bool)false),
			TRACEDD_ARG("pointer", (void *)0xabc0));
	TRACEDD_INSTANT("args", "text", TRACEDD_ARG("string", reused), TRACEDD_ARG("empty", ""),
			TRACEDD_ARGF("first", "%d of %s", 3, "four"),
			TRACEDD_ARGF("second", "%#x", 255));
	TRACEDD_INSTANT(
		"args", "json",
		TRACEDD_ARG_JSON("value", "{\"list\":[1,\"two\"],\"inner\":{\"ok\":true}}"));
	TRACEDD_INSTANT("args", "sixteen", TRACEDD_ARG("a", 1), TRACEDD_ARG("b", 2),
			TRACEDD_ARG("c", 3), TRACEDD_ARG("d", 4), TRACEDD_ARG("e", 5),
			TRACEDD_ARG("f", 6), TRACEDD_ARG("g", 7), TRACEDD_ARG("h", 8),
			TRACEDD_ARG("i", 9), TRACEDD_ARG("j", 10), TRACEDD_ARG("k", 11),
			TRACEDD_ARG("l", 12), TRACEDD_ARG("m", 13), TRACEDD_ARG("n", 14),
			TRACEDD_ARG("o", 15), TRACEDD_ARG("p", 16));

	TRACEDD_BEGIN("args", "literal", TRACEDD_NAME(reused), TRACEDD_ARG("begin", 1));
	memset(reused, 'x', sizeof(reused) - 1);
	{
		TRACEDD_SCOPE("other", "inside");
		TRACEDD_ANNOTATE("args", TRACEDD_ARG("later", 2));
	}
	TRACEDD_END("args", TRACEDD_ARG("end", 3));
}

/* Times count from the instant "origin". */
static void own_times(void)
{
	uint64_t origin = tracedd_now();

	usleep(1000);
	TRACEDD_INSTANT("times", "origin", TRACEDD_AT(origin));
	TRACEDD_COMPLETE("times", "measured", origin + 1000, origin + 5001, TRACEDD_ARG("n", 1));
	TRACEDD_COMPLETE("times", "overlapping", origin + 3000, origin + 9000);
	TRACEDD_INSTANT("times", "earlier", TRACEDD_AT(origin + 500));
	TRACEDD_ASYNC_BEGIN("times", "backdated", 1, TRACEDD_AT(origin + 2000));
	TRACEDD_ASYNC_END("times", "backdated", 1, TRACEDD_AT(origin + 4000));

	TRACEDD_COUNTER("counters", "queue", 3);
	TRACEDD_COUNTER("counters", "queue", -4);
	TRACEDD_COUNTER("counters", "queue", 5000000000U, TRACEDD_AT(origin));
	TRACEDD_COUNTER("counters", "load", 0.75);
}

static void *second_thread(void *unused)
{
	tracedd_set_thread_name("second");
	{
		TRACEDD_SCOPE("flows", "relay", TRACEDD_FLOW(1));
	}
	{
		TRACEDD_SCOPE("flows", "receive", TRACEDD_FLOW_END(1), TRACEDD_FLOW_END(&request));
	}
	TRACEDD_ASYNC_END("async", "parse", &request);
	TRACEDD_ASYNC_END("async", "request", &request, TRACEDD_ARG("status", 200));

	tracedd_set_track(7, "fiber seven");
	TRACEDD_INSTANT("fibers", "resumed");
	TRACEDD_END("fibers");
	tracedd_set_track(0, NULL);
	return unused;
}

static void across_threads(void)
{
	pthread_t thread;

	TRACEDD_ASYNC_BEGIN("async", "request", &request, TRACEDD_ARG("path", "/"));
	TRACEDD_ASYNC_BEGIN("async", "unrelated", 2);
	TRACEDD_ASYNC_BEGIN("async", "parse", &request);
	TRACEDD_ASYNC_INSTANT("async", "header", &request);
	{
		TRACEDD_SCOPE("flows", "send", TRACEDD_FLOW(1), TRACEDD_FLOW(&request));
	}

	tracedd_set_track(7, "fiber seven");
	TRACEDD_BEGIN("fibers", "moves");
	tracedd_set_track(8, "fiber eight");
	TRACEDD_BEGIN("fibers", "stays");
	tracedd_set_track(0, NULL);
	TRACEDD_INSTANT("fibers", "scheduler");

	pthread_create(&thread, NULL, second_thread, NULL);
	pthread_join(thread, NULL);

	tracedd_set_track(8, "fiber eight");
	TRACEDD_END("fibers");
	tracedd_set_track(0, NULL);
	TRACEDD_ASYNC_END("async", "unrelated", 2);
	{
		/* The id is free again, so no arrow leads here. */
		TRACEDD_SCOPE("flows", "afresh", TRACEDD_FLOW(1));
	}
}

static int across_processes(void)
{
	uint64_t id = tracedd_new_id();
	int status;

	TRACEDD_INSTANT("flows", "call", TRACEDD_GLOBAL_FLOW(id), TRACEDD_FLOW(9));
	if (fork() == 0) {
		tracedd_attach();
		tracedd_set_process_name("server");
		tracedd_set_thread_name("listener");
		TRACEDD_INSTANT("flows", "stranger", TRACEDD_FLOW_END(9));
		TRACEDD_INSTANT("flows", "serve", TRACEDD_GLOBAL_FLOW_END(id));
		TRACEDD_COUNTER("counters", "queue", 1);
		_exit(tracedd_new_id() == id);
	}
	wait(&status);
	return status;
}

static int labels(void)
{
	struct tracedd_context previous = tracedd_set_context(11, 22);
	int wrong = previous.id != 0;

	{
		TRACEDD_SCOPE("labels", "in context");
	}
	previous = tracedd_set_context(0, 0);
	TRACEDD_INSTANT("labels,extra", "grouped");
	TRACEDD_INSTANT("disabled-by-default-labels", "unseen");
	return wrong || previous.id != 11 || previous.group != 22;
}

static void plain_functions(void)
{
	char category[] = "plain", name[] = "made at run time", key[] = "key";
	struct tracedd_site *site =
		tracedd_site_get(TRACEDD_KIND_INSTANT, category, name, "script.js", 42);
	struct tracedd_extra extra = { key, TRACEDD_EXTRA_STRING, 3, { .text = "cut here" } };

	category[0] = name[0] = '!';
	if (tracedd_site_enabled(site) && *tracedd_site_switch(site) == TRACEDD_SWITCH_ON)
		tracedd_emit(site, &extra, 1);
}

int main(void)
{
	tracedd_set_process_name("client");
	tracedd_set_thread_name("first");
	arguments();
	own_times();
	across_threads();
	plain_functions();
	return labels() || across_processes();
}
