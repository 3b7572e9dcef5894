#include "client/lib/process.h"

#include <errno.h>
#include <sys/mman.h>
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
	void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return nullptr;
	(void)madvise(memory, size, MADV_WIPEONFORK);
	return memory;
}

struct process_state *process_state(void)
{
	return atomic_load_explicit(&the_state, memory_order_acquire);
}

void process_forget(void)
{
	struct process_state *process = process_state();

	/* It is not zeroed if it was kept for somebody, or the kernel has no MADV_WIPEONFORK. */
	if (process && process->pid != 0)
		atomic_store(&the_state, nullptr);
}

static struct process_state *make_state(void)
{
	struct process_state *state = nullptr, *made = process_map_private(sizeof(*made));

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
	pthread_setcancelstate(guard->cancel_state, nullptr);
	this_thread.muted = false;
	pthread_sigmask(SIG_SETMASK, &guard->signals, nullptr);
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
	struct region_header *header;
	struct process_guard guard;

	if (!process_lock(&guard))
		return;

	text_copy(chosen_name, name, NAME_SIZE - 1);
	header = process_header(guard.process);
	if (header) {
		shared_name_choose(&header->name, chosen_name);
		wait_until_name_seen(header);
	}
	process_unlock(&guard);
}
