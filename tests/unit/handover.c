/*
 * The real writer against the real reader, in a region so small that it is full most of the time.
 * Events are numbered and their contents follow from the number, so the reader can check each one,
 * and that each gap stands for exactly the numbers that are missing.
 *
 * `make check-tsan` runs this under ThreadSanitizer. For that, both sides use one mapping, and
 * nothing but the protocol orders a writer with the reader.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shm/reader.h"
#include "shm/writer.h"
#include "tests/support/test.h"

/* ck_assert() takes a lock and writes to a file even when it passes. */
#define expect(condition) ((condition) ? (void)0 : ck_abort_msg("expected %s", #condition))

enum {
	SLOTS = 4,
	LANES = 3, /* threads that write at once */
	LIVES = 4, /* writers that each of them opens in turn, which reuses the slots */
	EVENTS = 1500,
	CATEGORIES = GAP_COUNTS + 3,
	EVENTS_PER_CONTEXT = 50,
	KILLS = 150,
};

/* The reader's knowledge of one slot. */
struct stream {
	uint32_t sequence, offset, gap_number, name_version;
	uint32_t next_event;
	bool exited, stopped;
	char name[NAME_SIZE];
	struct label label;
	size_t size;
	uint8_t payload[EVENT_PAYLOAD_MAX];
};

struct totals {
	unsigned kept, lost, long_kept, waits, exits;
};

static uint32_t seed;
static uint8_t noise[EVENT_PAYLOAD_MAX + 256]; /* payloads are pieces of it */
static struct writer_pool pool;
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static struct reader reader;
static struct stream streams[SLOTS];
static struct totals totals;

[[gnu::constructor]] static void make_noise(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (uint8_t)g_rand_int(random);
}

static void open_region(uint32_t blocks, uint32_t settings)
{
	struct region_header header = { { REGION_MAGIC, REGION_VERSION },
					.shape = { blocks, SLOTS, 0 } };
	int fd = memfd_create("handover", MFD_ALLOW_SEALING);

	expect(write(fd, &header, sizeof(header)) == sizeof(header));
	expect(ftruncate(fd, sizeof(struct region_front)) == 0);
	expect(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
	expect(reader_open(&reader, fd) == 0 && reader_grow(&reader) == 0);
	reader_publish(&reader, "*", settings);

	pool = (struct writer_pool){ .region = reader.region };
	memset(streams, 0, sizeof(streams));
}

/* ---- What each event holds ---- */

static uint32_t scramble(int32_t tid, uint32_t event)
{
	uint64_t mixed = ((uint64_t)seed << 48 ^ (uint64_t)tid << 32 ^ event) * 0x9e3779b97f4a7c15;

	return (uint32_t)((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 32);
}

static size_t size_of(uint32_t scrambled)
{
	uint32_t kind = scrambled % 64, rest = scrambled / 64;

	if (kind == 0)
		return rest % EVENT_PAYLOAD_MAX;
	if (kind == 1)
		return BLOCK_SIZE - rest % 1024;
	return kind < 32 ? rest % 512 : 0;
}

static const uint8_t *payload_of(uint32_t scrambled)
{
	return noise + scrambled % 251;
}

static uint16_t category_of(uint32_t event)
{
	return (uint16_t)(1 + event % CATEGORIES);
}

static uint64_t context_of(uint32_t event)
{
	return event / EVENTS_PER_CONTEXT % 3;
}

/* ---- Writing, as libtracedd does ---- */

static void lose(struct writer *writer, uint32_t event)
{
	writer_lose(writer,
		    &(struct lost_event){ .kind = RECORD_INSTANT, .category = category_of(event) });
}

static bool emit(struct writer *writer, uint32_t event)
{
	uint32_t scrambled = scramble(writer->slot->tid, event);
	uint32_t tag = event << TAG_SITE_SHIFT | RECORD_INSTANT;
	size_t size = size_of(scrambled);
	uint64_t delta;

	if (writer->label.context != context_of(event)) {
		writer->label.context = context_of(event);
		writer->label_changed = true;
	} else if (size == 0 && writer_stamp(writer, CLOCK_KIND_COUNTER, RECORD_HEAD, &delta)) {
		writer_publish(writer, writer->block,
			       record_put_head(writer_cursor(writer), tag, delta));
		return true;
	}

	if (writer_append(writer, tag, payload_of(scrambled), size))
		return true;
	lose(writer, event);
	return false;
}

static void open_writer(struct writer *writer, int32_t tid)
{
	*writer = (struct writer){};
	pthread_mutex_lock(&opening);
	while (!writer_open(writer, &pool, tid))
		g_usleep(50);
	pthread_mutex_unlock(&opening);
}

static void name_after(int32_t tid, uint32_t event, char ret[NAME_SIZE])
{
	snprintf(ret, NAME_SIZE, "writer %d at event %u", tid, event);
}

static void *run_lane(void *lane)
{
	for (int32_t life = 1; life <= LIVES; life++) {
		int32_t tid = GPOINTER_TO_INT(lane) * LIVES + life;
		struct writer writer;
		char name[NAME_SIZE];

		open_writer(&writer, tid);
		for (uint32_t event = 1; event <= EVENTS; event++) {
			/* Losing is so quick that the reader would see little else. */
			if (!emit(&writer, event - 1) && scramble(-tid, event) % 16 == 0)
				g_usleep(20);
			if (event % 100 == 0) {
				name_after(tid, event, name);
				shared_name_set(&writer.slot->name, name, true);
			}
		}
		writer_close(&writer, false);
	}
	return nullptr;
}

/* ---- Reading, as the daemon does ---- */

static void take_gap(struct stream *stream, const struct gap *gap)
{
	uint64_t missing[CATEGORIES + 1] = {};

	if (gap->number == stream->gap_number)
		return;
	expect(gap->number == ++stream->gap_number && gap->n_counts <= GAP_COUNTS);

	for (uint64_t left = gap_total(gap); left > 0; left--, totals.lost++)
		missing[category_of(stream->next_event++)]++;
	for (unsigned i = 0; i < gap->n_counts; i++) {
		uint16_t category = (uint16_t)gap->counts[i];

		expect(category <= CATEGORIES);
		expect(gap->counts[i] >> GAP_CATEGORY_BITS == missing[category]);
	}
	stream->size = 0;
}

static void take_event(struct stream *stream, int32_t tid, uint32_t event)
{
	uint32_t scrambled = scramble(tid, event);

	expect(event == stream->next_event);
	expect(stream->size == size_of(scrambled));
	expect(memcmp(stream->payload, payload_of(scrambled), stream->size) == 0);
	expect(stream->label.context == context_of(event));

	totals.kept++;
	totals.long_kept += stream->size > BLOCK_SIZE;
	stream->next_event++;
	stream->size = 0;
}

/* Returns the record's size. */
static uint32_t take_record(struct stream *stream, int32_t tid, const uint8_t *record)
{
	uint32_t tag = load32(record + 4), kind = tag & TAG_KIND;
	uint32_t size = tag & TAG_PAYLOAD ? load16(record + RECORD_HEAD) : 0;
	const uint8_t *payload = record + RECORD_PAYLOAD_HEAD;
	struct gap gap;

	if (kind == RECORD_PART || kind == RECORD_INSTANT) {
		expect(stream->size + size <= EVENT_PAYLOAD_MAX);
		memcpy(stream->payload + stream->size, payload, size);
		stream->size += size;
		if (kind == RECORD_INSTANT)
			take_event(stream, tid, tag >> TAG_SITE_SHIFT);
	} else if (kind == RECORD_GAP) {
		expect(size == sizeof(gap));
		take_gap(stream, memcpy(&gap, payload, size));
	} else if (kind == RECORD_LABEL) {
		expect(size < sizeof(stream->label));
		label_load(&stream->label, payload, size);
	} else {
		expect(kind == RECORD_TIME || kind == RECORD_WAIT_BEGIN || kind == RECORD_WAIT_END);
		totals.waits += kind == RECORD_WAIT_END;
	}
	return size ? RECORD_PAYLOAD_HEAD + size : RECORD_HEAD;
}

static void take_block(const struct found_block *found)
{
	const struct block *block = &reader.region.blocks[found->index];
	struct stream *stream = &streams[found->slot];
	uint32_t state = reader_block_state(block);
	uint32_t end = (state & ~(uint32_t)BLOCK_FINISHED) - BLOCK_HEAD;

	expect(found->sequence >= stream->sequence && end <= sizeof(block->records));
	stream->stopped |= found->sequence != stream->sequence;
	if (stream->stopped)
		return;

	while (stream->offset < end)
		stream->offset += take_record(stream, reader.region.slots[found->slot].tid,
					      block->records + stream->offset);
	expect(stream->offset == end);

	if (state & BLOCK_FINISHED) {
		stream->sequence++;
		stream->offset = 0;
		reader_free_block(&reader, found->index);
	}
}

static void take_slot(uint32_t index, bool dead)
{
	struct slot *slot = &reader.region.slots[index];
	struct stream *stream = &streams[index];
	char last_name[NAME_SIZE];
	struct gap gap;
	bool chosen;

	if (atomic_load_explicit(&slot->state, memory_order_acquire) == SLOT_FREE)
		return;
	if (!stream->stopped &&
	    reader_take_gap(slot, stream->sequence, dead || stream->exited, &gap))
		take_gap(stream, &gap);
	(void)reader_name(&slot->name, &stream->name_version, stream->name, &chosen);
	if (!stream->exited)
		return;

	name_after(slot->tid, EVENTS, last_name);
	expect(g_str_equal(stream->name, last_name));
	expect(stream->next_event == EVENTS);
	memset(stream, 0, offsetof(struct stream, payload));
	reader_free_slot(slot);
	totals.exits++;
}

static int by_sequence(const void *a, const void *b)
{
	const struct found_block *left = a, *right = b;

	return (left->sequence > right->sequence) - (left->sequence < right->sequence);
}

static void drain(bool dead)
{
	g_autofree struct found_block *found =
		g_new(struct found_block, reader.region.shape.blocks);
	uint32_t n_slots = reader_slots_used(&reader);
	size_t n;

	for (uint32_t i = 0; i < n_slots; i++)
		streams[i].exited = atomic_load_explicit(&reader.region.slots[i].state,
							 memory_order_acquire) == SLOT_EXITED;
	for (uint32_t i = 0; i < SLOTS; i++)
		streams[i].stopped = false;

	expect(reader_find_blocks(&reader, found, &n));
	qsort(found, n, sizeof(*found), by_sequence);
	for (size_t i = 0; i < n; i++) {
		expect(found[i].slot < SLOTS);
		take_block(&found[i]);
	}
	reader_announce_room(&reader, true);

	for (uint32_t i = 0; i < n_slots; i++)
		take_slot(i, dead);
}

static unsigned blocks_taken(void)
{
	unsigned taken = 0;

	for (uint32_t word = 0; word < region_words(&reader.region); word++)
		taken += (unsigned)__builtin_popcountll(
			atomic_load_explicit(&reader.region.taken[word], memory_order_relaxed));
	return taken;
}

/* ---- Tests ---- */

/* Each with either clock. The last size takes two words of taken bits. */
static const uint32_t region_blocks[] = { BLOCKS_MIN, BLOCKS_MIN, 7, 7, 16, 16, 70, 70 };

static void run_threads(int round, uint32_t settings)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed = (uint32_t)round);
	pthread_t lanes[LANES];

	open_region(region_blocks[round], settings | (round % 2 ? SETTING_COUNTER : 0));
	for (int i = 0; i < LANES; i++)
		expect(pthread_create(&lanes[i], nullptr, run_lane, GINT_TO_POINTER(i)) == 0);

	/* A late start, so that the region runs out however the threads are scheduled. */
	wait_until(blocks_taken() == region_blocks[round]);
	g_usleep(10000);

	while (totals.exits < LANES * LIVES) {
		int dice = g_rand_int_range(random, 0, 64);

		drain(false);
		atomic_fetch_add_explicit(&reader_header(&reader)->heartbeat, 1,
					  memory_order_relaxed);
		if (dice == 0)
			reader_trim(&reader, 0);
		else if (dice < 8)
			g_usleep(100);
	}

	for (int i = 0; i < LANES; i++)
		pthread_join(lanes[i], nullptr);
	ck_assert_uint_eq(totals.kept + totals.lost, LANES * LIVES * EVENTS);
	ck_assert_uint_eq(blocks_taken(), 0);
	ck_assert_uint_eq(atomic_load(&pool.holders), 0);
}

TEST_EACH(every_event_is_read_in_order_or_counted_lost_once, region_blocks)
{
	run_threads(_i, 0);
	ck_assert_uint_gt(totals.kept, 0);
	ck_assert_uint_gt(totals.lost, 0);
	ck_assert_uint_eq(totals.waits, 0);
}

TEST_EACH(lossless_writers_wait_and_lose_nothing, region_blocks)
{
	run_threads(_i, SETTING_LOSSLESS);
	ck_assert_uint_eq(totals.lost, 0);
	ck_assert_uint_gt(totals.waits, 0);
	ck_assert_uint_gt(totals.long_kept, 0);
}

TEST(lossless_writer_goes_on_when_the_daemon_is_dead)
{
	struct writer writer;
	uint32_t event = 0;
	pid_t daemon = fork();

	if (daemon == 0)
		_exit(0);
	ck_assert_int_eq(waitpid(daemon, nullptr, 0), daemon);
	open_region(BLOCKS_MIN, SETTING_LOSSLESS);
	atomic_store(&reader_header(&reader)->daemon_pid, daemon);

	open_writer(&writer, 1);
	while (event < EVENTS)
		emit(&writer, event++);
	drain(false);
	ck_assert_uint_gt(totals.lost, 0);
	ck_assert_uint_eq(totals.kept + totals.lost, EVENTS);
}

TEST(idle_writers_leave_a_block_for_the_others)
{
	struct writer writers[SLOTS];

	open_region(BLOCKS_MIN, 0);
	for (int32_t i = 0; i < SLOTS; i++) {
		open_writer(&writers[i], i + 1);
		ck_assert(writer_append(&writers[i], RECORD_WAIT_END, nullptr, 0));
	}
	drain(false);
	ck_assert_uint_eq(totals.waits, SLOTS);
	ck_assert_uint_lt(blocks_taken(), BLOCKS_MIN);
}

/* Relaxed, so that taking turns orders nothing. */
static _Atomic uint32_t turn;

static void await_turn(uint32_t wanted)
{
	while (atomic_load_explicit(&turn, memory_order_relaxed) != wanted)
		g_usleep(20);
}

static void *lose_in_turn(void *writer)
{
	for (uint32_t event = 0; event < CATEGORIES; event++) {
		await_turn(2 * event);
		lose(writer, event);
		atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed);
	}
	return nullptr;
}

/* No copy races here, so check-tsan also runs it with nothing suppressed. */
TEST(idle_writer_has_its_gap_taken)
{
	struct writer writer;
	pthread_t thread;

	open_region(BLOCKS_MIN, 0);
	open_writer(&writer, 1);
	expect(pthread_create(&thread, nullptr, lose_in_turn, &writer) == 0);
	for (uint32_t event = 0; event < CATEGORIES; event++) {
		await_turn(2 * event + 1);
		drain(false);
		expect(totals.lost == event + 1);
		atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed);
	}
	pthread_join(thread, nullptr);
}

[[noreturn]] static void emit_until_killed(_Atomic uint32_t *emitted)
{
	struct writer writer;

	open_writer(&writer, 1);
	for (uint32_t event = 0; event < UINT32_MAX >> TAG_SITE_SHIFT; event++) {
		emit(&writer, event);
		atomic_store(emitted, event + 1);
	}
	_exit(0);
}

TEST(killed_writer_leaves_only_its_unfinished_event_in_doubt)
{
	_Atomic uint32_t *emitted = mmap(nullptr, sizeof(*emitted), PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	for (seed = 0; seed < KILLS; seed++) {
		pid_t child;

		open_region(BLOCKS_MIN, SETTING_COUNTER);
		atomic_store(emitted, 0);
		child = fork();
		expect(child >= 0);
		if (child == 0)
			emit_until_killed(emitted);

		while (atomic_load(emitted) <= scramble(0, 0) % EVENTS) {
			drain(false);
			g_usleep(10);
		}
		expect(kill(child, SIGKILL) == 0 && waitpid(child, nullptr, 0) == child);

		drain(true);
		ck_assert_uint_le(streams[0].next_event - atomic_load(emitted), 1);
		reader_close(&reader, true);
	}
}
