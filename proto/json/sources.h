/* What the Chrome JSON encoder keeps per process, thread and site: names, and text to copy. */
#pragma once

#include "proto/event/event.h"
#include "proto/json/lanes.h"

enum {
	ROW_TEXT_MAX = 48,
	SITE_CACHE_BITS = 10
};

/* The rest of a plain begin's line: category, name, source location, and the line's end. */
struct site_text {
	const struct site *site;
	size_t size;
	size_t name_at, name_end;     /* the name's value */
	size_t source_at, source_end; /* the members of "args" */
	char bytes[];
};

struct json_process {
	struct process *process;
	char *written_name;
	GHashTable *sites; /* struct site to struct site_text */
	GQueue threads;
};

struct json_thread {
	struct thread *thread;
	uint64_t millisecond; /* of the latest event */
	uint64_t last_instant;
	size_t row_size;
	char row[ROW_TEXT_MAX]; /* the members "pid" and "tid" */
	struct lane lane;       /* for tid 0, once it needs one */
	char *written_name;
	struct json_process *process;
	GList link;
};

struct sources {
	GPtrArray *processes, *threads; /* by index */
	const struct site_text *site_cache[1 << SITE_CACHE_BITS];
};

void sources_init(struct sources *sources);
void sources_clear(struct sources *sources);
struct json_thread *sources_add_thread(struct sources *sources, struct thread *thread);
const struct site_text *sources_find_site(struct json_process *process, const struct site *site);

/* Each of these appends the names that are not in the file yet. */
void sources_append_names(struct json_thread *state, GString *out);
void sources_append_all_names(struct sources *sources, GString *out);
void sources_thread_gone(struct sources *sources, struct thread *thread, GString *out);
void sources_process_gone(struct sources *sources, struct process *process, GString *out);

/* Readers take tid 0 for the kernel's idle thread. */
static inline int32_t row_tid(const struct thread *thread)
{
	return thread->tid ? thread->tid : thread->process->pid;
}

static inline struct json_thread *sources_thread(struct sources *sources, struct thread *thread)
{
	struct json_thread *known = *table_entry(sources->threads, thread->index);

	return G_LIKELY(known) ? known : sources_add_thread(sources, thread);
}

static inline const struct site_text *
sources_site(struct sources *sources, struct json_thread *thread, const struct site *site)
{
	const struct site_text **slot =
		&sources->site_cache[hash_index((uintptr_t)site, 64 - SITE_CACHE_BITS)];

	if (G_UNLIKELY(!*slot || (*slot)->site != site))
		*slot = sources_find_site(thread->process, site);
	return *slot;
}
