/*
 * From the kernel's rings to stored thread states, against a scheduler that keeps the truth.
 * Whatever is dropped, and however late the rings are read, no state may be wrong.
 */
#include <inttypes.h>

#include "daemon/states.h"
#include "shm/clock.h"
#include "tests/support/switch_ring.h"
#include "tests/support/test.h"

enum {
	PID = 10,
	THREADS = 7,
	STEPS = 20000,
};

struct change {
	uint64_t time;
	uint16_t state;
};

static struct {
	GRand *random;
	sd_event *event;
	struct fake_ring rings[FAKE_CPUS];
	struct switch_rings *reader;
	struct states states;
	struct watch *watch;
	struct thread *threads[THREADS];
	GArray *truth[THREADS], *stored[THREADS];
	int running[FAKE_CPUS]; /* or -1 */
	uint64_t now, read_until;
	bool has_room;
} world;

static unsigned pick(unsigned choices)
{
	return (unsigned)g_rand_int_range(world.random, 0, (int32_t)choices);
}

/* The reader looks at the real clock too. */
static uint64_t tick(void)
{
	uint64_t before = clock_now();

	while ((world.now = clock_now()) == before)
		continue;
	return world.now;
}

static struct change *change_at(const GArray *changes, unsigned index)
{
	return &g_array_index(changes, struct change, index);
}

static bool has_room(void *unused G_GNUC_UNUSED)
{
	return world.has_room;
}

static void store(void *unused G_GNUC_UNUSED, struct thread *lane, struct chunk *chunk)
{
	struct cursor cursor;
	struct record record;

	for (cursor_start(&cursor, chunk); cursor_next(&cursor, UINT64_MAX, &record);)
		if (record_kind(&record) == RECORD_STATE)
			g_array_append_vals(
				world.stored[lane->tid - PID],
				&(struct change){ record.time,
						  (uint16_t)(record.tag >> TAG_SITE_SHIFT) },
				1);
}

static void start_world(unsigned seed)
{
	struct process *process = process_new(0, PID, "app");
	struct thread *whole = thread_new(process, 0, "");

	world.random = g_rand_new_with_seed(seed);
	world.has_room = true;
	ck_assert_int_ge(sd_event_new(&world.event), 0);
	world.reader = switch_rings_new(world.event, nullptr, nullptr, 0);
	for (unsigned cpu = 0; cpu < FAKE_CPUS; cpu++) {
		fake_ring_open(&world.rings[cpu]);
		ck_assert(switch_rings_add(world.reader, world.rings[cpu].fd, cpu,
					   world.rings[cpu].size));
		world.running[cpu] = -1;
	}

	states_init(&world.states, &(struct states_outlet){ has_room, store, nullptr });
	world.watch = states_watch(&world.states, whole);
	states_cover(&world.states, world.watch, 0, world.read_until = tick());
	for (int i = 0; i < THREADS; i++) {
		world.threads[i] = thread_new(process, PID + i, "");
		world.truth[i] = g_array_new(false, false, sizeof(struct change));
		world.stored[i] = g_array_new(false, false, sizeof(struct change));
		states_meet(&world.states, world.threads[i]);
	}
}

static void change(unsigned thread, unsigned cpu, enum state_kind kind)
{
	fake_ring_write(&world.rings[cpu], (struct fake_switch){ PID, PID + (int)thread, tick() },
			kind);
	g_array_append_vals(world.truth[thread],
			    &(struct change){ world.now, state_make(kind, cpu) }, 1);
	world.running[cpu] = kind == STATE_RUNNING ? (int)thread : -1;
}

/* The first CPU and the first threads are the busiest. */
static void schedule(void)
{
	unsigned cpu = pick(1 + pick(FAKE_CPUS)), thread = pick(1 + pick(THREADS));

	if (world.running[cpu] >= 0) {
		change((unsigned)world.running[cpu], cpu, STATE_PREEMPTED + pick(2));
		return;
	}
	for (unsigned other = 0; other < FAKE_CPUS; other++)
		if (world.running[other] == (int)thread)
			return;
	change(thread, cpu, STATE_RUNNING);
}

static void read_until(uint64_t time)
{
	const GArray *records = switch_rings_read(world.reader, time);

	ck_assert_ptr_nonnull(records);
	states_follow(&world.states, records);
	states_store(&world.states, time);
	world.read_until = time;
}

/* Each read comes after up to `pause` steps, and may leave any part for the next. */
static void play(unsigned pause, bool may_lag, bool may_lack_room)
{
	for (unsigned step = 0, due = 0; step < STEPS; step++) {
		schedule();
		if (step < due)
			continue;

		due = step + pick(1 + pick(pause));
		world.has_room = !may_lack_room || pick(4) > 0;
		tick();
		read_until(world.now - (may_lag && pick(2)
						? (world.now - world.read_until) * pick(100) / 100
						: 0));
	}
	world.has_room = true;
	read_until(tick());
}

/* Returns how many changes were stored with their true time. */
static unsigned judge(unsigned thread)
{
	const GArray *truth = world.truth[thread], *stored = world.stored[thread];
	unsigned at = 0, exact = 0;

	for (unsigned i = 0; i < stored->len; i++) {
		const struct change *said = change_at(stored, i);
		uint64_t end = i + 1 < stored->len ? said[1].time : world.now;

		if (said->time > end)
			ck_abort_msg("thread %u goes back in time at change %u", thread, i);
		while (at + 1 < truth->len && change_at(truth, at + 1)->time <= said->time)
			at++;
		if (said->state == STATE_UNKNOWN || said->time == end)
			continue;
		if (said->state != change_at(truth, at)->state ||
		    (at + 1 < truth->len && change_at(truth, at + 1)->time < end))
			ck_abort_msg("thread %u has a wrong state at change %u", thread, i);
		exact += said->time == change_at(truth, at)->time;
	}
	return exact;
}

static uint64_t dropped(void)
{
	uint64_t sum = 0;

	for (unsigned cpu = 0; cpu < FAKE_CPUS; cpu++)
		sum += world.rings[cpu].dropped;
	return sum;
}

TEST_REPEAT(every_change_is_stored_if_none_is_dropped, 3)
{
	start_world((unsigned)_i);
	play(40, true, false);
	ck_assert_uint_eq(switch_rings_lost(world.reader), 0);
	for (unsigned i = 0; i < THREADS; i++)
		ck_assert_uint_eq(judge(i), world.truth[i]->len);
}

TEST_REPEAT(no_state_is_wrong_when_records_are_dropped, 24)
{
	unsigned records;

	start_world((unsigned)_i);
	records = (unsigned)world.rings[0].size / 24;
	play(records * (4 + (unsigned)_i % 3 * 4), _i % 2, _i % 4 == 3);
	if (dropped() == 0)
		skip_test("the pages are too large for a ring to fill");
	for (unsigned i = 0; i < THREADS; i++)
		ck_assert_uint_gt(judge(i), world.truth[i]->len / 10);
}

TEST(loss_counts_for_one_until_the_kernel_says_more)
{
	start_world(0);
	while (dropped() < 50)
		change(0, 0, world.running[0] < 0 ? STATE_RUNNING : STATE_SLEEPING);
	read_until(tick());
	ck_assert_uint_eq(switch_rings_lost(world.reader), 1);

	change(0, 0, STATE_RUNNING);
	read_until(tick());
	ck_assert_uint_eq(switch_rings_lost(world.reader), 50);
}

static void make_up_threads(int32_t first, int32_t count)
{
	for (int32_t i = 0; i < count; i++) {
		fake_ring_write(&world.rings[0], (struct fake_switch){ PID, first + i, tick() },
				STATE_SLEEPING);
		if (i % 100 == 99)
			read_until(tick());
	}
}

TEST(made_up_threads_take_bounded_memory_which_goes_with_their_rings)
{
	size_t at_first, at_most;

	start_world(0);
	at_first = states_bytes(&world.states);
	make_up_threads(INT32_MAX - 100, 100);
	ck_assert_uint_eq(states_bytes(&world.states), at_first);

	make_up_threads(1000, 300000);
	at_most = states_bytes(&world.states);
	make_up_threads(400000, 100);
	ck_assert_uint_eq(states_bytes(&world.states), at_most);

	states_uncover(&world.states, world.watch);
	states_store(&world.states, tick());
	ck_assert_uint_eq(states_bytes(&world.states), at_first);
}

TEST(damage_is_noticed)
{
	start_world(0);
	change(0, 0, STATE_RUNNING);
	world.rings[0].control->data_head += world.rings[0].size;
	ck_assert_ptr_null(switch_rings_read(world.reader, tick()));

	world.rings[0].control->data_head = 8;
	ck_assert_ptr_null(switch_rings_read(world.reader, tick()));
}
