/*
 * The library's state for the whole process, and the lock for seeing a thread or a site first.
 *
 * The state lives in memory that the kernel zeroes in a forked child, however it was forked. So a
 * child starts with the lock free and no region, and attaches at its next site.
 */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "shm/writer.h"

struct thread_state;

struct process_state {
	pthread_mutex_t lock;
	bool tried, attached;
	struct writer_pool pool;
	uint32_t generation; /* from 1; a site with another one belongs to an ancestor's region */
	uint32_t n_categories, n_site_ids;
	uint32_t category_bytes, site_bytes;
	uint32_t site_root, n_site_nodes; /* see site_table.c */
	atomic_bool sites_full;

	pid_t pid;
	struct thread_state *threads; /* a ring; see thread.c */
	_Atomic uint64_t next_id;
};

struct process_guard {
	struct process_state *process;
	sigset_t signals;
	int saved_errno, cancel_state;
};

/* nullptr until the lock has been taken. */
struct process_state *process_state(void);
/* For a forked child, whose next lock then starts from nothing. */
void process_forget(void);

/* nullptr if `process` is, or has no region. */
static inline struct region_header *process_header(const struct process_state *process)
{
	return process && process->attached ? &process->pool.region.front->header : nullptr;
}

/* Zeroed memory that a forked child sees zeroed again, or nullptr. */
void *process_map_private(size_t size);

/*
 * Takes the lock with signals and cancellation held off, so that a handler cannot find it taken by
 * its own thread, which is muted meanwhile. If it returns true, process_unlock() must follow;
 * together they keep errno. False without memory, or if the thread is muted already.
 */
bool process_lock(struct process_guard *guard);
void process_unlock(struct process_guard *guard);
/* Under the lock. Returns whether the process has a region. */
bool process_attach(struct process_state *process);
