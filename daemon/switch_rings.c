#include "daemon/switch_rings.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/control/wire.h"
#include "shm/clock.h"

/* The kernel's clock for these records may step back a little. More is a replay. */
#define BACKWARDS_MOST_NS (100 * NS_PER_US)

/* What every record ends with. */
struct sample_id {
	int32_t pid, tid;
	uint64_t time;
};

enum {
	RECORD_LEAST = sizeof(struct perf_event_header) + sizeof(struct sample_id),
	RECORD_MOST = 48,
	LOST_COUNT_AT = sizeof(struct perf_event_header) + sizeof(uint64_t),
	/* After a loss a record takes the news of it along. With less room it may have been
	 * dropped. */
	ROOM_LEAST = 2 * RECORD_MOST,
};

struct ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size, mapped;
	sd_event_source *source;
	uint16_t cpu;
	uint64_t tail, last;

	/* The kernel tells of a loss only with its next record there, which may be long after. */
	uint64_t full_at; /* or 0: the position past which it may have dropped some */
	uint64_t blind_until;
	bool has_counted_one;
};

struct switch_rings {
	sd_event *event;
	sd_event_io_handler_t on_filling;
	void *context;
	uint64_t clock_offset;
	GArray *rings, *records;
	size_t bytes;
};

static void clear_ring(void *pointer)
{
	struct ring *ring = pointer;

	sd_event_source_disable_unref(ring->source);
	(void)munmap(ring->control, ring->mapped);
}

struct switch_rings *switch_rings_new(sd_event *event, sd_event_io_handler_t on_filling,
				      void *context, uint64_t clock_offset)
{
	struct switch_rings *rings = g_new(struct switch_rings, 1);

	*rings = (struct switch_rings){
		.event = event,
		.on_filling = on_filling,
		.context = context,
		.clock_offset = clock_offset,
		.rings = g_array_new(false, false, sizeof(struct ring)),
		.records = g_array_new(false, false, sizeof(struct switch_record)),
	};
	g_array_set_clear_func(rings->rings, clear_ring);
	return rings;
}

void switch_rings_free(struct switch_rings *rings)
{
	if (!rings)
		return;

	g_array_unref(rings->rings);
	g_array_unref(rings->records);
	g_free(rings);
}

/* Any other file might shrink under the mapping, or make a fault wait for ever. */
static bool is_perf_event(int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree char *target = g_file_read_link(path, NULL);

	return g_strcmp0(target, "anon_inode:[perf_event]") == 0;
}

bool switch_rings_add(struct switch_rings *rings, int fd, uint32_t cpu, uint64_t size)
{
	size_t page = (size_t)getpagesize();
	struct ring ring = { MAP_FAILED, .size = size, .mapped = page + size,
			     .cpu = (uint16_t)cpu };

	if (cpu == rings->rings->len && cpu < MIN(STATE_CPUS_MAX, sysconf(_SC_NPROCESSORS_CONF)) &&
	    size >= page && size <= SWITCH_RING_SIZE_MAX && !(size & (size - 1)) &&
	    is_perf_event(fd))
		ring.control = mmap(NULL, ring.mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring.control == MAP_FAILED || sd_event_add_io(rings->event, &ring.source, fd, EPOLLIN,
							  rings->on_filling, rings->context) < 0) {
		if (ring.control != MAP_FAILED)
			clear_ring(&ring);
		close(fd);
		return false;
	}

	(void)sd_event_source_set_io_fd_own(ring.source, true);
	ring.data = (const uint8_t *)ring.control + page;
	g_array_append_val(rings->rings, ring);
	/* With the records that it may turn into. */
	rings->bytes += ring.mapped + size / RECORD_LEAST * sizeof(struct switch_record);
	return true;
}

size_t switch_rings_bytes(const struct switch_rings *rings)
{
	return rings->bytes;
}

/* Records are whole words, so none of those straddles the end. */
static uint64_t word_at(const struct ring *ring, uint64_t position)
{
	return load64(ring->data + (position & (ring->size - 1)));
}

static struct switch_record *add_record(GArray *records, const struct ring *ring)
{
	struct switch_record record = { .time = ring->last, .cpu = ring->cpu };

	g_array_append_val(records, record);
	return &g_array_index(records, struct switch_record, records->len - 1);
}

static void take_record(struct ring *ring, GArray *records, struct perf_event_header header,
			struct sample_id id)
{
	enum state_kind kind = !(header.misc & PERF_RECORD_MISC_SWITCH_OUT)        ? STATE_RUNNING
			       : header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_PREEMPTED
										   : STATE_SLEEPING;
	struct switch_record *record;

	if (header.type == PERF_RECORD_LOST) {
		uint64_t count = MIN(word_at(ring, ring->tail + LOST_COUNT_AT), UINT32_MAX);

		record = add_record(records, ring);
		record->lost = count - MIN(count, ring->has_counted_one);
		record->blind_until = ring->has_counted_one ? 0 : ring->last;
		ring->has_counted_one = false;
	} else if ((header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_EXIT) &&
		   id.tid > 0) {
		record = add_record(records, ring);
		record->pid = id.pid;
		record->tid = id.tid;
		if (header.type == PERF_RECORD_SWITCH && ring->last > ring->blind_until)
			record->state = state_make(kind, ring->cpu);
	}
}

/* Returns the kernel's position. */
static uint64_t check_fullness(struct ring *ring, uint64_t tail)
{
	/* Pairs with the kernel's release: the records up to there are whole. */
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

	if (!ring->full_at && head - tail > ring->size - ROOM_LEAST)
		ring->full_at = tail + ring->size - ROOM_LEAST;
	return head;
}

static bool read_ring(struct switch_rings *rings, struct ring *ring, uint64_t until)
{
	const uint64_t start = ring->tail, head = check_fullness(ring, start);
	GArray *records = rings->records;
	unsigned loss = UINT_MAX;

	if (head - start > ring->size)
		return false;

	while (ring->tail < head) {
		uint64_t words[2] = { word_at(ring, ring->tail) };
		struct perf_event_header header;
		struct sample_id id;

		memcpy(&header, words, sizeof(header));
		if (header.size < RECORD_LEAST ||
		    header.size > MIN(RECORD_MOST, head - ring->tail) ||
		    header.size % sizeof(*words))
			return false;

		words[0] = word_at(ring, ring->tail + header.size - sizeof(id));
		words[1] = word_at(ring, ring->tail + header.size - sizeof(*words));
		memcpy(&id, words, sizeof(id));
		id.time += rings->clock_offset;
		if (id.time > until)
			break;
		if (id.time + BACKWARDS_MOST_NS < ring->last)
			return false;

		ring->last = MAX(ring->last, id.time);
		take_record(ring, records, header, id);
		ring->tail += header.size;
		if (ring->full_at && ring->tail > ring->full_at) {
			loss = records->len;
			add_record(records, ring)->lost = 1;
			ring->has_counted_one = true;
			ring->blind_until = UINT64_MAX;
			ring->full_at = 0;
		}
	}
	if (ring->tail == start)
		return true;

	/* The kernel overwrites nothing that is yet to be read, and has room before we look again.
	 */
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_SEQ_CST);
	if (loss == UINT_MAX)
		(void)check_fullness(ring, start);
	else
		ring->blind_until = g_array_index(records, struct switch_record, loss).blind_until =
			clock_now();
	return true;
}

static int by_time(const void *a, const void *b)
{
	const struct switch_record *left = a, *right = b;

	return (left->time > right->time) - (left->time < right->time);
}

const GArray *switch_rings_read(struct switch_rings *rings, uint64_t until)
{
	GArray *records = g_array_set_size(rings->records, 0);
	unsigned busy = 0;

	for (unsigned i = 0; i < rings->rings->len; i++) {
		unsigned before = records->len;

		if (!read_ring(rings, &g_array_index(rings->rings, struct ring, i), until))
			return NULL;
		busy += records->len > before;
	}
	if (busy > 1)
		g_array_sort(records, by_time);
	return records;
}
