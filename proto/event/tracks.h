/* Finds the stack of each thread, fiber and async operation, and tells the sink when one goes. */
#pragma once

#include "proto/event/stack.h"

struct process_tracks {
	struct process *process;
	struct selection selection;
	bool wanted, used;
	bool unsure;        /* as in struct stack, for all its shared tracks */
	GHashTable *shared; /* of struct shared_stack */
	uint64_t gap_until; /* as in struct stack, for all its fibers */
	unsigned sweep_at;
	GQueue threads;

	/* What a ring has overwritten. */
	uint64_t overwritten, history_start;
	uint64_t lost_early; /* by threads that are gone */
};

struct thread_tracks {
	struct stack own;
	struct process_tracks *process;
	GList link;
	uint64_t lost_early; /* before the window */
	uint64_t wait_start;
	uint16_t state, held_state; /* the sink's, and that from before the window */
};

struct shared_stack {
	struct stack stack;
	const struct category *category; /* of an async operation; part of its identity */
	char fiber_name[];
};

struct tracks {
	struct outlet outlet;
	GPtrArray *processes, *threads; /* by index */
	GHashTable *counted;            /* ids of processes, since an exec must not count twice */
	uint64_t lost_early;            /* by processes that are gone */
	uint64_t states_due;            /* when the first held state starts, or 0 */
};

void tracks_init(struct tracks *tracks, struct sink *sink, const struct filter *filter);
void tracks_free(struct tracks *tracks);

struct process_tracks *tracks_of_process(struct tracks *tracks, struct process *process);
struct thread_tracks *tracks_add_thread(struct tracks *tracks, struct thread *thread);

static inline struct thread_tracks *tracks_of_thread(struct tracks *tracks, struct thread *thread)
{
	struct thread_tracks *found = *table_entry(tracks->threads, thread->index);

	return G_LIKELY(found) ? found : tracks_add_thread(tracks, thread);
}

/* The stack of a fiber (with no category) or of an async operation; NULL if it has none. */
struct stack *tracks_find(struct process_tracks *process, struct thread *user,
			  const struct category *category, uint64_t id);
/* The same, made if need be. `name` may be "" if it is not known. */
struct stack *tracks_get(struct tracks *tracks, struct process_tracks *process, struct thread *user,
			 const struct category *category, uint64_t id, const char *name);
/* Call after using a shared stack: that of a finished async operation goes. */
void tracks_put(struct tracks *tracks, struct process_tracks *process, struct stack *stack);
/* Calls `visit` and then tracks_put() for each shared stack. */
void tracks_each_shared(struct tracks *tracks, struct process_tracks *process,
			void (*visit)(struct stack *, void *context), void *context);
/* Every stack that is not empty. The caller frees the array. */
GPtrArray *tracks_list(struct tracks *tracks);

/* With `abandon`, what the stacks keep back goes to the sink; otherwise it counts as early. */
void tracks_remove_thread(struct tracks *tracks, struct thread_tracks *thread, bool abandon);
void tracks_remove_process(struct tracks *tracks, struct process_tracks *process, bool abandon);
