/* A gap's summary must do to the open spans what the events that it stands for would have done. */
#include "shm/gap.h"
#include "shm/record.h"
#include "tests/support/test.h"

enum {
	ROUNDS = 400,
	CATEGORIES_MOST = 40,
	IDS_MOST = 12,
	TRACKS = 1 + 2 * IDS_MOST, /* the thread's own, fibers, async operations */
	EVENTS_MOST = 300,
	BEGUN_IN_GAP = -1,
};

struct span {
	uint16_t category;
	int serial;
};

struct stack {
	struct span spans[2 * EVENTS_MOST];
	unsigned depth;
};

struct model {
	struct stack tracks[TRACKS];
};

struct variety {
	int categories, ids;
};

/* The first two always fit the table of spans. */
static const struct variety varieties[] = {
	{ 1, 0 }, { 3, 2 }, { GAP_SPANS, IDS_MOST }, { 2, IDS_MOST }, { CATEGORIES_MOST, 1 },
};

static struct stack *track_of(struct model *model, enum gap_track track, uint64_t id)
{
	return &model->tracks[track == GAP_ASYNC ? IDS_MOST + id : id];
}

static void begin(struct stack *stack, uint16_t category, int serial)
{
	stack->spans[stack->depth++] = (struct span){ category, serial };
}

static void end(struct stack *stack, uint16_t category)
{
	for (unsigned i = stack->depth; i-- > 0;) {
		if (stack->spans[i].category == category) {
			memmove(&stack->spans[i], &stack->spans[i + 1],
				(--stack->depth - i) * sizeof(struct span));
			return;
		}
	}
}

static void apply_event(struct model *model, const struct lost_event *event, int serial)
{
	struct stack *stack = event->kind >= RECORD_ASYNC_BEGIN
				      ? track_of(model, GAP_ASYNC, event->async_id)
				      : track_of(model, GAP_FIBER, event->fiber);

	if (event->category == 0)
		return;
	if (event->kind == RECORD_BEGIN || event->kind == RECORD_ASYNC_BEGIN)
		begin(stack, event->category, serial);
	else if (event->kind == RECORD_END || event->kind == RECORD_ASYNC_END)
		end(stack, event->category);
}

static bool gave_up_on(const struct gap *gap, bool own_track)
{
	return gap->flags & (own_track ? GAP_ANY_OWN : GAP_ANY_SHARED);
}

static void apply_summary(struct model *model, const struct gap *gap)
{
	for (const struct gap_span *span = gap->spans; span < gap->spans + gap->n_spans; span++) {
		struct stack *stack = track_of(model, span->track, span->id);

		ck_assert(!gave_up_on(gap, span->track == GAP_THREAD));
		ck_assert((span->track == GAP_THREAD) == (span->id == 0));
		for (unsigned i = 0; i < span->closed; i++)
			end(stack, span->category);
		for (unsigned i = 0; i < span->opened; i++)
			begin(stack, span->category, BEGUN_IN_GAP);
	}
}

/* Spans begun in a gap have no name, so their order among categories does not matter. */
static int by_age_and_category(const void *a, const void *b)
{
	const struct span *left = a, *right = b;

	return left->serial != right->serial ? left->serial - right->serial
					     : left->category - right->category;
}

static bool same_spans(struct stack *a, struct stack *b)
{
	qsort(a->spans, a->depth, sizeof(struct span), by_age_and_category);
	qsort(b->spans, b->depth, sizeof(struct span), by_age_and_category);
	for (unsigned i = 0; i < MIN(a->depth, b->depth); i++)
		if (by_age_and_category(&a->spans[i], &b->spans[i]) != 0)
			return false;
	return a->depth == b->depth;
}

static struct lost_event random_event(GRand *random, struct variety variety)
{
	static const unsigned nesting_kinds[] = { RECORD_BEGIN, RECORD_END, RECORD_ASYNC_BEGIN,
						  RECORD_ASYNC_END };
	struct lost_event event = {
		.kind = nesting_kinds[g_rand_int_range(random, 0, variety.ids ? 4 : 2)],
		.category = (uint16_t)g_rand_int_range(random, 0, variety.categories + 1),
		.async_id = (uint64_t)g_rand_int_range(random, 1, MAX(variety.ids, 1) + 1),
	};

	if (g_rand_boolean(random))
		event.fiber = (uint64_t)g_rand_int_range(random, 0, variety.ids + 1);
	if (g_rand_int_range(random, 0, 8) == 0)
		event.kind =
			(unsigned)g_rand_int_range(random, RECORD_INSTANT, RECORD_COMPLETE + 1);
	return event;
}

static void check_counts(const struct gap *gap, const uint64_t *lost, bool is_exact)
{
	for (unsigned i = 0; i < gap->n_counts; i++) {
		uint16_t category = (uint16_t)gap->counts[i];
		uint64_t count = gap->counts[i] >> GAP_CATEGORY_BITS;

		if (category == 0 || count > lost[category] || (is_exact && count < lost[category]))
			ck_abort_msg("category %u has the wrong count", category);
	}
}

/* With `in_pieces`, sums up short runs of the events and joins those. */
static void check_random_gap(uint32_t seed, struct variety variety, bool in_pieces)
{
	static struct model by_events, by_summary;
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	int before = g_rand_int_range(random, 0, EVENTS_MOST);
	int count = g_rand_int_range(random, 0, EVENTS_MOST);
	uint64_t lost[CATEGORIES_MOST + 1] = {};
	struct gap gap = { 0 }, piece = {};

	memset(&by_events, 0, sizeof(by_events));
	for (int serial = 0; serial < before; serial++) {
		struct lost_event event = random_event(random, variety);

		apply_event(&by_events, &event, serial);
	}
	by_summary = by_events;

	for (int i = 1; i <= count; i++) {
		struct lost_event event = random_event(random, variety);

		apply_event(&by_events, &event, BEGUN_IN_GAP);
		lost[event.category]++;
		gap_add(in_pieces ? &piece : &gap, &event);
		if (i == count || g_rand_int_range(random, 0, 40) == 0) {
			gap_append(&gap, &piece);
			piece = (struct gap){};
		}
	}

	ck_assert_uint_eq(gap_total(&gap), (uint64_t)count);
	check_counts(&gap, lost, !in_pieces || variety.categories <= GAP_COUNTS);
	if (variety.categories <= GAP_COUNTS)
		ck_assert_uint_eq(gap.unsorted, lost[0]);

	/* Giving up is always truthful, so it is allowed only when the table cannot do. */
	ck_assert(variety.categories > GAP_SPANS || !gave_up_on(&gap, true));
	ck_assert(variety.categories * (1 + 2 * variety.ids) > GAP_SPANS || gap.flags == 0);

	apply_summary(&by_summary, &gap);
	for (unsigned i = 0; i < TRACKS; i++)
		if (!gave_up_on(&gap, i == 0) &&
		    !same_spans(&by_events.tracks[i], &by_summary.tracks[i]))
			ck_abort_msg("with seed %u, track %u has other spans open", seed, i);
}

TEST_EACH(summary_has_the_effect_of_its_events, varieties)
{
	for (uint32_t seed = 0; seed < ROUNDS; seed++)
		check_random_gap(seed, varieties[_i], false);
}

TEST_EACH(joined_summaries_have_the_effect_of_their_events, varieties)
{
	for (uint32_t seed = 0; seed < ROUNDS; seed++)
		check_random_gap(seed, varieties[_i], true);
}

static void add_many(struct gap *gap, unsigned kind, unsigned count)
{
	while (count-- > 0)
		gap_add(gap, &(struct lost_event){ .kind = kind, .category = 1 });
}

TEST(whole_spans_take_no_room)
{
	struct gap gap = {};

	for (uint64_t id = 0; id < 1000; id++) {
		gap_add(&gap, &(struct lost_event){ RECORD_ASYNC_BEGIN, 1, 0, id });
		gap_add(&gap, &(struct lost_event){ RECORD_ASYNC_END, 1, 0, id });
	}
	ck_assert_uint_eq(gap.n_spans, 0);
	ck_assert_uint_eq(gap.flags, 0);
	ck_assert_uint_eq(gap_total(&gap), 2000);
}

static const unsigned begin_and_end[] = { RECORD_BEGIN, RECORD_END };

TEST_EACH(depth_past_16_bits_gives_up_instead_of_wrapping, begin_and_end)
{
	struct gap gap = { 0 }, half = { 0 }, joined;

	add_many(&gap, begin_and_end[_i], 80000);
	ck_assert_uint_eq(gap.flags, GAP_ANY_OWN);
	ck_assert_uint_eq(gap.n_spans, 0);

	add_many(&half, begin_and_end[_i], 40000);
	ck_assert_uint_eq(half.flags, 0);
	joined = half;
	gap_append(&joined, &half);
	ck_assert_uint_eq(joined.flags, GAP_ANY_OWN);
	ck_assert_uint_eq(joined.n_spans, 0);
	ck_assert_uint_eq(gap_total(&joined), 80000);
}
