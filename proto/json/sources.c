#include "proto/json/sources.h"

#include "proto/json/write.h"

void sources_init(struct sources *sources)
{
	*sources = (struct sources){ .processes = g_ptr_array_new(), .threads = g_ptr_array_new() };
}

static struct json_process *find_process(struct sources *sources, struct process *process)
{
	void **entry = table_entry(sources->processes, process->index);
	struct json_process *state = *entry;

	if (!state) {
		*entry = state = g_new0(struct json_process, 1);
		state->process = process_ref(process);
		state->sites = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
	}
	return state;
}

struct json_thread *sources_add_thread(struct sources *sources, struct thread *thread)
{
	struct json_thread *state = g_new(struct json_thread, 1);

	*state = (struct json_thread){
		.thread = thread_ref(thread),
		.millisecond = UINT64_MAX,
		.process = find_process(sources, thread->process),
		.link.data = state,
	};
	state->row_size = (size_t)(line_put_row(state->row, thread->process->pid, row_tid(thread)) -
				   state->row);
	g_queue_push_tail_link(&state->process->threads, &state->link);
	*table_entry(sources->threads, thread->index) = state;
	return state;
}

static struct site_text *site_text_new(const struct site *site)
{
	g_autoptr(GString) line = g_string_new(",\"cat\":");
	struct site_text layout = { .site = site }, *text;

	json_append_string(line, site->category->name);
	APPEND_LITERAL(line, ",\"name\":");
	layout.name_at = line->len;
	json_append_string(line, site->name);
	layout.name_end = line->len;

	if (*site->file) {
		APPEND_LITERAL(line, ",\"args\":{");
		layout.source_at = line->len;
		APPEND_LITERAL(line, "\"source.file_name\":");
		json_append_string(line, site->file);
		APPEND_LITERAL(line, ",\"source.line_number\":");
		json_append_uint(line, site->line);
		layout.source_end = line->len;
		APPEND_LITERAL(line, "}");
	}
	line_end(line);

	layout.size = line->len;
	text = g_malloc(sizeof(*text) + line->len);
	*text = layout;
	memcpy(text->bytes, line->str, line->len);
	return text;
}

const struct site_text *sources_find_site(struct json_process *process, const struct site *site)
{
	struct site_text *text = g_hash_table_lookup(process->sites, site);

	if (!text) {
		text = site_text_new(site);
		g_hash_table_insert(process->sites, (void *)site, text);
	}
	return text;
}

static bool take_new_name(char **written, const char *name)
{
	if (*written && strcmp(*written, name) == 0)
		return false;

	g_free(*written);
	*written = g_strdup(name);
	return true;
}

static void append_ancestors(const struct process *process, GString *out)
{
	for (unsigned i = 0; i < process->ancestors->len; i++) {
		line_start_metadata(out, "tracedd_ancestor", process->pid, process->pid);
		APPEND_LITERAL(out, ",\"id\":");
		json_append_int(out, g_array_index(process->ancestors, int32_t, i));
		line_end(out);
	}
}

static void append_process_name(struct json_process *state, GString *out)
{
	const struct process *process = state->process;

	if (!state->written_name)
		append_ancestors(process, out);
	if (take_new_name(&state->written_name, process->name))
		line_append_name(out, "process_name", process->pid, process->pid, process->name);
}

void sources_append_names(struct json_thread *state, GString *out)
{
	const struct thread *thread = state->thread;

	append_process_name(state->process, out);
	if (thread->tid && take_new_name(&state->written_name, thread->name))
		line_append_name(out, "thread_name", thread->process->pid, thread->tid,
				 thread->name);
}

static void append_names_in(struct json_process *state, GString *out)
{
	append_process_name(state, out);
	for (GList *link = state->threads.head; link; link = link->next)
		sources_append_names(link->data, out);
}

void sources_append_all_names(struct sources *sources, GString *out)
{
	for (unsigned i = 0; i < sources->processes->len; i++)
		if (sources->processes->pdata[i])
			append_names_in(sources->processes->pdata[i], out);
}

static void drop_thread(struct sources *sources, struct json_thread *state)
{
	sources->threads->pdata[state->thread->index] = nullptr;
	g_queue_unlink(&state->process->threads, &state->link);
	thread_unref(state->thread);
	g_free(state->written_name);
	g_free(state);
}

static void drop_process(struct sources *sources, struct json_process *state)
{
	while (!g_queue_is_empty(&state->threads))
		drop_thread(sources, g_queue_peek_head(&state->threads));

	memset(sources->site_cache, 0, sizeof(sources->site_cache));
	sources->processes->pdata[state->process->index] = nullptr;
	process_unref(state->process);
	g_hash_table_unref(state->sites);
	g_free(state->written_name);
	g_free(state);
}

void sources_thread_gone(struct sources *sources, struct thread *thread, GString *out)
{
	struct json_thread *state = *table_entry(sources->threads, thread->index);

	if (state) {
		sources_append_names(state, out);
		if (thread->tid)
			line_append_gone(out, thread->process->pid, thread->tid);
		drop_thread(sources, state);
	}
}

void sources_process_gone(struct sources *sources, struct process *process, GString *out)
{
	struct json_process *state = *table_entry(sources->processes, process->index);

	if (state) {
		append_names_in(state, out);
		line_append_gone(out, process->pid, 0);
		drop_process(sources, state);
	}
}

void sources_clear(struct sources *sources)
{
	for (unsigned i = 0; i < sources->processes->len; i++)
		if (sources->processes->pdata[i])
			drop_process(sources, sources->processes->pdata[i]);
	g_ptr_array_unref(sources->processes);
	g_ptr_array_unref(sources->threads);
}
