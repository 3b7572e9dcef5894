/*
 * A workload for the collector: requests that parse a tree, keep a page in a cache, and leak an
 * entry in a log now and then.
 *
 *	tracectl record -o gc.pftrace ./collector [REQUESTS]
 *	tracectl heap gc.pftrace -o gc-graph.pftrace
 */
#include <stdlib.h>
#include <tracedd.h>

#include "gc.h"

enum {
	CACHE,
	PAGE,
	TEXT,
	NODE,
	LOG_ENTRY
};

static const char *const class_names[] = { "Cache", "Page", "Text", "Node", "LogEntry", nullptr };

enum {
	CACHE_SLOTS = 1024,
	LEFT = 0,
	RIGHT = 1,
	PARENT = 2
};

/* Children point back to their parent, so a dead tree is full of cycles. */
static struct object *parse(unsigned depth)
{
	struct object **node = gc_push(gc_new(NODE, 3, 0));

	for (unsigned side = LEFT; depth > 0 && side <= RIGHT; side++) {
		struct object *child = parse(depth - 1);

		gc_set(*node, side, child);
		gc_set(child, PARENT, *node);
	}
	return gc_pop();
}

static struct object *render(uint32_t length)
{
	struct object **page = gc_push(gc_new(PAGE, 1, 16));
	struct object *text = gc_new(TEXT, 0, length);

	gc_set(*page, 0, text);
	return gc_pop();
}

static void serve(uint32_t request, struct object **cache, struct object **log)
{
	TRACEDD_SCOPE("app", "request");
	uint32_t hash = request * 2654435761u >> 8;
	struct object **page;

	gc_push(parse(2 + hash % 3));
	page = gc_push(render(100 + hash % 900));
	gc_set(*cache, hash % CACHE_SLOTS, *page);

	if (request % 16 == 0) {
		struct object *entry = gc_new(LOG_ENTRY, 2, 0);

		gc_set(entry, 0, *log);
		gc_set(entry, 1, *page);
		*log = entry;
	}
	gc_pop();
	gc_pop();
}

int main(int argc, char **argv)
{
	unsigned long requests = argc > 1 ? strtoul(argv[1], nullptr, 10) : 20000;
	struct object **cache, **log;

	gc_start(class_names);
	cache = gc_push(gc_new(CACHE, CACHE_SLOTS, 0));
	log = gc_push(nullptr);
	for (uint32_t request = 0; request < requests; request++)
		serve(request, cache, log);
	gc_stop();
	return EXIT_SUCCESS;
}
