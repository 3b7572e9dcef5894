/*
 * A thread may emit events until its very last instruction, after any destructor of ours. So its
 * state is never freed at exit: each new thread asks the kernel about a few old ones, and takes
 * over the state of one that is gone.
 */
#include "client/lib/thread.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <tracedd.h>
#include <unistd.h>

#include "client/lib/text.h"

enum {
	PROBES_PER_THREAD = 4,
	KEYS_WITHOUT_MALLOC = 32, /* glibc allocates for later ones */
	/* The least stack that a caller has left for the library. */
	STACK_IN_USE = 2048,
};

/* Only the phase is ever read, and it is THREAD_UNSEEN. */
[[gnu::aligned(64)]] static const uintptr_t unseen;
#define UNSEEN ((struct thread_state *)&unseen)

thread_local struct thread_words this_thread = { .state = UNSEEN };

static pthread_key_t exit_key;
static atomic_bool has_exit_key;

static void publish_name(struct thread_state *thread)
{
	if (thread->writer.slot)
		shared_name_choose(&thread->writer.slot->name, thread->chosen_name);
}

static bool is_gone(const struct thread_state *thread, pid_t pid, pid_t caller)
{
	return thread->tid == caller || (tgkill(pid, thread->tid, 0) < 0 && errno == ESRCH);
}

/* Moves a few steps round the ring, and returns the state of a thread that is gone, if any. */
static struct thread_state *reclaim(struct process_state *process, pid_t caller)
{
	struct thread_state *found = nullptr;

	for (int i = 0; i < PROBES_PER_THREAD && process->threads; i++) {
		struct thread_state *before = process->threads, *thread = before->next;

		if (!is_gone(thread, process->pid, caller)) {
			process->threads = thread;
			if (thread == before)
				break;
			continue;
		}

		writer_close(&thread->writer, thread->phase != THREAD_IDLE);
		before->next = thread->next;
		if (thread == before)
			process->threads = nullptr;
		if (found)
			(void)munmap(found, sizeof(*found));
		found = thread;
	}
	if (found)
		memset(found, 0, offsetof(struct thread_state, staging));
	return found;
}

/* In a vfork child, which runs on its parent's thread, only libc knows that thread's id. */
static pid_t borrowed_tid(void)
{
	clockid_t clock;

	return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(clock >> 3) : gettid();
}

static struct thread_state *make_state(struct process_state *process)
{
	bool is_own = getpid() == process->pid;
	pid_t tid = is_own ? gettid() : borrowed_tid();
	struct thread_state *thread = is_own ? reclaim(process, tid) : nullptr;

	if (!thread)
		thread = process_map_private(sizeof(*thread));
	if (!thread)
		return nullptr;

	thread->process = process;
	thread->tid = tid;
	thread->generation = GENERATION_NONE;
	thread->next = process->threads ? process->threads->next : thread;
	if (process->threads)
		process->threads->next = thread;
	process->threads = thread;

	thread->writer.label =
		(struct label){ this_thread.context, this_thread.group, this_thread.fiber, "" };
	thread->phase = THREAD_IDLE;
	if (atomic_load(&has_exit_key))
		(void)pthread_setspecific(exit_key, thread);
	return this_thread.state = thread;
}

/*
 * Whether a call at `earlier` is over, because the one at `frame` has its piece of the stack.
 * Further away it may be that of an interrupted fiber, or this may be a signal stack.
 */
static bool is_over(uintptr_t earlier, uintptr_t frame)
{
	return frame - earlier < STACK_IN_USE;
}

struct thread_loan thread_borrow(void)
{
	struct thread_loan loan = { .outer = this_thread.borrower };
	struct process_guard guard;

	if (is_over(loan.outer, THIS_FRAME))
		loan.outer = 0;
	this_thread.borrower = THIS_FRAME;
	atomic_signal_fence(memory_order_seq_cst);

	if (thread_was_seen()) {
		loan.thread = this_thread.state;
	} else if (process_lock(&guard)) {
		/* A signal handler may have got here first. */
		loan.thread = thread_was_seen() ? this_thread.state : make_state(guard.process);
		process_unlock(&guard);
	}
	return loan;
}

/* The writer may have stopped anywhere, like that of a killed thread, so a new one takes over. */
bool thread_recover(struct thread_state *thread, uintptr_t frame)
{
	struct process_guard guard;

	if (!is_over(thread->phase, frame) || !process_lock(&guard))
		return false;

	writer_close(&thread->writer, true);
	memset(&thread->writer, 0, offsetof(struct writer, label));
	thread->lost_begins = 0;
	thread->lost_its_place = false;
	thread->phase = THREAD_IDLE;
	process_unlock(&guard);
	return true;
}

static uint32_t times_freed(const struct process_state *process)
{
	return atomic_load_explicit(&process->pool.region.front->header.freed,
				    memory_order_acquire);
}

bool thread_open(struct thread_state *thread)
{
	struct process_state *process = thread->process;
	struct process_guard guard;

	/* With no daemon to free slots, each event would otherwise take the lock and search. */
	if ((thread->found_no_slot && times_freed(process) == thread->freed_when_no_slot) ||
	    !process_lock(&guard))
		return false;

	if (!thread->writer.slot && process_attach(process)) {
		thread->freed_when_no_slot = times_freed(process);
		thread->found_no_slot = !writer_open(&thread->writer, &process->pool, thread->tid);
		publish_name(thread);
	}
	process_unlock(&guard);
	return thread->writer.slot != nullptr;
}

static void on_thread_exit(void *unused)
{
	struct thread_state *thread = this_thread.state;

	(void)unused;
	if (thread->phase != THREAD_IDLE)
		return;

	thread_enter(thread, THIS_FRAME);
	/* The daemon must stop asking the kernel, since another thread may get this id. */
	if (!*thread->chosen_name)
		(void)prctl(PR_GET_NAME, thread->chosen_name);
	publish_name(thread);
	writer_finish_block(&thread->writer);
	thread_leave(thread);
}

void thread_watch_exits(void)
{
	if (pthread_key_create(&exit_key, on_thread_exit) != 0)
		return;

	if (exit_key < KEYS_WITHOUT_MALLOC)
		atomic_store(&has_exit_key, true);
	else
		(void)pthread_key_delete(exit_key);
}

/* If this copy of the library is being unloaded, no thread may be left to call into it. */
void thread_stop_watching(void)
{
	if (atomic_exchange(&has_exit_key, false))
		(void)pthread_key_delete(exit_key);
	if (thread_was_seen())
		publish_name(this_thread.state);
}

void thread_mute(void)
{
	this_thread.muted = true;
	if (thread_was_seen())
		this_thread.state->generation = GENERATION_NONE;
}

bool thread_is_in_use(void)
{
	return this_thread.borrower || this_thread.state->phase > THREAD_IDLE;
}

void thread_forget(void)
{
	this_thread.state = UNSEEN;
}

void tracedd_set_thread_name(const char *name)
{
	struct thread_loan loan = thread_borrow();
	struct thread_state *thread = loan.thread;

	if (thread) {
		text_copy(thread->chosen_name, name, NAME_SIZE - 1);
		publish_name(thread);
	}
	thread_return(loan);
}
