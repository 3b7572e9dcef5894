#include "daemon/restart.h"

#include <unistd.h>

#include "daemon/log.h"
#include "daemon/report.h"
#include "proto/control/wire.h"

struct entry {
	Control__Saved__Entry entry;
	struct description description;
};

void restart_save(struct daemon *daemon, int fd, bool is_last)
{
	g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	Control__Saved saved = CONTROL__SAVED__INIT;
	const struct session *session;

	/* An attached session is its tracectl's to start again. */
	LIST_FOREACH(session, &daemon->sessions) {
		struct entry *made;

		if (session->is_attached)
			continue;
		made = g_new(struct entry, 1);
		control__saved__entry__init(&made->entry);
		made->entry.session = report_describe(session, &made->description);
		made->entry.sees_all = session->owner.sees_all;
		made->entry.started_ns = session->started;
		g_ptr_array_add(entries, made);
	}

	saved.entries = (Control__Saved__Entry **)entries->pdata;
	saved.n_entries = entries->len;
	saved.ticks = daemon->timebase.cut.ticks;
	saved.ns = daemon->timebase.cut.ns;
	saved.is_last = is_last;

	/* One write, with the size in front, so that a kill leaves the old or the new. */
	wire_frame(bytes, &saved.base);
	if (pwrite(fd, bytes->data, bytes->len, 0) != (ssize_t)bytes->len)
		log_message(LOG_WARNING, "cannot save the sessions for a restart: %m");
}

/* Why a session cannot go on, or nullptr. */
static char *obituary(const Control__Saved *saved, const Control__Session *old)
{
	if (old->options->mode != CONTROL__OPTIONS__MODE__STREAM)
		return old->state == CONTROL__SESSION__STATE__RUNNING
			       ? nullptr
			       : g_strdup(
					 old->restart && old->error
						 ? old->error
						 : "its buffer was lost when the daemon restarted");
	if (old->error)
		return g_strdup(old->error);
	return g_strdup_printf("the daemon restarted, and %s ends there; %s",
			       old->output ? old->output : "its file",
			       saved->is_last || old->state != CONTROL__SESSION__STATE__RUNNING
				       ? "it is complete"
				       : "it is valid, but lacks the last moments");
}

static void restore(struct daemon *daemon, const Control__Saved *saved,
		    const Control__Saved__Entry *entry)
{
	const Control__Session *old = entry->session;
	struct peer owner = { .uid = old->uid, .sees_all = entry->sees_all };
	bool is_stream = old->options->mode == CONTROL__OPTIONS__MODE__STREAM;
	struct session *session;
	struct charge charge;

	if (!charge_take(daemon, owner.uid, RESOURCE_SESSIONS, &charge))
		return;

	session = session_resume(daemon, &owner, charge, old, entry->started_ns, saved->ns,
				 obituary(saved, old));
	session->restart.count = (old->restart ? old->restart->count : 0) + 1;
	session->restart.at_ns = clock_now();
	session->restart.was_killed = !saved->is_last;
	session->restart.discarded = is_stream ? 0 : old->events;
	/* A daemon that is killed leaves programs writing, and what they wrote is still there. */
	session->restart.unrecorded_ns = saved->is_last && session_is_running(session)
						 ? session->restart.at_ns - saved->ns
						 : 0;
	log_message(LOG_NOTICE, "session %s of user %u %s after a restart", old->name, old->uid,
		    session_is_running(session) ? "goes on" : "has ended");
}

void restart_restore(struct daemon *daemon, int fd)
{
	g_autofree uint8_t *bytes = nullptr;
	off_t size = lseek(fd, 0, SEEK_END);
	Control__Saved *saved = nullptr;

	if (size >= (off_t)sizeof(uint32_t)) {
		bytes = g_malloc((size_t)size);
		if (pread(fd, bytes, (size_t)size, 0) == size &&
		    load32(bytes) <= (size_t)size - sizeof(uint32_t))
			saved = control__saved__unpack(nullptr, load32(bytes),
						       bytes + sizeof(uint32_t));
	}
	if (!saved) {
		log_message(LOG_WARNING, "cannot read the sessions that the previous daemon saved");
		return;
	}

	/* The stamps that wait in the regions lie between its last reading and our first. */
	timebase_init(&daemon->timebase, (struct moment){ saved->ticks, saved->ns });
	timebase_cut(&daemon->timebase, timebase_read_clocks());
	for (size_t i = 0; i < saved->n_entries; i++)
		restore(daemon, saved, saved->entries[i]);
	control__saved__free_unpacked(saved, nullptr);
}
