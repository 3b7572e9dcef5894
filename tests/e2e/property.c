/*
 * Random programs against a model. The seeds are fixed; SEED=N in the environment tries others.
 *
 * The model of the second test knows when each span really began and ended, from clock readings
 * around the events, and when its events may have been dropped or switched off.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/support/puppet.h"

enum {
	THREADS = 4,
	LANES = 2 * THREADS, /* where spans nest: the threads, then the fibers */

	CATEGORIES = 3,
	ROUNDS = 24,
	STEPS = 250,
	NONE = -1
};

#define NEVER (INT64_MAX / 2)

static unsigned seed_for(int index)
{
	return (unsigned)(g_getenv("SEED") ? number_in(g_getenv("SEED")) : 0) * 100 +
	       (unsigned)index;
}

/* The smallest region has four blocks. */
static const struct {
	int threads, steps;
	const char *region;
} crowds[] = { { 1, 20000, "32K" }, { 8, 4000, "128K" }, { 12, 150, "32K" } };

TEST_EACH(random_programs_give_exactly_their_slices, crowds)
{
	struct result result = shell_ok(
		"TRACEDD_BUFFER=%s tracectl record -c a,b -o out.pftrace random_spans %u %d %d",
		crowds[_i].region, seed_for(_i), crowds[_i].threads, crowds[_i].steps);

	assert_contains(result.err, " 0 lost");
	assert_trace("out.pftrace",
		     "SELECT printf('%s %d %s %s', thread, depth, name, args) FROM event"
		     " WHERE NOT own ORDER BY thread, ts, id",
		     formatted("%.*s", (int)result.out_size - 1, result.out),
		     "SELECT count(*) FROM slice WHERE dur < 0", "0");
}

static const struct scenario {
	bool flips, freezes, wraps, cuts;
	enum {
		NO_FIBERS,
		PINNED,
		MIGRATING
	} fibers;
	bool bystander; /* another session keeps every category on */
	bool counter;   /* or else CLOCK_BOOTTIME, which leaves no slack in the bounds */
	const char *path;
} scenarios[] = {
	{ .flips = true, .path = "out.pftrace" },
	{ .freezes = true, .counter = true, .path = "out.pftrace" },
	{ .flips = true, .freezes = true, .path = "out.json" },
	{ .freezes = true, .wraps = true, .path = "out.pftrace" },
	{ .flips = true, .wraps = true, .counter = true, .path = "out.pftrace" },
	{ .flips = true, .freezes = true, .cuts = true, .path = "out.pftrace" },
	{ .flips = true, .freezes = true, .wraps = true, .path = "out.json" },
	{ .flips = true, .freezes = true, .wraps = true, .cuts = true, .path = "out.pftrace" },
	{ .flips = true, .freezes = true, .bystander = true, .path = "out.pftrace" },
	{ .flips = true, .wraps = true, .cuts = true, .fibers = MIGRATING, .path = "out.pftrace" },
	{ .flips = true, .freezes = true, .fibers = PINNED, .path = "out.pftrace" },
	{ .freezes = true, .fibers = MIGRATING, .path = "out.pftrace" },
};

struct moment {
	int64_t earliest, latest;
};

static const struct moment never = { NEVER, NEVER };

/* An instant is a span that ends as it begins. */
struct span {
	int lane, category, parent;
	struct moment begin, end;
	struct moment off; /* when its category was first switched off, if it was open then */
	int64_t cut_by;    /* by then the spans that were open inside it at `off` had ended */
	bool selected, begin_at_risk, end_at_risk, numbered_end;

	struct slice {
		bool present, truncated;
		int lane, parent, end_number;
		int64_t start, end;
	} slice;
};

static struct model {
	const struct scenario *scenario;
	unsigned seed;
	GRand *random;
	struct child *daemon, *puppet;
	struct span spans[ROUNDS * STEPS];
	int count, innermost[LANES], depth[LANES];
	unsigned selected; /* a bit for each category */
	uint64_t emitted[THREADS];
	int64_t slack, since, until, history;
	const char *gaps; /* ",THREAD@TIME," for each */
} model;

static int pick(int choices)
{
	return g_rand_int_range(model.random, 0, choices);
}

static int64_t next_number(char **text)
{
	return strtoll(*text, text, 10);
}

static void flip_categories(void)
{
	GString *patterns = g_string_new("none");
	struct moment moment;

	model.selected = (unsigned)pick(1 << CATEGORIES) | 1U << pick(CATEGORIES);
	for (int category = 0; category < CATEGORIES; category++)
		if (model.selected >> category & 1)
			g_string_append_printf(patterns, ",c%d", category);
	moment.earliest = (int64_t)ask_number(model.puppet, "now");
	shell_ok("tracectl set -c %s", (char *)kept(g_string_free(patterns, false)));
	moment.latest = (int64_t)ask_number(model.puppet, "now");

	for (int lane = 0; lane < LANES; lane++) {
		for (int id = model.innermost[lane]; id != NONE; id = model.spans[id].parent) {
			struct span *span = &model.spans[id];

			if (!(model.selected >> span->category & 1) && span->off.latest == NEVER)
				span->off = moment;
		}
	}
}

static struct span *add_span(int lane, bool frozen)
{
	struct span *span = &model.spans[model.count++];

	*span = (struct span){ .lane = lane,
			       .category = pick(CATEGORIES),
			       .parent = model.innermost[lane],
			       .end = never,
			       .off = never,
			       .begin_at_risk = frozen };
	span->selected = model.selected >> span->category & 1;
	return span;
}

/* Appends one event to the script, and returns the moment that its clock readings will bound. */
static struct moment *add_step(GString *script, int lane, bool frozen)
{
	/* Padding fills the region in a round with a frozen daemon, and in no other. */
	int padding = pick(frozen ? 4000 : 300);
	struct span *span;

	if (pick(model.depth[lane] + 5) >= 5) {
		span = &model.spans[model.innermost[lane]];
		span->end_at_risk = frozen;
		span->numbered_end = pick(2);
		g_string_append_printf(script, "end c%d", span->category);
		if (span->numbered_end)
			g_string_append_printf(script, " end=%d", model.innermost[lane]);
		model.innermost[lane] = span->parent;
		model.depth[lane]--;
		return &span->end;
	}

	bool instant = pick(5) == 0;

	span = add_span(lane, frozen);
	g_string_append_printf(script, "%s c%d %s id=%d padding=%d", instant ? "instant" : "begin",
			       span->category, instant ? "tick" : "span", model.count - 1, padding);
	if (instant) {
		span->end.latest = 0;
	} else {
		model.innermost[lane] = model.count - 1;
		model.depth[lane]++;
	}
	return &span->begin;
}

static int pick_lane(int thread)
{
	if (model.scenario->fibers == NO_FIBERS || pick(2))
		return thread;
	return THREADS + (model.scenario->fibers == PINNED ? thread : pick(LANES - THREADS));
}

static void play_round(bool frozen)
{
	GString *script = g_string_new(nullptr);
	struct moment *moments[STEPS];
	int first = pick(THREADS), busy = 1 + pick(THREADS);
	char *times;

	for (int step = 0; step < STEPS; step++) {
		int thread = (first + pick(busy)) % THREADS;
		int lane = pick_lane(thread);

		g_string_append_printf(script, "thread %d; fiber %d %d; now; ", thread,
				       lane == thread ? 0 : lane, lane);
		model.emitted[thread]++;
		moments[step] = add_step(script, lane, frozen);
		g_string_append(script, "; now; ");
	}
	if (frozen)
		freeze(model.daemon);
	times = (char *)ask(model.puppet, "%s", (char *)kept(g_string_free(script, false)));
	thaw(model.daemon);
	settle();

	for (int step = 0; step < STEPS; step++) {
		moments[step]->earliest = next_number(&times);
		moments[step]->latest = next_number(&times);
	}
}

static void complete_model(void)
{
	for (int id = 0; id < model.count; id++) {
		struct span *span = &model.spans[id];

		if (span->end.latest == 0)
			span->end = span->begin;
		span->cut_by = span->off.latest;
		for (int outer = span->parent; outer != NONE && span->selected;
		     outer = model.spans[outer].parent)
			if (span->begin.latest <= model.spans[outer].off.earliest)
				model.spans[outer].cut_by =
					MAX(model.spans[outer].cut_by, span->end.latest);
	}
}

/* Returns tracectl's summary. */
static const char *record(void)
{
	const struct scenario *scenario = model.scenario;
	bool streams = !scenario->wraps && !scenario->cuts;

	model.daemon = start_daemon(scenario->counter ? "--clock counter" : "--clock boottime");
	model.puppet = start_puppet("TRACEDD_BUFFER=128K");
	shell_ok("tracectl start %s", streams           ? formatted("-o %s", scenario->path)
				      : scenario->wraps ? "-b 384K"
							: "");
	for (int thread = 0; thread < THREADS; thread++)
		ask(model.puppet, "thread %d; name-thread %d", thread, thread);
	for (int lane = 0; lane < LANES; lane++)
		model.innermost[lane] = NONE;
	if (scenario->bystander)
		shell_ok("tracectl start -s bystander");
	for (int round = 0; round < ROUNDS; round++) {
		if (scenario->flips && pick(2))
			flip_categories();
		play_round(scenario->freezes && (round == ROUNDS / 2 || pick(3) == 0));
	}
	complete_model();
	if (streams)
		return shell_ok("tracectl stop").err;
	if (!scenario->cuts)
		return shell_ok("tracectl dump -o %s", scenario->path).err;

	/* A ring that wraps holds only the last rounds. */
	int half = model.count / (scenario->wraps ? 16 : 2);

	model.since = model.spans[model.count - 1 - half - pick(half)].begin.earliest;
	model.until = model.spans[model.count - 1 - pick(half)].begin.latest;
	return shell_ok("tracectl dump --since %" PRId64 " --until %" PRId64 " -o %s", model.since,
			model.until, scenario->path)
		.err;
}

/* Returns each thread's kept and lost events together, a line each. */
static const char *read_trace(void)
{
	char **answers = query_trace(
		model.scenario->path,
		"SELECT printf('%d %d %d %d %d %d %d', a.value, ifnull(thread, track), ts, dur,"
		" state = 'truncated', ifnull(e.value, -1), ifnull(p.value, -1)) FROM event"
		" JOIN argument a ON a.slice_id = id AND a.key = 'id'"
		" LEFT JOIN argument e ON e.slice_id = id AND e.key = 'end'"
		" LEFT JOIN argument p ON p.slice_id = parent_id AND p.key = 'id'",
		"SELECT ',' || group_concat(thread || '@' || ts) || ',' FROM event WHERE lost > 0",
		"SELECT ifnull(max(ts), 0) FROM slice WHERE name = 'tracedd: history starts'",
		"SELECT " EVENTS_KEPT " + sum(lost) FROM event GROUP BY thread ORDER BY thread");

	ck_assert_msg(*answers[0], "seed %u: the trace is empty", model.seed);
	for (char **row = lines_of(answers[0]); *row; row++) {
		int64_t id = next_number(row), duration;
		struct slice *slice = &model.spans[CLAMP(id, 0, model.count - 1)].slice;

		ck_assert_msg(!slice->present, "seed %u: span %" PRId64 " is there twice",
			      model.seed, id);
		slice->present = true;
		slice->lane = (int)next_number(row);
		slice->start = next_number(row);
		duration = next_number(row);
		slice->end = duration < 0 ? NEVER : slice->start + duration;
		slice->truncated = next_number(row);
		slice->end_number = (int)next_number(row);
		slice->parent = (int)next_number(row);
	}
	model.gaps = answers[1];
	model.history = (int64_t)number_in(answers[2]);
	return answers[3];
}

static bool is_between(int64_t time, int64_t earliest, int64_t latest)
{
	return time >= earliest - model.slack && time <= latest + model.slack;
}

static int64_t earliest_close(const struct span *span)
{
	return span->end_at_risk ? span->begin.earliest
				 : MIN(span->end.earliest, span->off.earliest);
}

static int64_t latest_close(const struct span *span)
{
	return MIN(span->end.latest, span->cut_by);
}

/* Each judge returns what is wrong, or nullptr. */
static const char *judge_presence(const struct span *span)
{
	bool inside = span->begin.latest + model.slack < model.until &&
		      earliest_close(span) - model.slack > MAX(model.since, model.history);
	bool outside = span->begin.earliest - model.slack > model.until ||
		       latest_close(span) + model.slack < model.since;

	if (!span->slice.present)
		return span->selected && !span->begin_at_risk && inside ? "is missing" : nullptr;
	if (!span->selected)
		return "was recorded while its category was off";
	return outside ? "is outside the window" : nullptr;
}

/* A gap hides the order of its events among other threads', so such a fiber's spans are all cut. */
static bool may_be_contested(const struct span *span)
{
	return span->lane >= THREADS && model.scenario->fibers == MIGRATING &&
	       model.scenario->freezes;
}

static const char *judge_truncation(const struct span *span)
{
	const struct slice *slice = &span->slice;
	bool at_switch = is_between(slice->end, span->off.earliest, latest_close(span));
	bool at_gap = (span->end_at_risk || may_be_contested(span)) &&
		      is_between(slice->end, slice->start, latest_close(span)) &&
		      (span->lane >= THREADS ||
		       strstr(model.gaps, formatted(",%d@%" PRId64 ",", span->lane, slice->end)));

	return at_switch || at_gap ? nullptr : "is truncated neither at a switch nor at a gap";
}

static const char *judge_times(const struct span *span)
{
	const struct slice *slice = &span->slice;

	if (!is_between(slice->start, span->begin.earliest, span->begin.latest))
		return "has a wrong start";
	if (slice->end == NEVER)
		return latest_close(span) + model.slack < model.until ? "was left open" : nullptr;
	if (slice->truncated)
		return judge_truncation(span);
	if (!is_between(slice->end, span->end.earliest, span->end.latest))
		return "has a wrong duration";
	if (slice->end_number != (span->numbered_end ? (int)(span - model.spans) : NONE))
		return "has another span's end";
	return nullptr;
}

/* The parent is the nearest ancestor in the trace, unless that was already truncated. */
static const char *judge_place(const struct span *span)
{
	int id = span->parent;

	if (span->slice.lane != span->lane)
		return "is on a wrong lane";
	for (; id != NONE && id != span->slice.parent; id = model.spans[id].parent) {
		const struct span *outer = &model.spans[id];
		bool may_be_closed =
			outer->off.earliest <= span->begin.latest || may_be_contested(outer);

		if (outer->slice.present &&
		    (!may_be_closed || outer->slice.end > span->slice.start))
			break;
	}
	return id == span->slice.parent ? nullptr : "has a wrong parent";
}

static const char *describe(struct moment moment, bool at_risk)
{
	if (moment.latest == NEVER)
		return "never";
	return formatted("%" PRId64 "..%" PRId64 "%s", moment.earliest, moment.latest,
			 at_risk ? " (daemon frozen)" : "");
}

static void judge(const struct span *span)
{
	const struct slice *slice = &span->slice;
	const char *fault = judge_presence(span);

	if (!fault && slice->present)
		fault = judge_times(span);
	if (!fault && slice->present)
		fault = judge_place(span);
	if (!fault)
		return;
	ck_abort_msg("seed %u: span %td %s\n"
		     "model: lane %d, category c%d, parent %d, begin %s, end %s, switched off %s\n"
		     "trace: lane %d, parent %d, start %" PRId64 ", end %" PRId64 "%s\n"
		     "window %s, history from %" PRId64,
		     model.seed, span - model.spans, fault, span->lane, span->category,
		     span->parent, describe(span->begin, span->begin_at_risk),
		     describe(span->end, span->end_at_risk), describe(span->off, false),
		     slice->lane, slice->parent, slice->start, slice->end,
		     slice->truncated ? ", truncated" : "",
		     describe((struct moment){ model.since, model.until }, false), model.history);
}

/* A switch makes ends without a begin, and a window leaves out events uncounted. */
static void judge_counts(const char *summary, const char *by_thread)
{
	uint64_t emitted = 0;

	if (model.scenario->flips || model.scenario->cuts)
		return;
	for (int thread = 0; thread < THREADS; thread++) {
		emitted += model.emitted[thread];
		if (!model.scenario->wraps && !model.scenario->fibers)
			ck_assert_uint_eq(number_in(lines_of(by_thread)[thread]),
					  model.emitted[thread]);
	}
	ck_assert_uint_gt(summary_count(summary, "lost"), 0);
	ck_assert_uint_eq(summary_count(summary, "events") + summary_count(summary, "lost") +
				  summary_count(summary, "overwritten"),
			  emitted);
}

TEST_EACH(trace_tells_the_truth_through_flips_gaps_wraps_and_cuts, scenarios)
{
	const char *summary, *by_thread;

	require_tool("trace_processor");
	model.scenario = &scenarios[_i];
	model.seed = seed_for(_i);
	model.random = g_rand_new_with_seed(model.seed);
	model.selected = (1U << CATEGORIES) - 1;
	model.slack = model.scenario->counter ? 50000 : 0;
	model.until = NEVER;

	summary = record();
	by_thread = read_trace();
	for (int id = 0; id < model.count; id++)
		judge(&model.spans[id]);
	judge_counts(summary, by_thread);
	if (model.scenario->wraps && !model.scenario->cuts)
		ck_assert_int_gt(model.history, 0);
}
