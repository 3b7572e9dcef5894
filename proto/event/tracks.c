#include "proto/event/tracks.h"

#include <inttypes.h>

#include "proto/event/list.h"
#include "proto/event/text.h"

enum {
	SWEEP_FIRST = 4096,
	SHARED_MAX = 256 * 1024, /* open in one process; past it the stalest are truncated */
	COUNTED_MAX = 64 * 1024,
};

void tracks_init(struct tracks *tracks, struct sink *sink, const struct filter *filter)
{
	*tracks = (struct tracks){
		.outlet = { .sink = sink, .filter = *filter },
		.processes = g_ptr_array_new(),
		.threads = g_ptr_array_new(),
		.counted = g_hash_table_new(nullptr, nullptr),
	};
}

static void free_shared(struct stack *stack)
{
	stack_free(stack);
	g_free(stack);
}

void tracks_free(struct tracks *tracks)
{
	for (unsigned i = 0; i < tracks->processes->len; i++)
		if (tracks->processes->pdata[i])
			tracks_remove_process(tracks, tracks->processes->pdata[i], false);

	while (tracks->n_spares > 0)
		free_shared(&tracks->spares[--tracks->n_spares]->stack);
	g_ptr_array_unref(tracks->processes);
	g_ptr_array_unref(tracks->threads);
	g_hash_table_unref(tracks->counted);
}

struct process_tracks *tracks_of_process(struct tracks *tracks, struct process *process)
{
	void **entry = table_entry(tracks->processes, process->index);
	struct process_tracks *made;

	if (*entry)
		return *entry;

	made = g_new0(struct process_tracks, 1);
	made->process = process_ref(process);
	made->wanted = filter_wants_process(&tracks->outlet.filter, process);
	id_map_init(&made->shared);
	made->sweep_at = SWEEP_FIRST;
	selection_update(&made->selection, process, tracks->outlet.filter.categories);
	return *entry = made;
}

struct thread_tracks *tracks_add_thread(struct tracks *tracks, struct thread *thread)
{
	struct thread_tracks *made = g_new0(struct thread_tracks, 1);

	made->own.thread = thread_ref(thread);
	made->process = tracks_of_process(tracks, thread->process);
	made->link.data = made;
	g_queue_push_tail_link(&made->process->threads, &made->link);
	return *table_entry(tracks->threads, thread->index) = made;
}

static inline void retire(struct tracks *tracks, struct process_tracks *process,
			  struct stack *stack, bool abandon)
{
	struct outlet *outlet = &tracks->outlet;

	if (abandon)
		stack_abandon(stack, outlet);
	else
		outlet->early += stack->real - stack->shown;

	process->used |= stack->used;
	if (stack->track.kind && outlet->sink && outlet->sink->track_gone)
		outlet->sink->track_gone(outlet->sink, process->process, &stack->track,
					 stack->shown > 0);
}

/* It is no longer in the table. */
static inline void drop_shared(struct tracks *tracks, struct process_tracks *process,
			       struct stack *stack, bool abandon)
{
	retire(tracks, process, stack, abandon);
	if (stack->track.kind == TRACK_ASYNC && stack->depth == 0 &&
	    tracks->n_spares < SPARES_MAX) {
		thread_unref(g_steal_pointer(&stack->thread));
		tracks->spares[tracks->n_spares++] = (struct shared_stack *)stack;
	} else {
		free_shared(stack);
	}
}

static void remove_shared(struct tracks *tracks, struct process_tracks *process,
			  struct stack *stack)
{
	id_map_remove(&process->shared, &((struct shared_stack *)stack)->node);
	drop_shared(tracks, process, stack, false);
}

/* A walk through the shared stacks of one process. */
struct walk {
	struct tracks *tracks;
	struct process_tracks *process;
	void (*visit)(struct stack *, void *context);
	void *context;
	enum {
		DROP_OVER,
		DROP_EMPTY,
		DROP_ALL,
		ABANDON_ALL
	} rule;
};

static bool is_over(const struct stack *stack)
{
	return stack->track.kind == TRACK_ASYNC && stack->depth == 0;
}

static bool take_step(struct id_node *node, void *context)
{
	const struct walk *walk = context;
	struct stack *stack = &shared_stack_of(node)->stack;

	if (walk->visit)
		walk->visit(stack, walk->context);
	if (walk->rule == DROP_OVER ? !is_over(stack)
				    : walk->rule == DROP_EMPTY && stack->depth > 0)
		return false;

	drop_shared(walk->tracks, walk->process, stack, walk->rule == ABANDON_ALL);
	return true;
}

static void walk_shared(struct walk walk)
{
	id_map_take_if(&walk.process->shared, take_step, &walk);
}

void tracks_each_shared(struct tracks *tracks, struct process_tracks *process,
			void (*visit)(struct stack *, void *context), void *context)
{
	walk_shared((struct walk){ tracks, process, visit, context, DROP_OVER });
}

struct staleness {
	struct outlet *outlet;
	uint64_t count, mean_time;
};

static void add_to_mean(struct stack *stack, void *context)
{
	struct staleness *staleness = context;

	staleness->mean_time += stack->last / staleness->count + 1;
}

static void truncate_if_stale(struct stack *stack, void *context)
{
	const struct staleness *staleness = context;

	if (stack->last <= staleness->mean_time)
		stack_truncate_all(stack, staleness->outlet, stack->last);
}

/* Idle fibers keep their tracks, and ends may never come; neither may use up the memory. */
static void sweep(struct tracks *tracks, struct process_tracks *process)
{
	struct staleness staleness = { &tracks->outlet, process->shared.size, 0 };

	if (staleness.count >= SHARED_MAX)
		tracks_each_shared(tracks, process, add_to_mean, &staleness);
	walk_shared((struct walk){ tracks, process, truncate_if_stale, &staleness, DROP_EMPTY });
	process->sweep_at =
		MAX(process->shared.size + SWEEP_FIRST, MIN(2 * process->shared.size, SHARED_MAX));
}

static inline struct stack *add_shared(struct tracks *tracks, struct process_tracks *process,
				       struct thread *user, struct shared_stack *shared,
				       const struct category *category, uint64_t id)
{
	if (G_UNLIKELY(process->shared.size >= process->sweep_at))
		sweep(tracks, process);

	shared->node.id = shared->stack.track.id = id;
	shared->node.scope = category;
	shared->stack.thread = thread_ref(user);
	shared->stack.unsure = process->unsure;
	id_map_add(&process->shared, &shared->node);
	return &shared->stack;
}

struct stack *tracks_add_async(struct tracks *tracks, struct process_tracks *process,
			       struct thread *user, const struct category *category, uint64_t id)
{
	struct shared_stack *shared = tracks->n_spares > 0 ? tracks->spares[--tracks->n_spares]
							   : g_new0(struct shared_stack, 1);

	stack_renew(&shared->stack, TRACK_ASYNC, "");
	return add_shared(tracks, process, user, shared, category, id);
}

static struct shared_stack *fiber_new(uint64_t id, const char *name)
{
	g_autofree char *made = !*name ? g_strdup_printf("fiber %" PRIu64, id)
				: text_is_valid(text_of(name)) ? nullptr
							       : g_utf8_make_valid(name, -1);
	size_t size = strlen(name) + 1;
	struct shared_stack *shared =
		g_malloc(sizeof(*shared) + size + (made ? strlen(made) + 1 : 0));
	/* The name as given, to compare with, and then as shown if that differs. */
	char *shown = mempcpy(shared->fiber_name, name, size);

	shared->stack = (struct stack){ .track = { .kind = TRACK_FIBER,
						   .name = made ? shown : shared->fiber_name } };
	if (made)
		stpcpy(shown, made);
	return shared;
}

struct stack *tracks_add_fiber(struct tracks *tracks, struct process_tracks *process,
			       struct thread *user, uint64_t id, const char *name,
			       struct stack *predecessor)
{
	struct shared_stack *shared = fiber_new(id, name);

	if (predecessor) {
		stack_copy(&shared->stack, predecessor, &tracks->outlet, &process->selection);
		remove_shared(tracks, process, predecessor);
	}
	return add_shared(tracks, process, user, shared, nullptr, id);
}

void tracks_put(struct tracks *tracks, struct process_tracks *process, struct stack *stack)
{
	if (is_over(stack))
		remove_shared(tracks, process, stack);
}

static void add_to_list(struct stack *stack, void *list)
{
	if (stack->depth > 0)
		g_ptr_array_add(list, stack);
}

GPtrArray *tracks_list(struct tracks *tracks)
{
	GPtrArray *list = g_ptr_array_new();

	for (unsigned i = 0; i < tracks->processes->len; i++) {
		struct process_tracks *process = tracks->processes->pdata[i];
		struct thread_tracks *thread;

		if (!process)
			continue;
		LIST_FOREACH(thread, &process->threads)
			add_to_list(&thread->own, list);
		tracks_each_shared(tracks, process, add_to_list, list);
	}
	return list;
}

void tracks_remove_thread(struct tracks *tracks, struct thread_tracks *thread, bool abandon)
{
	struct sink *sink = tracks->outlet.sink;

	retire(tracks, thread->process, &thread->own, abandon);
	if (sink && sink->thread_gone)
		sink->thread_gone(sink, thread->own.thread);

	thread->process->lost_early += thread->lost_early;
	*table_entry(tracks->threads, thread->own.thread->index) = nullptr;
	g_queue_unlink(&thread->process->threads, &thread->link);
	stack_free(&thread->own);
	g_free(thread);
}

void tracks_remove_process(struct tracks *tracks, struct process_tracks *process, bool abandon)
{
	struct sink *sink = tracks->outlet.sink;
	struct thread_tracks *thread;

	walk_shared((struct walk){ tracks, process, .rule = abandon ? ABANDON_ALL : DROP_ALL });
	LIST_FOREACH(thread, &process->threads)
		tracks_remove_thread(tracks, thread, abandon);
	if (sink && sink->process_gone)
		sink->process_gone(sink, process->process);

	if (g_hash_table_size(tracks->counted) == COUNTED_MAX)
		g_hash_table_remove_all(tracks->counted);
	if (process->used &&
	    g_hash_table_add(tracks->counted, GSIZE_TO_POINTER(process->process->id)))
		tracks->outlet.totals.processes++;
	tracks->lost_early += process->lost_early;

	*table_entry(tracks->processes, process->process->index) = nullptr;
	id_map_free(&process->shared);
	selection_free(&process->selection);
	process_unref(process->process);
	g_free(process);
}
