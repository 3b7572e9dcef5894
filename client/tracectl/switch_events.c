#include "client/tracectl/switch_events.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/control/wire.h"
#include "proto/event/state.h"
#include "shm/clock.h"

#define ALTERNATIVE "--cpu-time needs none of that, and shows how long each span ran"

enum {
	RING_SIZE_LEAST = 32 * 1024,
	PARANOID_MOST = 2,    /* at which users may watch their own threads */
	FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, which older headers lack */
	LISTINGS_MOST = 3,
	CENSUS_MOST = 64 * 1024, /* threads; more would not fit in a message */
	STAT_CPU_FIELD = 36,     /* counted from the state */
};

/* What reading a thread's event gives. */
struct reading {
	uint64_t value, time_running, lost;
};

static int open_event(struct perf_event_attr attr, pid_t tid, unsigned cpu)
{
	long fd;

	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.exclude_kernel = attr.exclude_hv = true;
	attr.use_clockid = true;
	attr.clockid = CLOCK_BOOTTIME;
	fd = syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

static void close_entry(void *fd)
{
	close(*(int *)fd);
}

static GArray *descriptors_new(void)
{
	GArray *fds = g_array_new(false, false, sizeof(int));

	g_array_set_clear_func(fds, close_entry);
	return fds;
}

/* The last number in a file, such as the 7 of "0-3,6-7". */
static long last_number_in(const char *path, long otherwise)
{
	g_autofree char *text = nullptr;
	char *end;

	if (!g_file_get_contents(path, &text, nullptr, nullptr))
		return otherwise;
	for (end = text + strlen(g_strchomp(text)); end > text && g_ascii_isdigit(end[-1]);)
		end--;
	return *end ? strtol(end, nullptr, 10) : otherwise;
}

/* ---- The rings ---- */

static char *explain_refusal(int error)
{
	long paranoid = last_number_in("/proc/sys/kernel/perf_event_paranoid", 0);

	if (error == EACCES && paranoid > PARANOID_MOST)
		return g_strdup_printf(
			"--sched needs kernel.perf_event_paranoid to be 2 or less, and it "
			"is %ld; lower it with sysctl, or run as root; " ALTERNATIVE,
			paranoid);
	if ((error == EPERM || error == EACCES || error == ENOSYS) && prctl(PR_GET_SECCOMP) != 0)
		return g_strdup(
			"--sched needs perf_event_open, which a seccomp filter forbids here; allow "
			"it in the container's profile or the unit's SystemCallFilter=, with "
			"kernel.perf_event_paranoid at 2 or less; " ALTERNATIVE);
	return g_strdup_printf(
		"--sched needs perf_event_open, which failed: %s; check that the kernel "
		"has it, that kernel.perf_event_paranoid is 2 or less, and that no security "
		"module forbids it; " ALTERNATIVE,
		g_strerror(error));
}

char *kernel_rings_explain_death(void)
{
	return prctl(PR_GET_SECCOMP) != 0 ? explain_refusal(EPERM)
					  : g_strdup("the process that serves --sched has died");
}

void kernel_rings_close(struct kernel_rings *rings)
{
	for (unsigned i = 0; i < rings->fds->len; i++)
		if (rings->mappings[i] != MAP_FAILED)
			(void)munmap(rings->mappings[i], (size_t)getpagesize() + rings->size);
	g_array_unref(rings->fds);
	g_free((void *)rings->mappings);
}

/* These events record nothing. They are our own, so that the rings outlast any traced thread. */
static int open_rings(struct kernel_rings *rings, size_t size, unsigned cpus, bool *ret_unmapped)
{
	struct perf_event_attr attr = { .watermark = true, .wakeup_watermark = (uint32_t)size / 4 };

	*rings = (struct kernel_rings){ descriptors_new(), g_new(void *, cpus), size };
	for (unsigned cpu = 0; cpu < cpus; cpu++) {
		int fd = open_event(attr, 0, cpu);

		*ret_unmapped = fd >= 0;
		if (fd < 0)
			return fd;
		g_array_append_val(rings->fds, fd);
		rings->mappings[cpu] = mmap(nullptr, (size_t)getpagesize() + size,
					    PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		if (rings->mappings[cpu] == MAP_FAILED)
			return -errno;
	}
	return 0;
}

char *kernel_rings_open(struct kernel_rings *rings)
{
	long last_cpu = last_number_in("/sys/devices/system/cpu/present",
				       sysconf(_SC_NPROCESSORS_CONF) - 1);
	size_t least = MAX(RING_SIZE_LEAST, (size_t)getpagesize());
	bool unmapped = true;
	int r = 0;

	for (size_t size = SWITCH_RING_SIZE_MAX; size >= least && unmapped; size /= 2) {
		r = open_rings(rings, size, (unsigned)last_cpu + 1, &unmapped);
		if (r == 0)
			return nullptr;
		kernel_rings_close(rings);
	}
	if (!unmapped)
		return explain_refusal(-r);
	return g_strdup_printf(
		"--sched needs %zu KiB of locked memory for each CPU: %s; raise "
		"kernel.perf_event_mlock_kb or 'ulimit -l', or stop another session with "
		"--sched; " ALTERNATIVE,
		(least + (size_t)getpagesize()) / 1024, g_strerror(-r));
}

/* ---- A process's events ---- */

/* Appends one for each CPU, or none. */
static int open_thread(const struct kernel_rings *rings, pid_t tid, GArray *fds)
{
	struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | FORMAT_LOST,
		.sample_id_all = true,
		.context_switch = true,
		.task = true, /* a thread's last switch has no record, but its exit does */
		.inherit = true,
		.inherit_thread = true,
	};
	unsigned before = fds->len;
	int r = 0;

	for (unsigned cpu = 0; cpu < rings->fds->len && r >= 0; cpu++) {
		r = open_event(attr, tid, cpu);
		/* Before Linux 6.0 only the rings count what is lost. */
		if (r == -EINVAL) {
			attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
			r = open_event(attr, tid, cpu);
		}
		/* Before Linux 5.13 child processes inherit too, and the daemon ignores theirs. */
		if (r == -EINVAL) {
			attr.inherit_thread = false;
			r = open_event(attr, tid, cpu);
		}
		if (r < 0)
			break;
		g_array_append_val(fds, r);
		if (ioctl(r, PERF_EVENT_IOC_SET_OUTPUT, g_array_index(rings->fds, int, cpu)) < 0)
			r = -errno;
	}
	if (r < 0)
		g_array_set_size(fds, before);
	return MIN(r, 0);
}

/* Returns how many threads were not in `tids` yet, or a negative errno. */
static int open_new_threads(const struct kernel_rings *rings, pid_t pid, GArray *tids, GArray *fds)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", (int)pid);
	g_autoptr(GHashTable) known = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GError) error = nullptr;
	g_autoptr(GDir) threads = g_dir_open(path, 0, &error);
	unsigned before = tids->len;
	const char *name;

	if (!threads)
		return error->code == G_FILE_ERROR_MFILE    ? -EMFILE
		       : kill(pid, 0) < 0 && errno == EPERM ? -EACCES
							    : 0;

	for (unsigned i = 0; i < tids->len; i++)
		g_hash_table_add(known, GINT_TO_POINTER(g_array_index(tids, pid_t, i)));
	while ((name = g_dir_read_name(threads))) {
		pid_t tid = (pid_t)strtol(name, nullptr, 10);
		int r = g_hash_table_contains(known, GINT_TO_POINTER(tid))
				? -ESRCH
				: open_thread(rings, tid, fds);

		if (r == 0)
			g_array_append_val(tids, tid);
		else if (r != -ESRCH)
			return r;
	}
	return (int)(tids->len - before);
}

/* It counts only if the thread has not switched since `events` were opened. */
static uint32_t find_state(pid_t pid, pid_t tid, const int *events, unsigned cpus)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/stat", (int)pid, (int)tid);
	g_autofree char *stat = nullptr;
	g_auto(GStrv) fields = nullptr;
	struct reading reading;
	unsigned long cpu;

	if (!g_file_get_contents(path, &stat, nullptr, nullptr) || !g_strrstr(stat, ") "))
		return STATE_UNKNOWN;

	fields = g_strsplit(g_strrstr(stat, ") ") + 2, " ", STAT_CPU_FIELD + 1);
	cpu = g_strv_length(fields) > STAT_CPU_FIELD ? strtoul(fields[STAT_CPU_FIELD], nullptr, 10)
						     : cpus;
	if (cpu >= cpus || strchr("ZX", *fields[0]))
		return STATE_UNKNOWN;
	if (*fields[0] != 'R')
		return state_make(STATE_SLEEPING, (unsigned)cpu);

	/* "R" is also for one that waits for a CPU, but then its event's clock stands still. */
	if (read(events[cpu], &reading, sizeof(reading)) <= 0)
		return STATE_UNKNOWN;
	return state_make(reading.time_running > 0 ? STATE_RUNNING : STATE_PREEMPTED,
			  (unsigned)cpu);
}

static char *explain_process(pid_t pid, int error)
{
	const char *cause =
		error == EACCES || error == EPERM ? "it is another user's, or has changed its "
						    "credentials; run tracectl as root"
		: error == EMFILE
			? "each of its threads takes a descriptor for each CPU; raise 'ulimit -Hn'"
			: g_strerror(error);

	return g_strdup_printf("the kernel refused process %d: %s", (int)pid, cause);
}

GArray *switch_events_open(const struct kernel_rings *rings, pid_t pid,
			   struct switch_census *census, char **ret_refusal)
{
	g_autoptr(GArray) fds = descriptors_new();
	unsigned cpus = rings->fds->len;
	int r = 1;

	/* A thread that had no events yet may have started another. Twice the events do no harm. */
	for (int i = 0; i < LISTINGS_MOST && r > 0; i++)
		r = open_new_threads(rings, pid, census->tids, fds);
	if (r < 0) {
		g_array_set_size(census->tids, 0);
		*ret_refusal = explain_process(pid, -r);
		return nullptr;
	}

	census->since = clock_now();
	g_array_set_size(census->tids, MIN(census->tids->len, CENSUS_MOST));
	for (size_t i = 0; i < census->tids->len; i++) {
		size_t first = i * cpus;
		uint32_t state = find_state(pid, g_array_index(census->tids, pid_t, i),
					    &g_array_index(fds, int, first), cpus);

		g_array_append_val(census->states, state);
	}
	return g_steal_pointer(&fds);
}

uint64_t switch_events_lost(const GArray *events)
{
	uint64_t lost = 0;

	for (unsigned i = 0; events && i < events->len; i++) {
		struct reading reading;

		if (read(g_array_index(events, int, i), &reading, sizeof(reading)) ==
		    sizeof(reading))
			lost += reading.lost;
	}
	return lost;
}
