/*
 * Spans nest on each fiber, and so must calls: a fiber's are put aside while it does not run.
 * A signal handler may switch fibers, so nothing here calls malloc().
 */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <tracedd.h>

#include "client/preload/functions/arena.h"
#include "client/preload/functions/calls.h"
#include "client/preload/module.h"
#include "client/preload/next.h"
#include "client/preload/table.h"

enum {
	BUCKETS = 1 << 16
};

struct parked {
	struct parked *next; /* in its bucket, or among the spares */
	uint64_t key;
	size_t depth;
	struct call stack[]; /* with room for the next power of two */
};

/* Each change ends with the store that publishes it, so a fork at any moment leaves all whole. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct arena arena;
static struct parked *buckets[BUCKETS];
static struct parked *spares[64]; /* by size_class() */
static thread_local uint64_t running;

static void after_fork(void)
{
	(void)pthread_mutex_init(&lock, nullptr);
}

[[gnu::constructor]] static void survive_forks(void)
{
	(void)pthread_atfork(nullptr, nullptr, after_fork);
}

/* Each thread has a fiber 0. */
static uint64_t key_of(uint64_t fiber)
{
	return fiber ? hash_word(0, fiber) : hash_word(hash_word(0, (uintptr_t)&running), 0);
}

static unsigned size_class(size_t depth)
{
	return depth > 1 ? 64 - (unsigned)__builtin_clzll(depth - 1) : 0;
}

static void add_to(struct parked **list, struct parked *parked)
{
	parked->next = *list;
	atomic_thread_fence(memory_order_release);
	*list = parked;
}

/* `link` may be the end of its list. */
static struct parked *take_from(struct parked **link)
{
	struct parked *parked = *link;

	if (parked)
		*link = parked->next;
	return parked;
}

static void park(uint64_t key)
{
	unsigned class = size_class(this_calls.depth);
	struct parked *parked = take_from(&spares[class]);

	if (!parked)
		parked = arena_allocate(&arena, sizeof(*parked) + (sizeof(struct call) << class));
	if (!parked)
		return;

	parked->key = key;
	parked->depth = this_calls.depth;
	memcpy(parked->stack, this_calls.stack, parked->depth * sizeof(struct call));
	add_to(&buckets[key % BUCKETS], parked);
}

static void resume(uint64_t key)
{
	struct parked **link = &buckets[key % BUCKETS], *parked;

	while (*link && (*link)->key != key)
		link = &(*link)->next;
	parked = take_from(link);

	this_calls.depth = 0;
	if (!parked)
		return;

	if (calls_reserve(parked->depth)) {
		memcpy(this_calls.stack, parked->stack, parked->depth * sizeof(struct call));
		this_calls.depth = parked->depth;
	}
	add_to(&spares[size_class(parked->depth)], parked);
}

DEFINE_NEXT(tracedd_set_track)

EXPORT void tracedd_set_track(uint64_t id, const char *name)
{
	bool entered = calls_enter();
	int saved_errno = errno;

	if (entered && id != running) {
		pthread_mutex_lock(&lock);
		if (this_calls.depth > 0)
			park(key_of(running));
		resume(key_of(id));
		pthread_mutex_unlock(&lock);
		running = id;
	}
	errno = saved_errno;
	next_tracedd_set_track()(id, name);
	if (entered)
		calls_leave();
}
