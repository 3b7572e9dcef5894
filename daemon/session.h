/* A recording: what it selects, where its events go, and how it ended. */
#pragma once

#include "daemon/export.h"
#include "daemon/live.h"
#include "daemon/producer.h"
#include "daemon/saver.h"
#include "daemon/watcher.h"

struct session {
	struct daemon *daemon;
	GList link;
	struct charge charge;
	struct peer owner;
	char *name;

	Control__Options *options; /* as asked for, but with the buffer's size filled in */
	char *categories;          /* as they are now */
	char *next_categories;     /* while they change */
	struct filter filter;      /* of processes and durations */
	uint64_t since;            /* earlier events are not its own */
	uint64_t started, stopped;
	Control__Session__State state;
	Control__Session__State must_end; /* once the event loop gets to it */
	char *error;
	sd_event_source *deadline;
	GQueue subscriptions;

	struct store *store;       /* where chunks go: that of `live`, or of one of the next two */
	struct buffer *buffer;     /* if it records to memory */
	struct export *export;     /* if it streams, or once it writes to `at_end` */
	struct destination at_end; /* has a name if the buffer is written when it stops */
	struct live *live;
	struct saver *saver;
	struct watcher *watcher; /* with --sched */
	uint64_t has_all_until;  /* late arrivals aside */
	uint64_t bytes_taken;
	uint64_t bytes_when_forgot, lost_when_forgot;
	bool is_complete;   /* stopped, and any output is done */
	uint64_t buffer_id; /* changes when it is cleared */
	bool dumped;
	bool is_marker; /* writes to the kernel's trace, which stamps each line as it arrives */

	uint64_t events, lost; /* that it took in */
	uint32_t processes_seen, processes_abandoned;
	GPtrArray *categories_off; /* a few, to explain an empty trace */

	Control__Restart restart; /* if its count is not 0 */

	bool is_attached; /* it goes away when it is complete */
	GQueue waiters;   /* connections that are told when it is complete */
};

static inline bool session_is_running(const struct session *session)
{
	return session->state == CONTROL__SESSION__STATE__RUNNING;
}

/* ---- Its life: session.c ---- */

struct session *session_find(struct daemon *daemon, uid_t uid, const char *name);
bool sessions_any_running(const struct daemon *daemon);
/* `options` are valid. Takes over the charge and `destination`, and returns once it records. */
struct session *session_start(struct daemon *daemon, const struct peer *owner, struct charge charge,
			      const char *name, const Control__Options *options,
			      struct destination *destination);
/*
 * One that the previous daemon had, with an empty buffer. It goes on from `since`, unless there is
 * an `error`, which it takes over.
 */
struct session *session_resume(struct daemon *daemon, const struct peer *owner,
			       struct charge charge, const Control__Session *old, uint64_t started,
			       uint64_t since, char *error);
/* Takes in all that was written so far. An attached session may be gone when this returns. */
void session_stop(struct session *session, Control__Session__State why);
/* Stops it from the event loop, since whoever is draining may have a pointer to it. */
void session_end_soon(struct session *session, Control__Session__State why);
/* It has stopped and its output is done. These two may free it. */
void session_complete(struct session *session);
void session_export_done(void *context, struct export *export);
void session_free(struct session *session);

/* ---- Where its events go: session_storage.c ---- */

/* Takes over `destination`, which may have no name. */
void session_set_up_storage(struct session *session, struct destination *destination);
void session_renew_buffer(struct session *session);
void session_store(struct session *session, struct thread *thread, struct chunk *chunk);
/* For a lane of thread states, which no stage in front of a buffer looks at. */
void session_store_states(struct session *session, struct thread *lane, struct chunk *chunk);
/* Call between drains: keeps a ring to its size. */
void session_make_room(struct session *session);
/* Call once each of its programs has been drained. */
void session_advance(struct session *session);
/* For one that has just stopped. Returns whether an output is under way, which will complete it. */
bool session_finish_output(struct session *session);
/* Throws away what it has taken in so far. */
void session_clear(struct session *session);
/* An export of its buffer. Takes over `destination`. */
struct export *session_dump(struct session *session, struct destination *destination,
			    struct filter filter, const struct export_owner *owner);
/* The export that is writing files into its folder, or nullptr. */
struct export *session_series(const struct session *session);
/* Its tracectl is gone, and will open no more files. */
void session_orphan(struct session *session);
/* How much of its owner's memory limit is not spoken for. */
uint64_t sessions_free_memory(struct daemon *daemon, const struct peer *owner,
			      const struct session *except);

static inline size_t session_memory(const struct session *session)
{
	return session->buffer ? session->buffer->store.bytes : session->store->bytes;
}

/* False while a stream's reader is too far behind. */
static inline bool session_has_room(const struct session *session)
{
	return session->buffer || session->options->lossless ||
	       session->store->bytes < session->options->buffer_size;
}

/* ---- Which programs it records: session_programs.c ---- */

void session_subscribe_all(struct session *session);
void session_unsubscribe_all(struct session *session);
/* Tells each program that its owner sees what to record. */
void session_publish(struct session *session);
/* Tells its programs that it lacks some of their past, so that they may announce their heaps. */
void session_note_forgetting(struct session *session);
void session_set_categories(struct session *session, const char *categories);
/* Lost events that have not been stored as a gap yet. */
uint64_t session_pending_lost(const struct session *session);
/* Brings `categories_off` up to date. */
void session_note_categories_off(struct session *session);

/* Subscribes the sessions that want a producer that is new or has a new name, and tells it so. */
void sessions_consider(struct producer *producer);
/* Lets those with --sched keep a new program waiting on its `socket`, for a moment. */
void sessions_hold(const struct producer *producer, int socket);
/* The daemon has stopped reading it, so what it goes on to emit is neither kept nor counted. */
void sessions_note_abandoned(const struct producer *producer);
void sessions_forget(struct producer *producer);
/* Appends the patterns that a producer should record, and returns its SETTING_ flags. */
uint32_t sessions_wishes(const struct producer *producer, GString *patterns);
