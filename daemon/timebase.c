#include "daemon/timebase.h"

#include <glib.h>

#if defined(__x86_64__)
#include <cpuid.h>
#define TRUSTED_CLOCKSOURCE "tsc\n"
#else
#define TRUSTED_CLOCKSOURCE "arch_sys_counter\n"
#endif

#define STEADY_AFTER_NS (20 * NS_PER_MS)
#define JUMP_NS (2 * NS_PER_MS)

bool timebase_counter_is_trusted(void)
{
	g_autofree char *source = nullptr;

#if defined(__x86_64__)
	unsigned a, b, c, features;

	/* The invariant-counter bit, from which the kernel derives constant_tsc and nonstop_tsc. */
	if (!__get_cpuid(0x80000007, &a, &b, &c, &features) || !(features & 1u << 8))
		return false;
#endif
	return g_file_get_contents(
		       "/sys/devices/system/clocksource/clocksource0/current_clocksource", &source,
		       nullptr, nullptr) &&
	       g_str_equal(source, TRUSTED_CLOCKSOURCE);
}

struct moment timebase_read_clocks(void)
{
	struct moment best = { 0, 0 };
	uint64_t best_spread = UINT64_MAX;

	/* The tightest of a few, since any one may be interrupted or miss the cache. */
	for (int i = 0; i < 4; i++) {
		uint64_t before, ns, after;

		clock_fence();
		before = clock_counter();
		ns = clock_now();
		clock_fence();
		after = clock_counter();
		if (after - before <= best_spread) {
			best_spread = after - before;
			best = (struct moment){ before + best_spread / 2, ns };
		}
	}
	clock_fence();
	return best;
}

void timebase_init(struct timebase *timebase, struct moment now)
{
	timebase->cut = timebase->steady_since = now;
	timebase->slope = 0;
	timebase->jumped = false;
	timebase->n_segments = 0;
}

static uint64_t slope_between(struct moment from, struct moment to)
{
	return (uint64_t)((__extension__(unsigned __int128)(to.ns - from.ns) << 32) /
			  (to.ticks - from.ticks));
}

static void add_segment(struct timebase *timebase, struct segment segment)
{
	timebase->history[timebase->n_segments++ % TIMEBASE_HISTORY] = segment;
}

/* The two clocks parted, as over a suspend. Stamps go with the reading that they are nearer to. */
static void bridge_jump(struct timebase *timebase, struct moment from, struct moment to)
{
	uint64_t slope = timebase->slope;
	uint64_t reach =
		(uint64_t)((__extension__(unsigned __int128)(to.ns - from.ns) << 32) / slope);

	if (to.ticks > from.ticks) {
		reach = MIN(reach, (to.ticks - from.ticks) / 2);
		add_segment(timebase, (struct segment){ from.ticks, reach, from.ns, slope });
	} else {
		reach = MIN(reach, to.ticks);
		timebase->n_segments = 0;
	}
	add_segment(timebase, (struct segment){ to.ticks - reach, reach,
						to.ns - timebase_scale(reach, slope), slope });
	timebase->steady_since = to;
}

void timebase_cut(struct timebase *timebase, struct moment now)
{
	struct moment last = timebase->cut;
	uint64_t elapsed = now.ns - last.ns;
	uint64_t expected = timebase_scale(now.ticks - last.ticks, timebase->slope);
	uint64_t error = expected > elapsed ? expected - elapsed : elapsed - expected;
	/* A time daemon may slew the clock by as much as a tenth. */
	bool jumped = timebase->slope && (now.ticks < last.ticks || error > JUMP_NS + elapsed / 8);

	/* Twice in a row, it is the slope that is wrong. */
	if (jumped && timebase->jumped) {
		timebase->slope = 0;
		timebase->steady_since = last;
		jumped = false;
	}

	timebase->cut = now;
	timebase->jumped = jumped;
	if (jumped) {
		bridge_jump(timebase, last, now);
	} else if (now.ticks < last.ticks) {
		timebase_init(timebase, now);
	} else if (now.ticks > last.ticks) {
		add_segment(timebase, (struct segment){ last.ticks, now.ticks - last.ticks, last.ns,
							slope_between(last, now) });
		if (now.ns - timebase->steady_since.ns >= STEADY_AFTER_NS)
			timebase->slope = slope_between(timebase->steady_since, now);
	}
}

struct segment timebase_segment(const struct timebase *timebase, enum clock_kind clock,
				uint64_t stamp)
{
	size_t oldest = timebase->n_segments - MIN(timebase->n_segments, TIMEBASE_HISTORY);
	struct segment segment = { timebase->cut.ticks, 0, timebase->cut.ns, 0 };
	uint64_t slope, before;

	if (clock == CLOCK_KIND_BOOTTIME)
		return (struct segment){ 0, timebase->cut.ns, 0, UINT64_C(1) << 32 };

	for (size_t i = timebase->n_segments; i > oldest && stamp <= segment.start;) {
		segment = timebase->history[--i % TIMEBASE_HISTORY];
		if (stamp - segment.start <= segment.span)
			return segment;
	}

	/* Inside a jump, or from before all readings that are kept. */
	if (stamp > segment.start)
		return (struct segment){ stamp, 0,
					 segment_ns(&segment, segment.start + segment.span), 0 };
	slope = timebase->slope ? timebase->slope : segment.slope;
	before = timebase_scale(segment.start - stamp, slope);
	return (struct segment){ stamp, before < segment.ns ? segment.start - stamp : 0,
				 segment.ns - MIN(before, segment.ns), slope };
}
