#include "client/lib/process.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <tracedd.h>
#include <unistd.h>

#include "client/lib/attach.h"
#include "client/lib/text.h"
#include "client/lib/thread.h"

static struct process_state *_Atomic the_state;

/* These two pass to a forked child. */
static uint32_t last_generation;
static char chosen_name[NAME_SIZE];

void *process_map_private(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	(void)madvise(memory, size, MADV_WIPEONFORK);
	return memory;
}

struct process_state *process_state(void)
{
	return atomic_load_explicit(&the_state, memory_order_acquire);
}

static struct process_state *make_state(void)
{
	struct process_state *state = NULL, *made = process_map_private(sizeof(*made));

	if (made && !atomic_compare_exchange_strong(&the_state, &state, made))
		(void)munmap(made, sizeof(*made));
	return state ? state : made;
}

bool process_lock(struct process_guard *guard)
{
	sigset_t all;

	if (this_thread.muted)
		return false;

	guard->saved_errno = errno;
	sigfillset(&all);
	/* A sandbox may answer a system call with SIGSYS, which kills if it is blocked. */
	sigdelset(&all, SIGSYS);
	pthread_sigmask(SIG_BLOCK, &all, &guard->signals);
	thread_mute();
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancel_state);

	guard->process = process_state();
	if (!guard->process)
		guard->process = make_state();
	if (!guard->process) {
		process_unlock(guard);
		return false;
	}

	pthread_mutex_lock(&guard->process->lock);
	if (guard->process->pid == 0)
		guard->process->pid = getpid();
	return true;
}

void process_unlock(struct process_guard *guard)
{
	if (guard->process)
		pthread_mutex_unlock(&guard->process->lock);
	pthread_setcancelstate(guard->cancel_state, NULL);
	this_thread.muted = false;
	pthread_sigmask(SIG_SETMASK, &guard->signals, NULL);
	errno = guard->saved_errno;
}

bool process_attach(struct process_state *process)
{
	if (!process->tried) {
		process->tried = true;
		/* Still there if the fork ran no handlers. Other threads may be reading it. */
		attach_forget_parent(true);
		process->generation = ++last_generation;
		process->n_categories = process->n_site_ids = 1;
		process->attached = attach_region(&process->pool.region, chosen_name);
	}
	return process->attached;
}

void tracedd_attach(void)
{
	struct process_guard guard;

	if (!process_lock(&guard))
		return;
	(void)process_attach(guard.process);
	process_unlock(&guard);
}

/* A session that picks by name must not miss the events that follow a rename. */
static void wait_until_name_seen(struct region_header *header)
{
	uint64_t deadline = clock_now() + attach_patience_ms() * NS_PER_MS;
	uint32_t seen;

	while ((atomic_load(&header->settings) & SETTING_NAME_MATTERS) &&
	       (seen = atomic_load(&header->name_seen)) != atomic_load(&header->name.version) &&
	       clock_now() < deadline)
		region_wait(&header->name_seen, seen, 1);
}

void tracedd_set_process_name(const char *name)
{
	struct process_guard guard;

	if (!process_lock(&guard))
		return;

	text_copy(chosen_name, name, NAME_SIZE - 1);
	if (guard.process->attached) {
		struct region_header *header = &guard.process->pool.region.front->header;

		shared_name_choose(&header->name, chosen_name);
		wait_until_name_seen(header);
	}
	process_unlock(&guard);
}

uint64_t tracedd_now(void)
{
	return clock_now();
}

static uint64_t random_id(void)
{
	int saved_errno = errno;
	uint64_t id = 0;

	(void)syscall(SYS_getrandom, &id, sizeof(id), GRND_NONBLOCK);
	errno = saved_errno;
	id ^= (clock_now() ^ (uint64_t)getpid() << 40) * 0x9e3779b97f4a7c15;
	return (id >> 2) + 1;
}

/* Counts up from a random start, which works across pid namespaces and with no daemon. */
uint64_t tracedd_new_id(void)
{
	struct process_state *process = process_state();
	struct process_guard guard;

	if (!process || atomic_load_explicit(&process->next_id, memory_order_relaxed) == 0) {
		if (!process_lock(&guard))
			return random_id();
		process = guard.process;
		if (process->next_id == 0)
			process->next_id = random_id();
		process_unlock(&guard);
	}
	return atomic_fetch_add_explicit(&process->next_id, 1, memory_order_relaxed);
}

static void advise_states(int advice)
{
	int saved_errno = errno;

	if (this_thread.state->phase != THREAD_UNSEEN) {
		(void)madvise(this_thread.state, sizeof(*this_thread.state), advice);
		(void)madvise(this_thread.state->process, sizeof(struct process_state), advice);
	}
	errno = saved_errno;
}

/* If a signal handler forks, the call that it interrupted goes on in the child with what it had. */
static void before_fork(void)
{
	this_thread.forked_in_use = thread_is_in_use();
	if (this_thread.forked_in_use)
		advise_states(MADV_KEEPONFORK);
}

static void after_fork_in_parent(void)
{
	if (this_thread.forked_in_use)
		advise_states(MADV_WIPEONFORK);
}

static void after_fork_in_child(void)
{
	struct process_state *process = process_state();
	int saved_errno = errno;

	/* It is not zeroed if it was kept for somebody, or the kernel has no MADV_WIPEONFORK. */
	if (process && process->pid != 0)
		atomic_store(&the_state, NULL);
	thread_forget();
	thread_mute();
	attach_forget_parent(this_thread.forked_in_use);
	this_thread.muted = false;
	errno = saved_errno;
}

__attribute__((constructor(101))) static void start(void)
{
	int saved_errno = errno;

	thread_watch_exits();
	(void)pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	tracedd_attach();
	errno = saved_errno;
}

/* Events may still follow, so this only notes the orderly end, and the kernel's names by now. */
__attribute__((destructor(101))) static void finish(void)
{
	struct process_state *process = process_state();
	int saved_errno = errno;

	thread_stop_watching();
	if (process && process->attached)
		atomic_store(&process->pool.region.front->header.exiting, true);
	if (process && process->attached && !*chosen_name && gettid() == process->pid)
		shared_name_choose(&process->pool.region.front->header.name, "");
	errno = saved_errno;
}
