#include "proto/event/tracks.h"

#include <inttypes.h>

#include "proto/event/store.h"

enum {
	SWEEP_FIRST = 4096,
	SHARED_MAX = 256 * 1024, /* open in one process; past it the stalest are truncated */
	COUNTED_MAX = 64 * 1024,
};

static unsigned shared_hash(const void *key)
{
	const struct shared_stack *shared = key;

	return (unsigned)((shared->stack.track.id ^ (uintptr_t)shared->category) *
				  0x9e3779b97f4a7c15 >>
			  32);
}

static int shared_equal(const void *a, const void *b)
{
	const struct shared_stack *left = a, *right = b;

	return left->stack.track.id == right->stack.track.id && left->category == right->category;
}

void tracks_init(struct tracks *tracks, struct sink *sink, const struct filter *filter)
{
	*tracks = (struct tracks){
		.outlet = { .sink = sink, .filter = *filter },
		.processes = g_ptr_array_new(),
		.threads = g_ptr_array_new(),
		.counted = g_hash_table_new(NULL, NULL),
	};
}

void tracks_free(struct tracks *tracks)
{
	for (unsigned i = 0; i < tracks->processes->len; i++)
		if (tracks->processes->pdata[i])
			tracks_remove_process(tracks, tracks->processes->pdata[i], false);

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
	made->shared = g_hash_table_new(shared_hash, shared_equal);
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

static void retire(struct tracks *tracks, struct process_tracks *process, struct stack *stack,
		   bool abandon)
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
static void free_shared(struct tracks *tracks, struct process_tracks *process, struct stack *stack,
			bool abandon)
{
	retire(tracks, process, stack, abandon);
	stack_free(stack);
	g_free(stack);
}

static void remove_shared(struct tracks *tracks, struct process_tracks *process,
			  struct stack *stack)
{
	g_hash_table_remove(process->shared, stack);
	free_shared(tracks, process, stack, false);
}

/* Idle fibers keep their tracks, and ends may never come; neither may use up the memory. */
static void sweep(struct tracks *tracks, struct process_tracks *process)
{
	unsigned size = g_hash_table_size(process->shared);
	struct stack *stack;
	GHashTableIter each;
	uint64_t stale = 0;

	g_hash_table_iter_init(&each, process->shared);
	while (size >= SHARED_MAX && g_hash_table_iter_next(&each, (void **)&stack, NULL))
		stale += stack->last / size + 1;

	g_hash_table_iter_init(&each, process->shared);
	while (g_hash_table_iter_next(&each, (void **)&stack, NULL)) {
		if (stack->last <= stale)
			stack_truncate_all(stack, &tracks->outlet, stack->last);
		if (stack->depth == 0) {
			g_hash_table_iter_remove(&each);
			free_shared(tracks, process, stack, false);
		}
	}

	size = g_hash_table_size(process->shared);
	process->sweep_at = MAX(size + SWEEP_FIRST, MIN(2 * size, SHARED_MAX));
}

struct stack *tracks_find(struct process_tracks *process, struct thread *user,
			  const struct category *category, uint64_t id)
{
	struct shared_stack key;
	struct stack *stack;

	key.stack.track.id = id;
	key.category = category;
	stack = g_hash_table_lookup(process->shared, &key);
	if (stack && stack->thread != user) {
		thread_unref(stack->thread);
		stack->thread = thread_ref(user);
	}
	return stack;
}

static struct shared_stack *fiber_new(uint64_t id, const char *name)
{
	g_autofree char *valid =
		*name ? g_utf8_make_valid(name, -1) : g_strdup_printf("fiber %" PRIu64, id);
	size_t size = strlen(name) + 1;
	struct shared_stack *shared = g_malloc0(sizeof(*shared) + size + strlen(valid) + 1);

	/* The name as given, to compare with, and then as shown. */
	shared->stack.track.kind = TRACK_FIBER;
	shared->stack.track.name = mempcpy(shared->fiber_name, name, size);
	stpcpy(shared->fiber_name + size, valid);
	return shared;
}

struct stack *tracks_get(struct tracks *tracks, struct process_tracks *process, struct thread *user,
			 const struct category *category, uint64_t id, const char *name)
{
	struct stack *stack = tracks_find(process, user, category, id);
	struct shared_stack *shared = (struct shared_stack *)stack;

	/* An id is often an address, which a new fiber may get after an old one. */
	if (stack && !category && stack->real == 0 && *name &&
	    strcmp(name, shared->fiber_name) != 0) {
		struct shared_stack *renamed = fiber_new(id, name);

		stack_copy(&renamed->stack, stack, &tracks->outlet, &process->selection);
		remove_shared(tracks, process, stack);
		shared = renamed;
	} else if (stack) {
		if (category && !*stack->track.name)
			stack->track.name = name;
		return stack;
	} else if (category) {
		shared = g_new0(struct shared_stack, 1);
		shared->stack.track = (struct track){ .kind = TRACK_ASYNC, .name = name };
	} else {
		shared = fiber_new(id, name);
	}

	if (g_hash_table_size(process->shared) >= process->sweep_at)
		sweep(tracks, process);

	shared->category = category;
	shared->stack.track.id = id;
	shared->stack.thread = thread_ref(user);
	shared->stack.unsure = process->unsure;
	g_hash_table_add(process->shared, shared);
	return &shared->stack;
}

static bool is_over(const struct stack *stack)
{
	return stack->track.kind == TRACK_ASYNC && stack->depth == 0;
}

void tracks_put(struct tracks *tracks, struct process_tracks *process, struct stack *stack)
{
	if (is_over(stack))
		remove_shared(tracks, process, stack);
}

void tracks_each_shared(struct tracks *tracks, struct process_tracks *process,
			void (*visit)(struct stack *, void *context), void *context)
{
	struct stack *stack;
	GHashTableIter each;

	g_hash_table_iter_init(&each, process->shared);
	while (g_hash_table_iter_next(&each, (void **)&stack, NULL)) {
		visit(stack, context);
		if (is_over(stack)) {
			g_hash_table_iter_remove(&each);
			free_shared(tracks, process, stack, false);
		}
	}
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
	*table_entry(tracks->threads, thread->own.thread->index) = NULL;
	g_queue_unlink(&thread->process->threads, &thread->link);
	stack_free(&thread->own);
	g_free(thread);
}

void tracks_remove_process(struct tracks *tracks, struct process_tracks *process, bool abandon)
{
	struct sink *sink = tracks->outlet.sink;
	struct thread_tracks *thread;
	struct stack *stack;
	GHashTableIter each;

	g_hash_table_iter_init(&each, process->shared);
	while (g_hash_table_iter_next(&each, (void **)&stack, NULL))
		free_shared(tracks, process, stack, abandon);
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

	*table_entry(tracks->processes, process->process->index) = NULL;
	g_hash_table_unref(process->shared);
	selection_free(&process->selection);
	process_unref(process->process);
	g_free(process);
}
