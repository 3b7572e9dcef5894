/* The context and the fiber that a thread's events belong to. */
#include <tracedd.h>

#include "client/lib/text.h"
#include "client/lib/thread.h"

/* Makes the next event carry the label. */
static void relabel(struct thread_state *thread)
{
	thread->writer.label.context = this_thread.context;
	thread->writer.label.group = this_thread.group;
	thread->writer.label.fiber = this_thread.fiber;
	atomic_signal_fence(memory_order_seq_cst);
	thread->writer.label_changed = true;
	thread->generation = GENERATION_NONE;
}

struct tracedd_context tracedd_set_context(uint64_t id, uint64_t group)
{
	struct tracedd_context previous = { this_thread.context, this_thread.group };

	this_thread.context = id;
	this_thread.group = group;
	if (thread_was_seen() && (id != previous.id || group != previous.group))
		relabel(this_thread.state);
	return previous;
}

void tracedd_set_track(uint64_t id, const char *name)
{
	struct thread_loan loan = thread_borrow();
	struct thread_state *thread = loan.thread;

	/* The fiber's next event must not get an earlier stamp than its last on another thread. */
	clock_fence();
	this_thread.fiber = id;
	if (thread) {
		text_copy(thread->writer.label.fiber_name, id ? name : nullptr, NAME_SIZE - 1);
		relabel(thread);
	}
	thread_return(loan);
}
