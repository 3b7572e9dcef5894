/* The library's state for each thread, from its first event until another thread finds it dead. */
#pragma once

#include "client/lib/process.h"
#include "shm/likely.h"

enum {
	/* Two events' worth, for a signal handler or an argument that itself emits. */
	FORMAT_TEXT_MAX = EVENT_TEXT_MAX + 8,
	FORMAT_SPACE = 2 * FORMAT_TEXT_MAX,
};

/* Not 0, which is that of a new site. */
#define GENERATION_NONE UINT32_MAX

/* thread_state.phase. Within an event it is THIS_FRAME of the call that began the event. */
enum {
	THREAD_UNSEEN, /* also what a forked child finds */
	THREAD_IDLE,
};

#define THIS_FRAME ((uintptr_t)__builtin_dwarf_cfa())

/* What a signal handler also touches is volatile. */
struct thread_state {
	volatile uintptr_t phase;
	/* The process's, or GENERATION_NONE to send the next event the slow way. */
	volatile uint32_t generation;
	volatile uint32_t format_used;
	struct writer writer;

	/* Of events that were lost where they could not be added to a gap. */
	volatile unsigned lost_begins;
	volatile bool lost_its_place; /* which spans are open is unknown */

	bool found_no_slot;
	uint32_t freed_when_no_slot;
	uintptr_t format_frame;
	const char *format_key;
	struct process_state *process;
	struct thread_state *next;
	pid_t tid;
	char chosen_name[NAME_SIZE];

	uint8_t staging[EVENT_PAYLOAD_MAX];
	char format_space[FORMAT_SPACE];
};

/* Initial-exec, as the other models allocate on first use, and a few words, as it is scarce. */
struct thread_words {
	struct thread_state *state; /* never nullptr */
	uint64_t context, group, fiber;
	volatile uintptr_t borrower; /* the frame of the innermost loan, or 0 */
	volatile bool muted;
	bool forked_in_use;
};
[[gnu::tls_model("initial-exec"),
  gnu::visibility("hidden")]] extern thread_local struct thread_words this_thread;

/* Until then, nothing but the phase of its state may be read. */
static inline bool thread_was_seen(void)
{
	return this_thread.state->phase != THREAD_UNSEEN;
}

/* A signal handler on this thread is the only other party, so the compiler is all to hold back. */
static inline void thread_enter(struct thread_state *thread, uintptr_t frame)
{
	thread->phase = frame;
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void thread_leave(struct thread_state *thread)
{
	atomic_signal_fence(memory_order_seq_cst);
	thread->phase = THREAD_IDLE;
}

/*
 * Enters an event if all is as it was for the last one, for a site of `generation`. The caller
 * then goes on as after writer_stamp(), and leaves.
 */
[[gnu::always_inline]] static inline bool
thread_enter_in_place(struct thread_state *thread, uintptr_t frame, uint32_t generation,
		      enum clock_kind clock, size_t room, uint64_t *delta)
{
	struct writer *writer = &thread->writer;

	if (!likely(thread->phase == THREAD_IDLE))
		return false;

	thread_enter(thread, frame);
	if (likely(generation == thread->generation && writer_stamp(writer, clock, room, delta)))
		return true;
	thread_leave(thread);
	return false;
}

struct thread_loan {
	struct thread_state *thread; /* made on first use; nullptr without memory */
	uintptr_t outer;             /* the borrower that this one interrupts, or 0 */
};

/* thread_return() must follow. */
struct thread_loan thread_borrow(void);

static inline void thread_return(struct thread_loan loan)
{
	atomic_signal_fence(memory_order_seq_cst);
	this_thread.borrower = loan.outer;
}

/*
 * For a call at `frame` that finds the thread within an event. If a signal handler has jumped out
 * of that event, this makes the thread idle again and returns true. Keeps errno.
 */
bool thread_recover(struct thread_state *thread, uintptr_t frame);

/* Gives the thread a slot, unless the process has no region or it is full. Keeps errno. */
bool thread_open(struct thread_state *thread);

/*
 * Until `muted` is cleared, the thread's events are ignored. They come from the program's own
 * versions of the libc functions that the library calls, and would enter it without end.
 */
void thread_mute(void);

void thread_watch_exits(void);
void thread_stop_watching(void);
/* Whether a signal handler has interrupted the library on this thread. */
bool thread_is_in_use(void);
void thread_forget(void);
