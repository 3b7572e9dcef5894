#include "tests/support/switch_ring.h"

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/perf_map.h"

enum {
	SWITCH_SIZE = 24,
	LOST_SIZE = 40,
	EXIT_SIZE = 48,
};

static struct fake_ring *newest;

void *perf_map(int fd G_GNUC_UNUSED, size_t size)
{
	if (!newest || size != 2 * newest->size)
		return nullptr;
	/* With no old size, this maps the same pages once more. */
	return mremap(newest->control, 0, size, MREMAP_MAYMOVE);
}

unsigned perf_cpus(void)
{
	return FAKE_CPUS;
}

void fake_ring_open(struct fake_ring *ring)
{
	size_t page = (size_t)getpagesize();
	void *pages =
		mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	g_assert_true(pages != MAP_FAILED);
	*ring = (struct fake_ring){
		eventfd(0, EFD_CLOEXEC), pages, (uint8_t *)pages + page, page, 0, 0
	};
	newest = ring;
}

void fake_ring_close(struct fake_ring *ring)
{
	(void)munmap(ring->control, 2 * ring->size);
	newest = nullptr;
}

static void put(struct fake_ring *ring, struct perf_event_header header, uint64_t third_word,
		struct fake_switch what)
{
	uint8_t record[EXIT_SIZE] = {};

	memcpy(record, &header, sizeof(header));
	memcpy(record + 2 * sizeof(uint64_t), &third_word, sizeof(third_word));
	memcpy(record + header.size - sizeof(what), &what, sizeof(what));
	for (size_t i = 0; i < header.size; i++)
		ring->data[ring->control->data_head++ % ring->size] = record[i];
}

void fake_ring_write(struct fake_ring *ring, struct fake_switch what, enum state_kind kind)
{
	static const struct perf_event_header headers[STATE_KINDS] = {
		[STATE_UNKNOWN] = { PERF_RECORD_EXIT, 0, EXIT_SIZE },
		[STATE_RUNNING] = { PERF_RECORD_SWITCH, 0, SWITCH_SIZE },
		[STATE_PREEMPTED] = { PERF_RECORD_SWITCH,
				      PERF_RECORD_MISC_SWITCH_OUT |
					      PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
				      SWITCH_SIZE },
		[STATE_SLEEPING] = { PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, SWITCH_SIZE },
	};
	uint64_t used = ring->control->data_head - ring->control->data_tail;

	if (used + headers[kind].size + (ring->untold ? LOST_SIZE : 0) >= ring->size) {
		ring->dropped++;
		ring->untold++;
		return;
	}
	if (ring->untold)
		put(ring, (struct perf_event_header){ PERF_RECORD_LOST, 0, LOST_SIZE },
		    ring->untold, what);
	ring->untold = 0;
	put(ring, headers[kind], 0, what);
}
