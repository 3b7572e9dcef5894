#include "daemon/switch_rings.h"

#include <linux/perf_event.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/closer.h"
#include "daemon/perf_map.h"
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
	/* With less room a record may be dropped, since it may have to bring news of a loss. */
	ROOM_LEAST = 2 * RECORD_MOST,
};

struct ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size, mapped;
	sd_event_source *source;
	uint16_t cpu;
	uint64_t tail, last;

	uint64_t full_at;    /* or 0: the position past which records may be missing */
	uint64_t room_since; /* when it last ceased to be full */
	uint64_t lost;
	bool has_uncounted_loss;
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

bool switch_rings_add(struct switch_rings *rings, int fd, uint32_t cpu, uint64_t size)
{
	size_t page = (size_t)getpagesize();
	struct ring ring = { .size = size, .mapped = page + size, .cpu = (uint16_t)cpu };

	if (cpu == rings->rings->len && cpu < MIN(STATE_CPUS_MAX, perf_cpus()) && size >= page &&
	    size <= SWITCH_RING_SIZE_MAX && !(size & (size - 1)))
		ring.control = perf_map(fd, ring.mapped);
	if (!ring.control || sd_event_add_io(rings->event, &ring.source, fd, EPOLLIN,
					     rings->on_filling, rings->context) < 0) {
		if (ring.control)
			clear_ring(&ring);
		close_aside(fd);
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

uint64_t switch_rings_lost(const struct switch_rings *rings)
{
	uint64_t lost = 0;

	for (unsigned i = 0; i < rings->rings->len; i++) {
		const struct ring *ring = &g_array_index(rings->rings, struct ring, i);

		lost += ring->lost + ring->has_uncounted_loss;
	}
	return lost;
}

/* Records are whole words, so none of those straddles the end. */
static uint64_t word_at(const struct ring *ring, uint64_t position)
{
	return load64(ring->data + (position & (ring->size - 1)));
}

/* Of the record at the tail, of which there may be `left` bytes. False if it is none. */
static bool load_record(const struct ring *ring, uint64_t left, struct perf_event_header *header,
			struct sample_id *id)
{
	uint64_t words[2] = { word_at(ring, ring->tail) };

	memcpy(header, words, sizeof(*header));
	if (header->size < RECORD_LEAST || header->size > MIN(RECORD_MOST, left) ||
	    header->size % sizeof(*words))
		return false;

	words[0] = word_at(ring, ring->tail + header->size - sizeof(*id));
	words[1] = word_at(ring, ring->tail + header->size - sizeof(*words));
	memcpy(id, words, sizeof(*id));
	return true;
}

static enum state_kind kind_after(struct perf_event_header header)
{
	if (header.type == PERF_RECORD_EXIT)
		return STATE_UNKNOWN;
	if (!(header.misc & PERF_RECORD_MISC_SWITCH_OUT))
		return STATE_RUNNING;
	return header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_PREEMPTED : STATE_SLEEPING;
}

static void take_record(struct ring *ring, GArray *records, struct perf_event_header header,
			struct sample_id id)
{
	struct switch_record record = { ring->last, id.pid,
					id.tid,     state_make(kind_after(header), ring->cpu),
					ring->cpu,  0 };

	if (header.type == PERF_RECORD_LOST) {
		ring->lost += MIN(word_at(ring, ring->tail + LOST_COUNT_AT), UINT32_MAX);
		ring->has_uncounted_loss = false;
	} else if ((header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_EXIT) &&
		   id.tid > 0) {
		g_array_append_val(records, record);
	}
}

static uint64_t load_head(const struct ring *ring)
{
	/* Pairs with the kernel's release: the records up to there are whole. */
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Returns how far the kernel had got before it could use the room. */
static uint64_t give_room(struct ring *ring)
{
	/* Release: the kernel overwrites nothing that is yet to be read. */
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
	/* Otherwise the ring could fill, unseen, between an early load and that store. */
	atomic_thread_fence(memory_order_seq_cst);
	return load_head(ring);
}

/*
 * The kernel's word of a loss may come late or never, so a loss is assumed wherever the ring was
 * full, and to last until it had room again. Each call adds one record of a loss at most.
 */
static bool read_ring(struct switch_rings *rings, struct ring *ring, uint64_t until)
{
	const uint64_t start = ring->tail, head = load_head(ring);
	const uint64_t brim = start + ring->size - ROOM_LEAST;
	const uint64_t full_at = ring->full_at ? ring->full_at : brim;
	GArray *records = rings->records;
	unsigned loss = UINT_MAX;

	if (head - start > ring->size)
		return false;

	while (ring->tail < head) {
		struct perf_event_header header;
		struct sample_id id;

		if (!load_record(ring, head - ring->tail, &header, &id))
			return false;
		id.time += rings->clock_offset;
		if (id.time > until)
			break;
		if (id.time + BACKWARDS_MOST_NS < ring->last)
			return false;

		ring->last = MAX(ring->last, id.time);
		take_record(ring, records, header, id);
		ring->tail += header.size;
		if (ring->tail > full_at && loss == UINT_MAX) {
			loss = records->len;
			g_array_append_vals(records,
					    &(struct switch_record){ ring->last, .cpu = ring->cpu },
					    1);
			ring->has_uncounted_loss = true;
		}
	}
	if (ring->tail == start)
		return true;

	if (give_room(ring) > brim) {
		ring->full_at = full_at;
		ring->room_since = clock_now();
	}
	if (loss != UINT_MAX) {
		ring->full_at = 0;
		g_array_index(records, struct switch_record, loss).blind_until = ring->room_since;
	}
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
			return nullptr;
		busy += records->len > before;
	}
	if (busy > 1)
		g_array_sort(records, by_time);
	return records;
}
