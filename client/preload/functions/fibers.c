/* Spans nest on each fiber, and so must calls: a fiber's are put aside while it does not run. */
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <tracedd.h>

#include "client/preload/functions/calls.h"
#include "client/preload/module.h"
#include "client/preload/next.h"

struct key {
	uint64_t fiber;
	const void *thread; /* for fiber 0, which each thread has */
};

struct parked {
	struct key key;
	size_t depth;
	struct call stack[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;
static __thread uint64_t running;

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
	pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void survive_forks(void)
{
	(void)pthread_atfork(take_lock, drop_lock, drop_lock);
}

static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct key));
}

static struct key key_of(uint64_t fiber)
{
	return (struct key){ fiber, fiber ? NULL : &running };
}

static void park(uint64_t fiber)
{
	size_t size = this_calls.depth * sizeof(struct call);
	struct parked *parked = size ? malloc(sizeof(*parked) + size) : NULL, **found;

	if (!parked)
		return;

	*parked = (struct parked){ key_of(fiber), this_calls.depth };
	memcpy(parked->stack, this_calls.stack, size);
	found = tsearch(parked, &tree, compare_keys);
	if (!found) {
		free(parked);
	} else if (*found != parked) {
		free(*found);
		*found = parked;
	}
}

static void resume(uint64_t fiber)
{
	struct key key = key_of(fiber);
	struct parked **found = tfind(&key, &tree, compare_keys), *parked = found ? *found : NULL;

	this_calls.depth = 0;
	if (!parked)
		return;

	if (calls_reserve(parked->depth)) {
		memcpy(this_calls.stack, parked->stack, parked->depth * sizeof(struct call));
		this_calls.depth = parked->depth;
	}
	(void)tdelete(&key, &tree, compare_keys);
	free(parked);
}

DEFINE_NEXT(tracedd_set_track)

EXPORT void tracedd_set_track(uint64_t id, const char *name)
{
	bool entered = calls_enter();
	int saved_errno = errno;

	if (entered && id != running) {
		take_lock();
		park(running);
		resume(id);
		drop_lock();
		running = id;
	}
	errno = saved_errno;
	next_tracedd_set_track()(id, name);
	if (entered)
		calls_leave();
}
