/* Finds the stack of each thread, fiber and async operation, and tells the sink when one goes. */
#pragma once

#include "proto/event/id_map.h"
#include "proto/event/stack.h"

struct process_tracks {
	struct process *process;
	struct selection selection;
	bool wanted, used;
	bool unsure;          /* as in struct stack, for all its shared tracks */
	struct id_map shared; /* of struct shared_stack */
	uint64_t gap_until;   /* as in struct stack, for all its fibers */
	size_t sweep_at;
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
	struct id_node node; /* its scope is an async operation's category */
	char fiber_name[];
};

enum {
	SPARES_MAX = 256
};

struct tracks {
	struct outlet outlet;
	GPtrArray *processes, *threads; /* by index */
	GHashTable *counted;            /* ids of processes, since an exec must not count twice */
	uint64_t lost_early;            /* by processes that are gone */
	uint64_t states_due;            /* when the first held state starts, or 0 */
	/* The stacks of async operations that are over, for the next ones. */
	struct shared_stack *spares[SPARES_MAX];
	unsigned n_spares;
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

static inline struct shared_stack *shared_stack_of(struct id_node *node)
{
	return (struct shared_stack *)(void *)((char *)node - offsetof(struct shared_stack, node));
}

/* These three are for tracks_get(). */
struct stack *tracks_add_async(struct tracks *tracks, struct process_tracks *process,
			       struct thread *user, const struct category *category, uint64_t id);
struct stack *tracks_add_fiber(struct tracks *tracks, struct process_tracks *process,
			       struct thread *user, uint64_t id, const char *name,
			       struct stack *predecessor);

static inline struct stack *tracks_find(struct process_tracks *process, struct thread *user,
					const struct category *category, uint64_t id)
{
	struct id_node *node = id_map_find(&process->shared, id, category);
	struct stack *stack = node ? &shared_stack_of(node)->stack : nullptr;

	if (stack && stack->thread != user) {
		thread_unref(stack->thread);
		stack->thread = thread_ref(user);
	}
	return stack;
}

/*
 * The stack of a fiber (with no category) or of an async operation, made if need be. `name` may be
 * "" if it is not known.
 */
G_ALWAYS_INLINE static inline struct stack *
tracks_get(struct tracks *tracks, struct process_tracks *process, struct thread *user,
	   const struct category *category, uint64_t id, const char *name)
{
	struct stack *stack = tracks_find(process, user, category, id);

	if (category) {
		stack = stack ? stack : tracks_add_async(tracks, process, user, category, id);
		if (!*stack->track.name)
			stack->track.name = name;
		return stack;
	}
	/* An id is often an address, which a new fiber may get after an old one. */
	if (!stack || (stack->real == 0 && *name &&
		       strcmp(name, ((struct shared_stack *)stack)->fiber_name) != 0))
		return tracks_add_fiber(tracks, process, user, id, name, stack);
	return stack;
}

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
