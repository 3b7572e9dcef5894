#include "proto/event/relay.h"

static void free_track(struct relay *relay, struct relay_track *track)
{
	if (!track)
		return;
	if (relay->retire)
		relay->retire(relay, track);
	thread_unref(track->thread);
	g_array_unref(track->site_words);
	g_free(track);
}

static void on_track_gone(struct sink *sink, struct process *process, struct track *track,
			  bool open)
{
	struct relay *relay = (struct relay *)sink;
	void *state = nullptr;

	g_hash_table_steal_extended(relay->shared, track, nullptr, &state);
	free_track(relay, state);
	if (relay->next && relay->next->track_gone)
		relay->next->track_gone(relay->next, process, track, open);
}

static void on_thread_gone(struct sink *sink, struct thread *thread)
{
	struct relay *relay = (struct relay *)sink;

	free_track(relay, g_steal_pointer(table_entry(relay->own, thread->index)));
	if (relay->next && relay->next->thread_gone)
		relay->next->thread_gone(relay->next, thread);
}

static void on_process_gone(struct sink *sink, struct process *process)
{
	struct relay *relay = (struct relay *)sink;
	GArray *words = g_steal_pointer(table_entry(relay->site_words, process->index));

	if (words)
		g_array_unref(words);
	if (relay->next && relay->next->process_gone)
		relay->next->process_gone(relay->next, process);
}

void relay_init(struct relay *relay)
{
	relay->sink.track_gone = on_track_gone;
	relay->sink.thread_gone = on_thread_gone;
	relay->sink.process_gone = on_process_gone;
	relay->own = g_ptr_array_new();
	relay->site_words = g_ptr_array_new();
	relay->shared = g_hash_table_new(nullptr, nullptr);
}

GPtrArray *relay_tracks(const struct relay *relay)
{
	GPtrArray *tracks = g_ptr_array_new();
	GHashTableIter each;
	void *track;

	for (unsigned i = 0; i < relay->own->len; i++)
		if (relay->own->pdata[i])
			g_ptr_array_add(tracks, relay->own->pdata[i]);

	g_hash_table_iter_init(&each, relay->shared);
	while (g_hash_table_iter_next(&each, nullptr, &track))
		g_ptr_array_add(tracks, track);
	return tracks;
}

void relay_free(struct relay *relay)
{
	g_autoptr(GPtrArray) tracks = relay_tracks(relay);

	relay->next = nullptr;
	for (unsigned i = 0; i < tracks->len; i++)
		free_track(relay, tracks->pdata[i]);
	for (unsigned i = 0; i < relay->site_words->len; i++)
		if (relay->site_words->pdata[i])
			g_array_unref(relay->site_words->pdata[i]);

	g_ptr_array_unref(relay->own);
	g_ptr_array_unref(relay->site_words);
	g_hash_table_unref(relay->shared);
}

struct relay_track *relay_find_track(struct relay *relay, struct thread *thread,
				     struct track *shared)
{
	struct relay_track *track = shared ? g_hash_table_lookup(relay->shared, shared) : nullptr;
	void **words;

	if (track) {
		thread_ref(thread);
		thread_unref(track->thread);
		track->thread = thread;
		return track;
	}

	words = table_entry(relay->site_words, thread->process->index);
	if (!*words)
		*words = g_array_new(false, true, sizeof(uint32_t));

	track = g_malloc0(relay->track_size);
	*track = (struct relay_track){ thread_ref(thread), shared, g_array_ref(*words) };
	if (shared)
		g_hash_table_insert(relay->shared, shared, track);
	else
		*table_entry(relay->own, thread->index) = track;
	return track;
}
