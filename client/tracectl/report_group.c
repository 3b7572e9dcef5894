#include "client/tracectl/report_group.h"

#include <inttypes.h>

static void append_member(GString *title, const char *name, const char *unnamed, int32_t id,
			  bool with_id)
{
	g_string_append(title, *name ? name : unnamed);
	if (with_id)
		g_string_append_printf(title, "[%d]", id);
	g_string_append_c(title, ' ');
}

char *group_title(const struct group *group, unsigned grouping, bool ids)
{
	GString *title = g_string_new(nullptr);

	if (grouping & GROUP_BY_PROCESS)
		append_member(title, group->thread->process->name, "process", group->pid, ids);
	if (grouping & GROUP_BY_THREAD && group->tid == 0)
		g_string_append(title, "(no thread) ");
	else if (grouping & GROUP_BY_THREAD)
		append_member(title, group->thread->name, "thread", group->tid, ids);
	if (grouping & GROUP_BY_CONTEXT && group->context == 0)
		g_string_append(title, "(no context)");
	else if (grouping & GROUP_BY_CONTEXT)
		g_string_append_printf(title, "context %" PRIu64, group->context);
	return g_strchomp(g_string_free(title, false));
}

static void add_id(struct records *records, const char *key, int32_t id)
{
	records_count(records, key, id != 0, (uint64_t)id);
}

void group_fields(struct records *records, const struct group *group, unsigned grouping, bool ids)
{
	if (grouping & GROUP_BY_PROCESS && ids)
		add_id(records, "pid", group->pid);
	if (grouping & GROUP_BY_PROCESS)
		records_text(records, "process", group->thread->process->name);
	if (grouping & GROUP_BY_THREAD && ids)
		add_id(records, "tid", group->tid);
	if (grouping & GROUP_BY_THREAD)
		records_text(records, "thread", group->tid ? group->thread->name : "");
	if (grouping & GROUP_BY_CONTEXT)
		records_id(records, "context", group->context);
}
