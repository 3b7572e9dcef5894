/* The timebase on a made-up machine, whose counter makes three ticks a nanosecond. */
#include "daemon/timebase.h"
#include "tests/support/test.h"

#define HOUR_NS (3600 * NS_PER_S)
#define TICKS_PER_NS 3
#define TICKS_PER_MS (TICKS_PER_NS * NS_PER_MS)

/* Slopes are rounded down, and so are times. */
#define assert_converts(moment) \
	ck_assert_int_le(labs((int64_t)(ns_of((moment).ticks) - (moment).ns)), 2)

static struct timebase timebase;
static struct moment now = { 5 * HOUR_NS, 2 * HOUR_NS };

static uint64_t ns_of(uint64_t ticks)
{
	struct segment segment = timebase_segment(&timebase, CLOCK_KIND_COUNTER, ticks);

	if (ticks - segment.start > segment.span)
		ck_abort_msg("the segment for a stamp does not hold it");
	return segment_ns(&segment, ticks);
}

static struct moment advance(uint64_t ticks, uint64_t ns)
{
	return now = (struct moment){ now.ticks + ticks, now.ns + ns };
}

static struct moment run_ms(uint64_t ms)
{
	return advance(ms * TICKS_PER_MS, ms * NS_PER_MS);
}

static void poll_times(unsigned count)
{
	while (count-- > 0)
		timebase_cut(&timebase, run_ms(10));
}

static void start_steady(void)
{
	timebase_init(&timebase, now);
	poll_times(10);
}

static void assert_next_interval_is_exact(void)
{
	struct moment early = run_ms(1), middle = run_ms(4), late = run_ms(4);

	timebase_cut(&timebase, run_ms(1));
	assert_converts(early);
	assert_converts(middle);
	assert_converts(late);
	assert_converts(now);
}

TEST(first_interval_needs_no_calibration)
{
	timebase_init(&timebase, now);
	assert_converts(now);
	assert_next_interval_is_exact();
}

TEST(boottime_stamps_stay_as_they_are)
{
	struct segment segment;

	start_steady();
	segment = timebase_segment(&timebase, CLOCK_KIND_BOOTTIME, now.ns - 12345);
	ck_assert_uint_eq(segment_ns(&segment, now.ns - 12345), now.ns - 12345);
	ck_assert_uint_eq(segment.start + segment.span, now.ns);
	ck_assert_uint_eq(timebase_cut_stamp(&timebase, CLOCK_KIND_BOOTTIME), now.ns);
	ck_assert_uint_eq(timebase_cut_stamp(&timebase, CLOCK_KIND_COUNTER), now.ticks);
}

TEST(slewed_clock_is_followed)
{
	struct moment middle;

	start_steady();
	middle = advance(500 * TICKS_PER_MS, 540 * NS_PER_MS);
	timebase_cut(&timebase, advance(500 * TICKS_PER_MS, 540 * NS_PER_MS));
	assert_converts(middle);
	assert_next_interval_is_exact();
}

TEST_REPEAT(noisy_readings_give_one_line_that_never_goes_back, 4)
{
	g_autoptr(GRand) random = g_rand_new_with_seed((uint32_t)_i);
	struct moment readings[TIMEBASE_HISTORY];
	uint64_t previous = 0;

	start_steady();
	for (size_t i = 0; i < G_N_ELEMENTS(readings); i++) {
		uint64_t ns = (uint64_t)g_rand_int_range(random, 100, 1000 << i % 16);

		readings[i] = advance(ns * TICKS_PER_NS,
				      ns + (uint64_t)g_rand_int_range(random, -100, 100));
		timebase_cut(&timebase, readings[i]);
	}

	for (size_t i = 0; i < G_N_ELEMENTS(readings); i++) {
		assert_converts(readings[i]);
		for (uint64_t ticks = readings[i].ticks - 4;
		     ticks <= MIN(readings[i].ticks + 4, now.ticks); ticks++) {
			ck_assert_uint_ge(ns_of(ticks), previous);
			previous = ns_of(ticks);
		}
	}
	ck_assert_uint_le(previous, now.ns);
}

TEST(late_stamp_gets_the_time_that_it_would_have_had)
{
	uint64_t stamp, on_time;

	start_steady();
	stamp = now.ticks + 1234567;
	timebase_cut(&timebase, advance(10 * TICKS_PER_MS, 11 * NS_PER_MS));
	on_time = ns_of(stamp);

	poll_times(TIMEBASE_HISTORY - 1);
	ck_assert_uint_eq(ns_of(stamp), on_time);
}

TEST(stamps_from_before_the_history_are_extrapolated)
{
	struct moment before_start = now, forgotten;

	run_ms(100);
	start_steady();
	assert_converts(before_start);

	forgotten = run_ms(5);
	poll_times(TIMEBASE_HISTORY + 10);
	assert_converts(forgotten);
	assert_converts(before_start);
}

TEST(stamp_from_before_boot_is_at_zero)
{
	now.ns = NS_PER_S;
	start_steady();
	ck_assert_uint_eq(ns_of(1), 0);
}

TEST(two_cuts_at_one_moment_change_nothing)
{
	start_steady();
	timebase_cut(&timebase, now);
	assert_converts(now);
	assert_next_interval_is_exact();
}

static const struct moment forward_jumps[] = {
	{ 0, HOUR_NS },       /* the counter pauses over a suspend */
	{ 0, 5 * NS_PER_MS }, /* or for a moment */
	{ HOUR_NS, 0 },       /* it leaps */
};

TEST_EACH(stamps_keep_their_side_of_a_pause_or_a_leap, forward_jumps)
{
	struct moment old, before, after;

	start_steady();
	old = now;
	before = run_ms(2);
	run_ms(3);
	advance(forward_jumps[_i].ticks, forward_jumps[_i].ns);
	after = run_ms(3);
	timebase_cut(&timebase, run_ms(2));

	assert_converts(old);
	assert_converts(before);
	assert_converts(after);
	for (uint64_t step = (now.ticks - old.ticks) / 100, i = 0; i <= 100; i++) {
		ck_assert_uint_ge(ns_of(old.ticks + i * step) + 2, old.ns);
		ck_assert_uint_le(ns_of(old.ticks + i * step), now.ns);
	}
	assert_next_interval_is_exact();
}

static const uint64_t restarts[] = { 0, HOUR_NS };

TEST_EACH(counter_that_goes_back_starts_a_new_line, restarts)
{
	struct moment after;

	start_steady();
	run_ms(5);
	now.ticks = restarts[_i];
	after = run_ms(1);
	timebase_cut(&timebase, run_ms(4));

	assert_converts(after);
	assert_next_interval_is_exact();
}

TEST(counter_may_go_back_before_its_rate_is_known)
{
	timebase_init(&timebase, now);
	now.ticks = 0;
	timebase_cut(&timebase, run_ms(1));
	assert_converts(now);
	assert_next_interval_is_exact();
}

/* An idle daemon makes no cuts, so the first interval can be as long as this. */
TEST(rate_taken_across_a_suspend_is_corrected)
{
	timebase_init(&timebase, now);
	run_ms(60000);
	timebase_cut(&timebase, advance(0, HOUR_NS));

	poll_times(5);
	assert_next_interval_is_exact();
}

TEST(real_counter_stamp_lands_between_the_readings_around_it)
{
	struct moment first = timebase_read_clocks();
	uint64_t stamp = clock_counter();

	if (!timebase_counter_is_trusted())
		skip_test("the kernel does not trust this machine's cycle counter");

	timebase_init(&timebase, first);
	timebase_cut(&timebase, timebase_read_clocks());
	ck_assert_uint_ge(stamp, first.ticks);
	ck_assert_uint_le(stamp, timebase.cut.ticks);
	ck_assert_uint_ge(ns_of(stamp), first.ns);
	ck_assert_uint_le(ns_of(stamp), timebase.cut.ns);
}
