/*
 * The tracks of one file: which uuid an event goes to. A track's descriptor is appended to `out`
 * before its uuid is first returned.
 */
#pragma once

#include "proto/perfetto/packets.h"
#include "proto/perfetto/sequence.h"

/* What the file says of a process or thread. */
struct description {
	struct placement place;
	char *name;
};

struct process_tracks;

struct thread_tracks {
	struct sequence sequence;
	struct thread *thread;
	struct process_tracks *process;
	GList link; /* among the process's threads */
	struct description description;
	struct lane_pool *beside; /* for COMPLETE events; made when needed */
};

struct tracks {
	GPtrArray *threads, *processes; /* by index */
	struct sequence_pool sequences;
	bool cpu_time;
	uint64_t uuid_base, last_serial;
	/* Some of the uuids that are hashes and have a descriptor. A second one does no harm. */
	uint64_t described[1024];
};

void tracks_init(struct tracks *tracks, bool cpu_time);
void tracks_destroy(struct tracks *tracks);

/* NULL until tracks_add_thread(). */
static inline struct thread_tracks *tracks_find_thread(const struct tracks *tracks,
						       const struct thread *thread)
{
	return thread->index < tracks->threads->len ? tracks->threads->pdata[thread->index] : NULL;
}

struct thread_tracks *tracks_add_thread(struct tracks *tracks, GString *out,
					const struct event *first);
/* These write the new name of what has been renamed. */
void tracks_drop_thread(struct tracks *tracks, GString *out, const struct thread *thread);
void tracks_drop_process(struct tracks *tracks, GString *out, const struct process *process);
void tracks_drop_all(struct tracks *tracks, GString *out);

/* For an event with a `track`, for a COMPLETE, and for a COUNTER. */
uint64_t tracks_uuid_of_track(struct tracks *tracks, GString *out, struct thread_tracks *thread,
			      const struct event *event);
uint64_t tracks_uuid_of_complete(struct tracks *tracks, GString *out, struct thread_tracks *thread,
				 const struct event *event);
uint64_t tracks_uuid_of_counter(struct tracks *tracks, GString *out, struct thread_tracks *thread,
				const struct event *event);
void tracks_drop_track(struct tracks *tracks, const struct process *process,
		       const struct track *track, bool open);
