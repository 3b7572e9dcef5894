#include "daemon/tidy.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/manager.h"
#include "daemon/session.h"
#include "daemon/timer.h"

enum {
	TIDY_INTERVAL_US = 2000000,
	TIDY_IDLE_US = 20000,
	BLOCKS_KEPT = 64,
};

static void check_counter(struct daemon *daemon)
{
	struct producer *producer;

	if (!daemon->use_counter || !daemon->check_counter || timebase_counter_is_trusted())
		return;

	log_message(LOG_WARNING,
		    "the kernel no longer trusts the cycle counter; using clock_gettime");
	daemon->use_counter = false;
	LIST_FOREACH(producer, &daemon->producers)
		producer_publish(producer);
}

/*
 * Start-up maps megabytes of shared libraries' code that an idle daemon never runs again. Unmapped,
 * the kernel is free to reclaim it, and what is needed comes back from the page cache.
 */
static int unmap_code(struct dl_phdr_info *object, size_t size, void *unused)
{
	uintptr_t page = (uintptr_t)getpagesize();

	(void)size, (void)unused;
	for (const ElfW(Phdr) *part = object->dlpi_phdr;
	     part < object->dlpi_phdr + object->dlpi_phnum; part++) {
		uintptr_t start = (object->dlpi_addr + part->p_vaddr + page - 1) & -page;
		uintptr_t end = (object->dlpi_addr + part->p_vaddr + part->p_filesz) & -page;

		if (*object->dlpi_name && part->p_type == PT_LOAD && !(part->p_flags & PF_W) &&
		    start < end)
			(void)madvise((void *)start, end - start,
				      MADV_DONTNEED); // NOLINT: an address
	}
	return 0;
}

static int on_tidy(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct daemon *daemon = userdata;
	struct producer *producer;
	bool is_recording = sessions_any_running(daemon);

	(void)usec;
	LIST_FOREACH(producer, &daemon->producers) {
		uint32_t needed = MAX(is_recording ? producer->blocks_peak : 0, BLOCKS_KEPT);

		producer->blocks_touched = MAX(producer->blocks_touched, producer->blocks_peak);
		producer->blocks_peak = 0;
		if (producer_is_traced(producer) && producer->blocks_touched > needed) {
			reader_trim(&producer->reader, needed);
			producer->blocks_touched = needed;
		}
	}

	check_counter(daemon);
	manager_save_sessions(daemon, false);
	(void)malloc_trim(0);
	if (is_recording)
		timer_arm(source, TIDY_INTERVAL_US);
	else if (daemon->exports.length == 0)
		dl_iterate_phdr(unmap_code, nullptr);
	return 0;
}

void tidy_soon(struct daemon *daemon)
{
	if (!sessions_any_running(daemon))
		timer_arm(daemon->tidy_timer, TIDY_IDLE_US);
	else if (sd_event_source_get_enabled(daemon->tidy_timer, nullptr) <= 0)
		timer_arm(daemon->tidy_timer, TIDY_INTERVAL_US);
}

int tidy_setup(struct daemon *daemon)
{
	int r = timer_add(daemon->event, &daemon->tidy_timer, on_tidy, daemon);

	if (r >= 0)
		timer_arm(daemon->tidy_timer, 0);
	return r;
}
