#include "proto/event/source.h"

#include <string.h>

struct index_pool {
	GArray *free;
	uint32_t next;
};

static struct index_pool process_indexes, thread_indexes;
static uint64_t last_id;

static uint32_t index_take(struct index_pool *pool)
{
	uint32_t index;

	if (!pool->free || pool->free->len == 0)
		return pool->next++;

	index = g_array_index(pool->free, uint32_t, pool->free->len - 1);
	g_array_set_size(pool->free, pool->free->len - 1);
	return index;
}

static void index_return(struct index_pool *pool, uint32_t index)
{
	if (!pool->free)
		pool->free = g_array_new(false, false, sizeof(uint32_t));
	g_array_append_val(pool->free, index);
}

static void replace_name(char **name, const char *text)
{
	g_free(*name);
	*name = g_utf8_make_valid(text, -1);
}

struct process *process_new(uint64_t id, int32_t pid, const char *name)
{
	struct process *process = g_new(struct process, 1);

	*process = (struct process){
		.refs = 1,
		.index = index_take(&process_indexes),
		.id = id ? id : ++last_id,
		.pid = pid,
		.ancestors = g_array_new(false, false, sizeof(int32_t)),
		.sites = g_ptr_array_new_with_free_func(g_free),
		.categories = g_ptr_array_new_with_free_func(g_free),
		.bytes = 512,
	};
	process_rename(process, name);
	process_add_site(process, nullptr, "", "", 0);
	return process;
}

struct process *process_ref(struct process *process)
{
	process->refs++;
	return process;
}

void process_unref(struct process *process)
{
	if (!process || --process->refs > 0)
		return;

	index_return(&process_indexes, process->index);
	g_array_unref(process->ancestors);
	g_ptr_array_unref(process->sites);
	g_ptr_array_unref(process->categories);
	g_free(process->name);
	g_free(process);
}

void process_rename(struct process *process, const char *name)
{
	replace_name(&process->name, name);
}

bool process_descends_from(const struct process *process, int32_t pid)
{
	for (unsigned i = 0; i < process->ancestors->len; i++)
		if (g_array_index(process->ancestors, int32_t, i) == pid)
			return true;
	return process->pid == pid;
}

const struct category *process_add_category(struct process *process, const char *name)
{
	g_autofree char *valid = g_utf8_make_valid(name, -1);
	size_t size = strlen(valid) + 1;
	struct category *category = g_malloc(sizeof(*category) + size);

	category->index = process->categories->len;
	memcpy(category->name, valid, size);
	g_ptr_array_add(process->categories, category);
	process->bytes += sizeof(*category) + size;
	return category;
}

uint32_t process_add_site(struct process *process, const struct category *category,
			  const char *name, const char *file, uint32_t line)
{
	g_autofree char *valid_name = g_utf8_make_valid(name, -1);
	g_autofree char *valid_file = g_utf8_make_valid(file, -1);
	size_t name_size = strlen(valid_name) + 1, file_size = strlen(valid_file) + 1;
	struct site *site = g_malloc(sizeof(*site) + name_size + file_size);
	char *text = (char *)(site + 1);

	*site = (struct site){
		.category = category,
		.name = memcpy(text, valid_name, name_size),
		.file = memcpy(text + name_size, valid_file, file_size),
		.line = line,
		.id = process->sites->len,
	};
	g_ptr_array_add(process->sites, site);
	process->bytes += sizeof(*site) + name_size + file_size;
	return process->sites->len - 1;
}

struct thread *thread_new(struct process *process, int32_t tid, const char *name)
{
	struct thread *thread = g_new(struct thread, 1);

	*thread = (struct thread){
		.refs = 1,
		.index = index_take(&thread_indexes),
		.id = tid == process->pid ? process->id : ++last_id,
		.tid = tid,
		.process = process_ref(process),
	};
	thread_rename(thread, name);
	return thread;
}

void thread_free(struct thread *thread)
{
	index_return(&thread_indexes, thread->index);
	thread_unref(thread->subject);
	process_unref(thread->process);
	g_free(thread->name);
	g_free(thread);
}

void thread_rename(struct thread *thread, const char *name)
{
	replace_name(&thread->name, name);
}
