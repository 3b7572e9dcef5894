#include "client/tracectl/descendants.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct process {
	pid_t pid, parent;
};

static GArray *list_processes(void)
{
	GArray *processes = g_array_new(false, false, sizeof(struct process));
	g_autoptr(GDir) proc = g_dir_open("/proc", 0, nullptr);
	const char *name;

	while (proc && (name = g_dir_read_name(proc))) {
		struct process process = { .pid = (pid_t)strtol(name, nullptr, 10) };

		if (process.pid > 0)
			g_array_append_val(processes, process);
	}
	return processes;
}

/* Far cheaper than reading each process's parent, and usually there is no child. */
static bool is_child(pid_t pid)
{
	siginfo_t info;

	return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static pid_t read_parent(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", (int)pid);
	g_autofree char *status = nullptr;
	const char *field;

	if (!g_file_get_contents(path, &status, nullptr, nullptr))
		return 0;
	field = strstr(status, "\nPPid:");
	return field ? (pid_t)strtol(field + strlen("\nPPid:"), nullptr, 10) : 0;
}

/* Asks thread by thread, since a main thread that has exited shows no mappings. */
static bool is_traced(pid_t pid)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/task", (int)pid);
	g_autoptr(GDir) threads = g_dir_open(folder, 0, nullptr);
	const char *thread;

	while (threads && (thread = g_dir_read_name(threads))) {
		g_autofree char *path = g_build_filename(folder, thread, "maps", nullptr);
		g_autofree char *maps = nullptr;

		/* A forked child has no region until its first event. */
		if (g_file_get_contents(path, &maps, nullptr, nullptr) && *maps)
			return strstr(maps, "/memfd:tracedd") || strstr(maps, "/libtracedd.so");
	}
	return false;
}

/* Takes each process out of the tree as it goes, so that reused pids cannot lead in a circle. */
static pid_t find_traced_below(GArray *processes, pid_t parent)
{
	pid_t traced = 0;

	for (unsigned i = 0; i < processes->len && traced == 0; i++) {
		struct process *process = &g_array_index(processes, struct process, i);

		if (process->parent != parent)
			continue;
		process->parent = 0;
		traced = is_traced(process->pid) ? process->pid
						 : find_traced_below(processes, process->pid);
	}
	return traced;
}

struct descendants descendants_find(pid_t daemon)
{
	g_autoptr(GArray) processes = list_processes();
	struct process *all = (struct process *)processes->data;
	bool any = false;

	for (unsigned i = 0; i < processes->len && !any; i++)
		any = all[i].pid != daemon && is_child(all[i].pid);
	if (!any)
		return (struct descendants){ .any = false };

	for (unsigned i = 0; i < processes->len; i++)
		if (all[i].pid != daemon)
			all[i].parent = read_parent(all[i].pid);
	return (struct descendants){ true, find_traced_below(processes, getpid()) };
}
