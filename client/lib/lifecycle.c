/* What the library does when it is loaded, around a fork, and at exit. */
#include <errno.h>
#include <sys/mman.h>
#include <tracedd.h>
#include <unistd.h>

#include "client/lib/attach.h"
#include "client/lib/thread.h"

static void advise_states(int advice)
{
	int saved_errno = errno;

	if (thread_was_seen()) {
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
	int saved_errno = errno;

	process_forget();
	thread_forget();
	thread_mute();
	attach_forget_parent(this_thread.forked_in_use);
	this_thread.muted = false;
	errno = saved_errno;
}

[[gnu::constructor(101)]] static void start(void)
{
	int saved_errno = errno;

	thread_watch_exits();
	(void)pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	tracedd_attach();
	errno = saved_errno;
}

/* Events may still follow, so this only notes the orderly end, and the kernel's names by now. */
[[gnu::destructor(101)]] static void finish(void)
{
	struct process_state *process = process_state();
	struct region_header *header = process_header(process);
	int saved_errno = errno;

	thread_stop_watching();
	if (header)
		atomic_store(&header->exiting, true);
	if (header && !header->name.chosen && gettid() == process->pid)
		shared_name_choose(&header->name, "");
	errno = saved_errno;
}
