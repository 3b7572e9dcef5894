/*
 * Where events come from: processes, their threads, and their call sites.
 *
 * All text here is valid UTF-8. Sites and categories live as long as their process, and a thread
 * keeps its process alive.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct category {
	uint32_t index; /* in its process */
	char name[];    /* may be a group: "a,b" */
};

/* A call site, or with only a name, the key of an argument. */
struct site {
	const struct category *category;
	const char *name;
	const char *file; /* "" when unknown */
	uint32_t line;
	uint32_t id; /* in its process; 0 for tracedd's own */
};

/* One program image. An exec, or a second copy of the library, makes another with the same id. */
struct process {
	unsigned refs;
	uint32_t index; /* small, and reused once freed: for tables of state per process */
	uint64_t id;    /* of the kernel's process; from 1, never reused */
	int32_t pid;
	char *name;            /* replaced on a rename */
	GArray *ancestors;     /* int32_t pids */
	GPtrArray *sites;      /* by id; id 0 is unused */
	GPtrArray *categories; /* by index */
	size_t bytes;          /* that all this takes */
};

struct thread {
	unsigned refs;
	uint32_t index; /* as in struct process */
	uint64_t id;    /* from 1, never reused, but the main thread keeps its id over an exec */
	int32_t tid;    /* 0 stands for the process as a whole */
	char *name;     /* replaced on a rename */
	struct process *process;
	/* If set, this one only carries that thread's states through a store, as a lane of its own.
	 */
	struct thread *subject;
};

/* `id` is that of an earlier image of the same process, or 0 for a new one. */
struct process *process_new(uint64_t id, int32_t pid, const char *name);
struct process *process_ref(struct process *process);
void process_unref(struct process *process);
void process_rename(struct process *process, const char *name);
bool process_descends_from(const struct process *process, int32_t pid);
const struct category *process_add_category(struct process *process, const char *name);
/* Returns the new id. A key has no category. */
uint32_t process_add_site(struct process *process, const struct category *category,
			  const char *name, const char *file, uint32_t line);

static inline const struct site *process_site(const struct process *process, uint32_t id)
{
	return process->sites->pdata[id];
}

static inline const struct category *process_category(const struct process *process, uint32_t index)
{
	return process->categories->pdata[index];
}

struct thread *thread_new(struct process *process, int32_t tid, const char *name);
void thread_rename(struct thread *thread, const char *name);
/* For thread_unref() alone. */
void thread_free(struct thread *thread);

static inline struct thread *thread_ref(struct thread *thread)
{
	thread->refs++;
	return thread;
}

static inline void thread_unref(struct thread *thread)
{
	if (thread && G_UNLIKELY(--thread->refs == 0))
		thread_free(thread);
}

/* The entry for a process's or thread's `index` in a table of state; nullptr until it is set. */
static inline void **table_entry(GPtrArray *table, uint32_t index)
{
	if (G_UNLIKELY(index >= table->len))
		g_ptr_array_set_size(table, (int)index + 1);
	return &table->pdata[index];
}
