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

struct process_state;

struct thread_state {
	struct sequence sequence;
	struct thread *thread;
	struct process_state *process;
	GList link; /* among the process's threads */
	struct description description;
	struct lane_pool *beside; /* for COMPLETE events; made when needed */
};

struct track_table {
	GPtrArray *threads, *processes; /* by index */
	struct sequence_pool sequences;
	bool cpu_time;
	uint64_t uuid_base, last_serial;
	/* Some of the uuids that are hashes and have a descriptor. A second one does no harm. */
	uint64_t described[1024];
};

void track_table_init(struct track_table *tracks, bool cpu_time);
void track_table_destroy(struct track_table *tracks);

/* nullptr until track_table_add_thread(). */
static inline struct thread_state *track_table_find_thread(const struct track_table *tracks,
							   const struct thread *thread)
{
	return thread->index < tracks->threads->len ? tracks->threads->pdata[thread->index]
						    : nullptr;
}

/* For an event on a fiber or async track, returns a stand-in and adds no thread. */
struct thread_state *track_table_add_thread(struct track_table *tracks, GString *out,
					    const struct event *event);
/* These write the new name of what has been renamed. */
void track_table_drop_thread(struct track_table *tracks, GString *out, const struct thread *thread);
void track_table_drop_process(struct track_table *tracks, GString *out,
			      const struct process *process);
void track_table_drop_all(struct track_table *tracks, GString *out);

/* For an event with a `track`, for a COMPLETE, and for a COUNTER. */
uint64_t track_table_shared_uuid(struct track_table *tracks, GString *out,
				 struct thread_state *thread, const struct event *event);
uint64_t track_table_complete_uuid(struct track_table *tracks, GString *out,
				   struct thread_state *thread, const struct event *event);
uint64_t track_table_counter_uuid(struct track_table *tracks, GString *out,
				  struct thread_state *thread, const struct event *event);
void track_table_drop_track(struct track_table *tracks, GString *out, const struct process *process,
			    const struct track *track, bool open);
