#include "daemon/autopsy.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/intake.h"
#include "daemon/procfs.h"
#include "daemon/session.h"

#define PATIENCE_NS NS_PER_S

/* The first version of the kernel's struct pidfd_info. */
struct pidfd_exit {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t status;
};
#define PIDFD_GET_EXIT _IOWR(0xff, 11, struct pidfd_exit)
#define PIDFD_HAS_EXIT (1u << 3)

enum {
	STATUS_UNKNOWN = -1
};

struct autopsy {
	struct thread *whole;
	uid_t uid;
	int pidfd;
	bool ran_handlers;
	uint64_t time;
};

static int wait_status(const struct autopsy *autopsy)
{
	struct pidfd_exit info = { .mask = PIDFD_HAS_EXIT };
	int status;

	if (ioctl(autopsy->pidfd, PIDFD_GET_EXIT, &info) == 0 && (info.mask & PIDFD_HAS_EXIT))
		return info.status;

	/* To anybody else it reads as 0. */
	status = procfs_zombie_status(autopsy->whole->process->pid);
	return status != 0 || geteuid() == 0 || geteuid() == autopsy->uid ? status : STATUS_UNKNOWN;
}

static bool wants_to_know(const struct session *session, const struct autopsy *autopsy)
{
	return session_is_running(session) && saver_wants_crashes(session->saver) &&
	       peer_sees(&session->owner, autopsy->uid) &&
	       filter_wants_process(&session->filter, autopsy->whole->process);
}

/* Returns whether it is decided, and then frees it. */
static bool examine(struct daemon *daemon, struct autopsy *autopsy, bool insist)
{
	int status = wait_status(autopsy);
	bool was_killed = status == STATUS_UNKNOWN ? !autopsy->ran_handlers : WIFSIGNALED(status);
	struct session *session;

	if (status == STATUS_UNKNOWN && !insist &&
	    daemon->timebase.cut.ns < autopsy->time + PATIENCE_NS)
		return false;

	LIST_FOREACH(session, &daemon->sessions)
		if (was_killed && wants_to_know(session, autopsy))
			saver_crash(session->saver, autopsy->whole, autopsy->time,
				    status == STATUS_UNKNOWN ? 0 : WTERMSIG(status));

	if (autopsy->pidfd >= 0)
		close(autopsy->pidfd);
	thread_unref(autopsy->whole);
	g_free(autopsy);
	return true;
}

void autopsy_start(struct producer *producer)
{
	struct daemon *daemon = producer->daemon;
	const struct subscription *subscription;
	struct autopsy *autopsy;
	bool wanted = false;

	LIST_FOREACH(subscription, &producer->subscriptions)
		wanted |= saver_wants_crashes(subscription->session->saver);
	if (!wanted)
		return;

	autopsy = g_new(struct autopsy, 1);
	*autopsy = (struct autopsy){
		.whole = thread_ref(producer->whole.decoder.thread),
		.uid = producer->uid,
		.pidfd = producer->pidfd >= 0 ? fcntl(producer->pidfd, F_DUPFD_CLOEXEC, 0) : -1,
		.ran_handlers = atomic_load(&reader_header(&producer->reader)->exiting),
		.time = daemon->timebase.cut.ns,
	};
	if (!examine(daemon, autopsy, false))
		g_queue_push_tail(&daemon->autopsies, autopsy);
}

void autopsies_advance(struct daemon *daemon, bool insist)
{
	for (unsigned n = daemon->autopsies.length; n > 0; n--) {
		struct autopsy *autopsy = g_queue_pop_head(&daemon->autopsies);

		if (!examine(daemon, autopsy, insist))
			g_queue_push_tail(&daemon->autopsies, autopsy);
	}
}
