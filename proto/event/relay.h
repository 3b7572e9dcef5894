/* The base of a sink that keeps state for each track and passes events on to another sink. */
#pragma once

#include "proto/event/event.h"

/* Starts the state of a track; the rest of it is zero at first. */
struct relay_track {
	struct thread *thread; /* for a shared track, the latest to use it */
	struct track *track;   /* nullptr for a thread's own */
	GArray *site_words;    /* of its process */
};

struct relay {
	struct sink sink;
	struct sink *next; /* may be nullptr */
	size_t track_size;
	/* May be nullptr. The track is about to go; events for it may still be sent. */
	void (*retire)(struct relay *relay, struct relay_track *track);

	GPtrArray *own, *site_words; /* by the index of the thread, and of the process */
	GHashTable *shared;
};

/* The caller has set `sink.event` and the fields up to `retire`. */
void relay_init(struct relay *relay);
/* Retires what is left, with `next` nullptr. */
void relay_free(struct relay *relay);
/* Every track's state. The caller frees the array. */
GPtrArray *relay_tracks(const struct relay *relay);

struct relay_track *relay_find_track(struct relay *relay, struct thread *thread,
				     struct track *shared);

/* The state of the thread's own track, or nullptr. */
static inline struct relay_track *relay_known_track(const struct relay *relay,
						    const struct thread *thread)
{
	return G_LIKELY(thread->index < relay->own->len) ? relay->own->pdata[thread->index]
							 : nullptr;
}

/* With `shared` nullptr, the thread's own. */
static inline struct relay_track *relay_track(struct relay *relay, struct thread *thread,
					      struct track *shared)
{
	struct relay_track *own = relay_known_track(relay, thread);

	return G_LIKELY(own && !shared) ? own : relay_find_track(relay, thread, shared);
}

static inline uint32_t relay_known_word(const struct relay_track *track, const struct site *site)
{
	return G_LIKELY(site->id < track->site_words->len)
		       ? g_array_index(track->site_words, uint32_t, site->id)
		       : 0;
}

/* A word for each of a process's sites, 0 at first. tracedd's own sites all share one. */
static inline uint32_t *relay_site_word(const struct relay_track *track, const struct site *site)
{
	if (G_UNLIKELY(site->id >= track->site_words->len))
		g_array_set_size(track->site_words, site->id + 1);
	return &g_array_index(track->site_words, uint32_t, site->id);
}

static inline void relay_send(struct relay *relay, const struct event *event)
{
	if (relay->next)
		relay->next->event(relay->next, event);
}
