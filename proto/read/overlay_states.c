#include "proto/read/overlay_states.h"

#include "proto/event/state.h"

struct witness {
	struct thread *thread;
	uint32_t file;
	uint16_t state;
};

struct overlay_states {
	GHashTable *
		threads; /* by pid and tid: the files that know its state, the followed one first */
};

struct overlay_states *overlay_states_new(void)
{
	struct overlay_states *states = g_new(struct overlay_states, 1);

	states->threads = g_hash_table_new_full(hash_id, g_int64_equal, g_free,
						(GDestroyNotify)g_array_unref);
	return states;
}

void overlay_states_free(struct overlay_states *states)
{
	g_hash_table_unref(states->threads);
	g_free(states);
}

void overlay_states_take(struct overlay_states *states, struct item *item, struct stage *next)
{
	struct event *event = &item->event;
	uint64_t key = (uint64_t)event->thread->process->pid << 32 | (uint32_t)event->thread->tid;
	GArray *witnesses = g_hash_table_lookup(states->threads, &key);
	const struct witness *heir;
	unsigned i = 0;

	if (!witnesses) {
		witnesses = g_array_new(false, false, sizeof(struct witness));
		g_hash_table_insert(states->threads, g_memdup2(&key, sizeof(key)), witnesses);
	}
	while (i < witnesses->len && g_array_index(witnesses, struct witness, i).file != item->file)
		i++;

	g_array_set_size(witnesses, MAX(witnesses->len, i + 1));
	g_array_index(witnesses, struct witness, i) =
		(struct witness){ event->thread, item->file, event->state };
	if (event->state == STATE_UNKNOWN)
		g_array_remove_index(witnesses, i);
	if (i > 0)
		return;

	heir = witnesses->len > 0 ? &g_array_index(witnesses, struct witness, 0) : nullptr;
	if (!heir || heir->thread != event->thread)
		stage_pass(next, &(struct item){ .event = *event });
	if (heir)
		stage_pass(next, &(struct item){ .event = state_event(heir->thread, event->time,
								      heir->state) });
}
