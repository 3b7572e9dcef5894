#include "daemon/producer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/autopsy.h"
#include "daemon/closer.h"
#include "daemon/drain.h"
#include "daemon/log.h"
#include "daemon/manager.h"
#include "daemon/procfs.h"
#include "daemon/session.h"
#include "proto/event/list.h"
#include "shm/patterns.h"

#define NAME_FIRST_CHECK_NS (10 * NS_PER_MS)
#define NAME_LAST_CHECK_NS (30 * NS_PER_S)

enum {
	SIBLINGS_MAX = 64
};

static void close_if_open(int fd)
{
	if (fd >= 0)
		close(fd);
}

static ino_t inode_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

/* The name that the program wrote if it is new, else the kernel's if it is time to look. */
static bool next_name(const struct producer *producer, struct name_watch *watch,
		      const struct shared_name *shared, pid_t tid, uint64_t now,
		      char ret[NAME_SIZE])
{
	if (reader_name(shared, &watch->version, ret, &watch->chosen)) {
		watch->interval = NAME_FIRST_CHECK_NS;
		watch->due = producer->daemon->timebase.cut.ns + watch->interval;
		return true;
	}
	if (watch->chosen || producer->dead || now < watch->due)
		return false;

	watch->interval = MIN(watch->interval * 4, NAME_LAST_CHECK_NS);
	watch->due = producer->daemon->timebase.cut.ns + watch->interval;
	return procfs_name(producer->process->pid, tid, ret);
}

void producer_check_name(struct producer *producer, uint64_t now)
{
	struct region_header *header = reader_header(&producer->reader);
	char name[NAME_SIZE];

	if (!next_name(producer, &producer->name, &header->name, producer->process->pid, now, name))
		return;

	if (!g_str_equal(name, producer->process->name)) {
		process_rename(producer->process, name);
		if (producer->settings & SETTING_NAME_MATTERS)
			sessions_consider(producer);
	}
	if (producer_is_traced(producer) &&
	    atomic_exchange(&header->name_seen, producer->name.version) != producer->name.version &&
	    (producer->settings & SETTING_NAME_MATTERS))
		region_wake(&header->name_seen);
}

void producer_check_thread_name(struct producer *producer, struct stream *stream,
				const struct slot *slot, uint64_t now)
{
	struct thread *thread = stream->decoder.thread;
	char name[NAME_SIZE];

	if (next_name(producer, &stream->name, &slot->name, thread->tid, now, name))
		thread_rename(thread, name);
}

void producer_publish(struct producer *producer)
{
	g_autoptr(GString) patterns = g_string_new("");
	const struct process *process = producer->process;
	uint32_t settings;

	if (!producer_is_traced(producer))
		return;

	settings = sessions_wishes(producer, patterns);
	if (patterns->len > 0 && reader_grow(&producer->reader) < 0) {
		producer_give_up(producer, "its region could not be enlarged");
		return;
	}

	producer->settings = settings | (producer->daemon->use_counter ? SETTING_COUNTER : 0);
	reader_publish(&producer->reader, patterns->str, producer->settings);
	if (catalog_read_categories(&producer->catalog) < 0) {
		producer_give_up(producer, "its region is damaged");
		return;
	}

	reader_set_switch(&producer->reader, 0, patterns->len > 0);
	for (uint32_t i = 1; i < process->categories->len; i++)
		reader_set_switch(
			&producer->reader, i,
			patterns_match(patterns->str, process_category(process, i)->name));
}

void producer_give_up(struct producer *producer, const char *problem)
{
	log_message(LOG_WARNING, "not tracing process %d: %s", producer->process->pid, problem);
	producer->problem = problem;
	producer->is_behind = false;
	manager_drop_region(producer);
	if (!producer->reader.region.front)
		return;

	reader_publish(&producer->reader, "", 0);
	for (uint32_t i = 0; i < CATEGORIES_MAX; i++)
		reader_set_switch(&producer->reader, i, false);
	drain_end(producer, true);
	sessions_note_abandoned(producer);
	reader_close(&producer->reader, true);
}

static void retire(struct producer *producer, bool replaced)
{
	struct daemon *daemon = producer->daemon;

	if (producer_is_traced(producer)) {
		timebase_cut(&daemon->timebase, timebase_read_clocks());
		drain_producer(producer, DRAIN_ALL);
	}
	if (producer_is_traced(producer))
		drain_end(producer, replaced);
	if (producer_is_traced(producer) && producer->dead && !replaced)
		autopsy_start(producer);
	sessions_forget(producer);
	if (producer->dead)
		manager_drop_region(producer);

	g_queue_unlink(&daemon->producers, &producer->link);
	sd_event_source_disable_unref(producer->exit_source);
	close_if_open(producer->pidfd);
	reader_close(&producer->reader, producer->dead);
	decoder_free(&producer->whole.decoder, &producer->catalog);
	outer_tids_free(&producer->tids);
	catalog_free(&producer->catalog);
	g_ptr_array_unref(producer->streams);
	process_unref(producer->process);
	charge_release(&producer->charge);
	g_free(producer);
}

void producer_retire(struct producer *producer)
{
	retire(producer, false);
}

static int on_exit_event(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct producer *producer = userdata;

	(void)fd, (void)events;
	producer->dead = true;
	if (producer_is_traced(producer)) {
		timebase_cut(&producer->daemon->timebase, timebase_read_clocks());
		drain_producer(producer, DRAIN_SLICE);
	}
	/* The descriptor stays readable, and so brings us back for the next slice. */
	if (producer->is_behind)
		(void)sd_event_source_set_priority(source, SD_EVENT_PRIORITY_IDLE);
	else
		producer_retire(producer);
	return 0;
}

static bool has_exited(int pidfd)
{
	return pidfd == -ESRCH || poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0;
}

void producers_retire_exited(struct daemon *daemon)
{
	struct producer *producer;

	LIST_FOREACH(producer, &daemon->producers) {
		producer->dead = has_exited(producer->pidfd);
		if (producer->dead)
			producer_retire(producer);
	}
}

/* Before Linux 6.9 all pidfds share an inode, and only a death tells a reused pid apart. */
static bool is_same_process(const struct producer *old, const struct newcomer *newcomer)
{
	return old->process->pid == newcomer->peer.pid && old->uid == newcomer->peer.uid &&
	       has_exited(old->pidfd) == has_exited(newcomer->pidfd) &&
	       (old->pidfd < 0 || newcomer->pidfd < 0 ||
		inode_of(old->pidfd) == inode_of(newcomer->pidfd));
}

/* Retires the regions that an exec has left behind. Returns the process's id, or 0 if it is new. */
static uint64_t succeed(struct producer *producer, const struct newcomer *newcomer)
{
	struct producer *old;
	unsigned siblings = 0;
	uint64_t id = 0;

	LIST_FOREACH(old, &producer->daemon->producers) {
		if (!is_same_process(old, newcomer))
			continue;

		id = old->process->id;
		if (old->image != producer->image) {
			old->dead = true;
			retire(old, true);
		} else if (++siblings <= SIBLINGS_MAX) {
			old->has_siblings = producer->has_siblings = true;
		}
	}
	/* Past that, each is a process of its own, as looking through siblings takes time. */
	producer->has_siblings &= siblings <= SIBLINGS_MAX;
	return siblings <= SIBLINGS_MAX ? id : 0;
}

/* Tells tracectl that the region has a daemon. The lock goes with us, or with any close(). */
static void claim(const struct producer *producer)
{
	if (producer_is_traced(producer))
		(void)fcntl(producer->reader.fd, F_SETLK, &(struct flock){ .l_type = F_RDLCK });
}

static const struct producer *find_by_region(struct daemon *daemon, ino_t inode)
{
	const struct producer *producer;

	LIST_FOREACH(producer, &daemon->producers)
		if (producer->region_inode == inode)
			return producer;
	return nullptr;
}

static const char *problem_of(int error)
{
	switch (error) {
	case 0:
		return nullptr;
	case -EPROTO:
		return "its libtracedd has another layout version; restart it with this daemon's";
	case -EBADMSG:
		return "what it sent is not a sealed tracedd region";
	default:
		return "the daemon could not map its region";
	}
}

static bool watch_exit(struct producer *producer, int pidfd)
{
	producer->pidfd = pidfd;
	return pidfd == -ESRCH ||
	       (pidfd >= 0 && sd_event_add_io(producer->daemon->event, &producer->exit_source,
					      pidfd, EPOLLIN, on_exit_event, producer) >= 0);
}

struct producer *producer_add(struct daemon *daemon, struct newcomer *newcomer)
{
	struct reader reader = { .fd = -1 };
	const char *problem = problem_of(reader_open(&reader, newcomer->memfd));
	/* Only now is it known to be a memfd, whose number is unique and whose fstat() is quick. */
	ino_t inode = problem ? 0 : inode_of(reader.fd);
	const struct producer *known = problem ? nullptr : find_by_region(daemon, inode);
	pid_t pid = newcomer->peer.pid;
	char name[NAME_SIZE] = "";
	struct producer *producer;

	if (known) {
		close_if_open(newcomer->pidfd);
		reader_close(&reader, false);
		charge_release(&newcomer->charge);
		claim(known);
		return nullptr;
	}

	producer = g_new(struct producer, 1);
	*producer = (struct producer){
		.daemon = daemon,
		.link.data = producer,
		.charge = newcomer->charge,
		.uid = newcomer->peer.uid,
		.reader = reader,
		.region_inode = inode,
		.is_stored = newcomer->is_stored,
		.streams = g_ptr_array_new(),
	};
	if (problem) {
		close_aside(newcomer->memfd);
		(void)procfs_name(pid, pid, name);
	} else {
		producer->image = reader_header(&reader)->image;
		producer->own_pid = reader_header(&reader)->pid;
	}

	/* The kernel gives no pid for a process outside our namespace. */
	producer->process = process_new(!problem && pid ? succeed(producer, newcomer) : 0,
					pid ? pid : MAX(producer->own_pid, 1), name);
	catalog_init(&producer->catalog, &producer->reader, producer->process);
	producer->catalog.clock_offset =
		procfs_clock_offset(pid, daemon->clock_offset) - daemon->clock_offset;
	decoder_init(&producer->whole.decoder, thread_new(producer->process, 0, ""));
	g_queue_push_tail_link(&daemon->producers, &producer->link);

	if (!watch_exit(producer, newcomer->pidfd))
		problem = "the daemon lacks a descriptor or a pid with which to watch for its exit";
	if (problem) {
		producer_give_up(producer, problem);
	} else {
		producer_check_name(producer, 0);
		sessions_consider(producer);
		claim(producer);
	}

	if (producer->exit_source)
		return producer;
	producer->dead = newcomer->pidfd == -ESRCH;
	producer_retire(producer);
	return nullptr;
}

int producer_pidfd(pid_t pid)
{
	long pidfd = syscall(SYS_pidfd_open, pid, 0);

	return pidfd < 0 ? -errno : (int)pidfd;
}
