#include "daemon/outer_tids.h"

#include <stdlib.h>

#include "daemon/procfs.h"

void outer_tids_free(struct outer_tids *tids)
{
	g_clear_pointer(&tids->inner_of, g_hash_table_unref);
	g_clear_pointer(&tids->outer_of, g_hash_table_unref);
}

/* Reads only what the last listing did not have. */
static void list_threads(struct outer_tids *tids, pid_t pid, uint64_t now)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) threads = g_dir_open(path, 0, nullptr);
	struct outer_tids fresh = { g_hash_table_new(nullptr, nullptr),
				    g_hash_table_new(nullptr, nullptr), now };
	const char *name;

	while (threads && (name = g_dir_read_name(threads))) {
		pid_t tid = (pid_t)strtol(name, nullptr, 10);
		void *outer = GINT_TO_POINTER(tid);
		void *inner = tids->inner_of ? g_hash_table_lookup(tids->inner_of, outer) : nullptr;

		inner = inner ? inner : GINT_TO_POINTER(procfs_inner_tid(pid, tid));
		g_hash_table_insert(fresh.inner_of, outer, inner);
		g_hash_table_insert(fresh.outer_of, inner, outer);
	}
	outer_tids_free(tids);
	*tids = fresh;
}

pid_t outer_tid(struct outer_tids *tids, pid_t pid, pid_t inner, uint64_t now)
{
	void *key = GINT_TO_POINTER(inner), *outer;

	if (!tids->outer_of ||
	    (tids->listed_at != now && !g_hash_table_contains(tids->outer_of, key)))
		list_threads(tids, pid, now);
	/* It is asked for once, and the next thread with that number is another. */
	return g_hash_table_steal_extended(tids->outer_of, key, nullptr, &outer)
		       ? GPOINTER_TO_INT(outer)
		       : inner;
}
