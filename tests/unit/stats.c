/* The statistics accumulator against a model that keeps every span and sums by brute force. */
#include <inttypes.h>

#include "proto/event/fold.h"
#include "proto/stats/stats.h"
#include "shm/patterns.h"
#include "tests/support/test.h"

enum {
	THREADS = 3,
	TRACKS = THREADS + 3, /* a fiber and two async operations */
	SITES = 5,
	STEPS = 3000,
};

static const char *const categories[SITES] = { "a", "a", "b", "b,c", "c" };
static const char *const names[SITES] = { "x", "y", "x", "z", "tracedd: mine" };

struct span {
	struct event begin;
	struct span *parent;
	uint64_t end, children_ns;
	struct split at_begin, split, children;
	bool whole;
};

static struct {
	GRand *random;
	struct sink *sink;
	struct stats_options options;
	struct thread *threads[THREADS];
	struct track tracks[TRACKS];
	struct span *innermost[TRACKS];
	struct span spans[STEPS];
	unsigned count;
	uint64_t now;
	bool is_folded;
	enum state_kind states[TRACKS]; /* unknown but for some threads */
	struct split so_far[TRACKS];
} model;

static unsigned pick(unsigned choices)
{
	return (unsigned)g_rand_int_range(model.random, 0, (int32_t)choices);
}

/* ---- Playing a random trace ---- */

static struct process *add_process(int32_t pid)
{
	struct process *process = process_new(0, pid, "app");

	for (unsigned i = 0; i < SITES; i++)
		process_add_site(process, process_add_category(process, categories[i]), names[i],
				 "", 0);
	return process;
}

static void start_model(unsigned seed)
{
	struct process *first = add_process(10), *second = add_process(20);

	memset(&model, 0, sizeof(model));
	model.random = g_rand_new_with_seed(seed);
	model.options.filter = FILTER_ALL;
	model.threads[0] = thread_new(second, 20, "other");
	model.threads[1] = thread_new(first, 10, "main");
	model.threads[2] = thread_new(first, 11, "worker");
	for (unsigned i = THREADS; i < TRACKS; i++)
		model.tracks[i] =
			(struct track){ i == THREADS ? TRACK_FIBER : TRACK_ASYNC, i, "track", 0 };
	process_unref(first);
	process_unref(second);
}

static void stop_model(void)
{
	for (unsigned i = 0; i < THREADS; i++)
		thread_unref(model.threads[i]);
	g_rand_free(model.random);
}

static struct thread *user_of(unsigned track)
{
	return model.threads[track < THREADS ? track : 1 + pick(2)];
}

static struct span *add_span(unsigned track)
{
	struct span *span = &model.spans[model.count++];
	struct thread *thread = user_of(track);

	span->begin = (struct event){
		.time = model.now,
		.thread = thread,
		.track = track < THREADS ? nullptr : &model.tracks[track],
		.site = process_site(thread->process, 1 + pick(SITES)),
		.context = pick(3),
	};
	if (pick(5) == 0)
		span->begin.name = (struct text){ "xy", 1 + pick(2) };
	return span;
}

static void send_end(struct span *span, struct thread *thread, enum event_kind kind)
{
	struct event event = span->begin;

	event.kind = (uint8_t)kind;
	event.thread = thread;
	event.start = span->begin.time;
	event.time = span->end = model.now;
	event.flags = span->whole ? 0 : EVENT_TRUNCATED;
	model.sink->event(model.sink, &event);
}

static void end_span(unsigned track)
{
	struct span *span = model.innermost[track];

	span->whole = pick(10) > 0;
	send_end(span, user_of(track), EVENT_END);
	model.innermost[track] = span->parent;
	for (unsigned kind = STATE_RUNNING; kind < STATE_KINDS; kind++)
		span->split.ns[kind] = model.so_far[track].ns[kind] - span->at_begin.ns[kind];
	if (span->parent) {
		span->parent->children_ns += span->end - span->begin.time;
		split_add(&span->parent->children, &span->split);
	}
}

static void begin_span(unsigned track, bool waits)
{
	struct span *span = add_span(track);

	if (waits) {
		span->begin.site = &site_waiting;
		span->begin.name = (struct text){ nullptr, 0 };
	}
	span->at_begin = model.so_far[track];
	span->parent = model.innermost[track];
	model.innermost[track] = span;
	model.sink->event(model.sink, &span->begin);
}

static void pass_time(uint64_t ns)
{
	unsigned thread = 1 + pick(THREADS - 1);
	struct event event;

	model.now += ns;
	for (unsigned i = 0; i < THREADS; i++)
		model.so_far[i].ns[model.states[i]] += ns;
	if (pick(3) == 0) {
		model.states[thread] = pick(STATE_KINDS);
		event = state_event(model.threads[thread], model.now,
				    state_make(model.states[thread], pick(4)));
		model.sink->event(model.sink, &event);
	}
}

static void step(void)
{
	unsigned track = pick(TRACKS), choice = pick(40);
	struct span *span;

	pass_time(pick(4) ? pick(2U << pick(24)) : 0);
	if (choice < 19 && model.innermost[track]) {
		end_span(track);
	} else if (choice < 36) {
		begin_span(track, false);
	} else if (choice == 36) {
		begin_span(track, true);
		pass_time(pick(1000));
		end_span(track);
	} else if (track < THREADS) {
		span = add_span(track);
		span->begin.time -= MIN(pick(100000), model.now);
		span->whole = true;
		send_end(span, span->begin.thread, EVENT_COMPLETE);
	} else if (choice == 37) {
		model.sink->track_gone(model.sink, model.threads[1]->process, &model.tracks[track],
				       model.innermost[track]);
		model.tracks[track].sink_word = 0;
		model.innermost[track] = nullptr;
	}
}

static void play(unsigned steps)
{
	while (steps-- > 0)
		step();
}

/* ---- What the rows must be ---- */

static bool counts(const struct span *span)
{
	const struct filter *filter = &model.options.filter;
	const struct site *site = span->begin.site;

	return span->whole && site != &site_waiting &&
	       (!filter->categories || patterns_match(filter->categories, site->category->name)) &&
	       (!filter->context || span->begin.context == filter->context) &&
	       span->end >= filter->since && span->end <= filter->until &&
	       span->end - span->begin.time >= filter->min_duration;
}

static char *key_of_span(const struct span *span)
{
	unsigned grouping = model.options.grouping;
	const struct event *begin = &span->begin;
	GString *key = g_string_new(nullptr);

	for (; span; span = model.options.tree ? span->parent : nullptr)
		g_string_append_printf(key, "%s/%.*s ", span->begin.site->category->name,
				       (int)event_name(&span->begin).size,
				       event_name(&span->begin).bytes);
	g_string_append_printf(key, "%d %d %" PRIu64,
			       grouping & GROUP_BY_PROCESS ? begin->thread->process->pid : 0,
			       grouping & GROUP_BY_THREAD ? begin->thread->tid : 0,
			       grouping & GROUP_BY_CONTEXT ? begin->context : 0);
	return g_string_free(key, false);
}

static char *key_of_row(const struct row *row)
{
	GString *key = g_string_new(nullptr);

	for (; row->name; row = row->parent)
		g_string_append_printf(key, "%s/%s ", row->name->category.bytes,
				       row->name->name.bytes);
	g_string_append_printf(key, "%d %d %" PRIu64, row->group->pid, row->group->tid,
			       row->group->context);
	return g_string_free(key, false);
}

/* Maps each key to an array of its spans. */
static GHashTable *sort_out_spans(void)
{
	GHashTable *by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						   (GDestroyNotify)g_ptr_array_unref);

	for (struct span *span = model.spans; span < model.spans + model.count; span++) {
		g_autofree char *key = key_of_span(span);

		if (!counts(span))
			continue;
		if (!g_hash_table_contains(by_key, key))
			g_hash_table_insert(by_key, g_strdup(key), g_ptr_array_new());
		g_ptr_array_add(g_hash_table_lookup(by_key, key), span);
	}
	return by_key;
}

static uint64_t duration_of(const void *span)
{
	return ((const struct span *)span)->end - ((const struct span *)span)->begin.time;
}

/* Of equally long ones the earliest comes last. */
static int compare_durations(const void *a, const void *b)
{
	const struct span *left = *(struct span *const *)a, *right = *(struct span *const *)b;

	return duration_of(left) != duration_of(right)
		       ? ORDER(duration_of(left), duration_of(right))
		       : ORDER(right->begin.time, left->begin.time);
}

static void assert_close(uint64_t value, uint64_t exact)
{
	if (MAX(value, exact) - MIN(value, exact) > exact / 100)
		ck_abort_msg("%" PRIu64 " is not within 1%% of %" PRIu64, value, exact);
}

static void judge_durations(const struct row *row, GPtrArray *spans)
{
	const struct span *longest;
	struct split split = {};
	uint64_t total = 0;

	for (unsigned i = 0; i < spans->len; i++) {
		const struct span *outer = ((struct span *)spans->pdata[i])->parent;

		while (outer && !g_ptr_array_find(spans, outer, nullptr))
			outer = outer->parent;
		total += outer ? 0 : duration_of(spans->pdata[i]);
		if (!outer)
			split_add(&split, &((struct span *)spans->pdata[i])->split);
	}
	if (row->splits ? memcmp(&row->splits->total, &split, sizeof(split)) != 0
			: split_known(&split) > 0)
		ck_abort_msg("%s has a wrong split of its total", key_of_row(row));
	g_ptr_array_sort(spans, compare_durations);
	longest = spans->pdata[spans->len - 1];

	if (row->total_ns != total || row->max_ns != duration_of(longest) ||
	    row->max_at != longest->begin.time)
		ck_abort_msg("%s has a wrong total or maximum", key_of_row(row));
	for (unsigned percent = 50; percent < 100; percent += 49)
		assert_close(row_percentile(row, percent),
			     duration_of(spans->pdata[(spans->len * percent + 99) / 100 - 1]));
}

static void judge_self_split(const struct row *row, const GPtrArray *spans)
{
	for (unsigned kind = STATE_RUNNING; kind < STATE_KINDS; kind++) {
		uint64_t ns = 0;

		for (unsigned i = 0; i < spans->len; i++)
			ns += ((struct span *)spans->pdata[i])->split.ns[kind] -
			      ((struct span *)spans->pdata[i])->children.ns[kind];
		if (ns != (row->splits ? row->splits->self.ns[kind] : 0))
			ck_abort_msg("%s has a wrong split of its self time", key_of_row(row));
	}
}

/* Returns how many rows had no durations. */
static unsigned judge(struct profile *profile)
{
	g_autoptr(GHashTable) by_key = sort_out_spans();
	g_autoptr(GPtrArray) rows = profile_rows(profile);
	unsigned untimed = 0;

	ck_assert_uint_gt(rows->len, 0);
	ck_assert_uint_eq(rows->len, g_hash_table_size(by_key));
	for (unsigned i = 0; i < rows->len; i++) {
		const struct row *row = rows->pdata[i];
		g_autofree char *key = key_of_row(row);
		GPtrArray *spans = g_hash_table_lookup(by_key, key);
		uint64_t self = 0;

		for (unsigned j = 0; spans && j < spans->len; j++)
			self += duration_of(spans->pdata[j]) -
				((struct span *)spans->pdata[j])->children_ns;
		if (!spans || row->count != spans->len || row->self_ns != self)
			ck_abort_msg("%s has a wrong count or self time", key);
		if (row_is_timed(row))
			judge_durations(row, spans);
		if (!model.is_folded)
			judge_self_split(row, spans);
		untimed += !row_is_timed(row);
	}
	profile_free(profile);
	return untimed;
}

static struct stats *start_stats(void)
{
	struct stats *stats = stats_new(&model.options);

	model.sink = stats_sink(stats);
	return stats;
}

static void choose_options(unsigned seed)
{
	static const unsigned groupings[] = { 0, GROUP_BY_PROCESS,
					      GROUP_BY_PROCESS | GROUP_BY_THREAD, GROUP_BY_CONTEXT,
					      GROUP_BY_PROCESS | GROUP_BY_THREAD |
						      GROUP_BY_CONTEXT };
	struct filter *filter = &model.options.filter;

	model.options.grouping = groupings[seed % G_N_ELEMENTS(groupings)];
	model.options.tree = seed % 3 == 2;
	if (seed % 2 == 0)
		return;
	filter->categories = pick(2) ? "a,c" : nullptr;
	filter->context = pick(2);
	filter->min_duration = pick(2) * 1000;
	filter->since = pick(2) * 100000000;
	filter->until = pick(2) ? 700000000 : UINT64_MAX;
}

TEST_REPEAT(rows_are_those_of_the_model, 30)
{
	struct stats *stats;

	start_model((unsigned)_i);
	choose_options((unsigned)_i);
	stats = start_stats();
	play(STEPS);
	ck_assert_uint_eq(judge(stats_take(stats)), 0);
	stats_free(stats);
	stop_model();
}

TEST(every_span_is_counted_or_said_to_be_left_out)
{
	struct omissions left_out;
	struct profile *profile;
	struct stats *stats;
	GPtrArray *rows;
	uint64_t spans = 0;

	start_model(1);
	model.options.filter.min_duration = 1000;
	stats = start_stats();
	play(STEPS);
	profile = stats_take(stats);
	left_out = stats_omissions(stats);

	for (unsigned i = 0; i < model.count; i++)
		spans += model.spans[i].begin.site != &site_waiting;
	rows = profile_rows(profile);
	for (unsigned i = 0; i < rows->len; i++)
		spans -= ((struct row *)rows->pdata[i])->count;
	ck_assert(left_out.open > 0 && left_out.truncated > 0 && left_out.too_short > 0);
	ck_assert_uint_eq(spans, left_out.open + left_out.truncated + left_out.too_short);

	g_ptr_array_unref(rows);
	profile_free(profile);
	stats_free(stats);
	stop_model();
}

TEST_REPEAT(an_interval_has_the_spans_that_end_in_it, 5)
{
	struct stats *stats;

	start_model((unsigned)_i);
	choose_options(6 * (unsigned)_i + 2);
	stats = start_stats();
	for (unsigned interval = 0; interval < 3; interval++) {
		pass_time(1);
		model.options.filter.since = model.now;
		play(STEPS / 3);
		judge(stats_take(stats));
	}
	stats_free(stats);
	stop_model();
}

TEST_REPEAT(folded_tables_give_the_same_counts_and_self_times, 12)
{
	static const char *const patterns[] = { "a", "b,c", "*" };
	struct stats *stats;
	struct fold *fold;

	start_model((unsigned)_i);
	model.options.filter.categories = _i % 2 ? "a,b" : nullptr;
	model.options.grouping = _i % 4 < 2 ? GROUP_BY_PROCESS : 0;
	stats = start_stats();
	model.is_folded = true;
	fold = fold_new(patterns[_i % 3], model.sink);
	model.sink = fold_sink(fold);
	play(STEPS);

	fold_show(fold, stats_sink(stats));
	ck_assert_uint_gt(judge(stats_take(stats)), 0);
	fold_free(fold);
	stats_free(stats);
	stop_model();
}

static int compare_words(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Around each change of representation. */
static const unsigned sizes[] = { 1, 4, 5, 8, 9, 1023, 1024, 1025, 5000 };

TEST_EACH(every_rank_of_a_histogram_is_within_a_percent, sizes)
{
	g_autoptr(GRand) random = g_rand_new_with_seed((unsigned)_i);
	g_autofree uint64_t *values = g_new(uint64_t, sizes[_i]);
	struct histogram histogram = {};

	for (unsigned i = 0; i < sizes[_i]; i++) {
		uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);

		/* The range grows in both directions after there are counters. */
		values[i] = bits >> (i < 1100 ? 30 + i % 8 : 1 + i % 63);
		histogram_add(&histogram, values[i]);
	}
	qsort(values, sizes[_i], sizeof(*values), compare_words);
	for (unsigned i = 0; i < sizes[_i]; i++)
		assert_close(histogram_value(&histogram, i + 1), values[i]);
	histogram_clear(&histogram);
}
