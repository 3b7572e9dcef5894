#include "proto/read/survey.h"

#include "proto/event/state.h"
#include "shm/clock.h"

struct extent {
	uint64_t key;
	uint64_t first_end, last; /* `first_end` is UINT64_MAX if no span ends */
	/* Of what is neither a begin nor on the thread's stack; or 0. These may be backdated. */
	uint64_t first_other, last_other;

	/* Set by coverage_add(), which also makes `first_end` and `last` the greatest so far. */
	const struct extent *previous; /* the thread's in an earlier file */
	uint64_t reach;                /* the greatest `last_other` so far */
};

static struct extent *extent_at(const struct survey *survey, const void *number)
{
	return &g_array_index(survey->extents, struct extent, GPOINTER_TO_UINT(number) - 1);
}

static struct extent *extent_of(struct survey *survey, const struct thread *thread)
{
	uint64_t key = hash_word(0, (uint64_t)thread->process->pid << 32 | (uint32_t)thread->tid);
	void **number = table_entry(survey->by_index, thread->index);

	if (G_LIKELY(*number && extent_at(survey, *number)->key == key))
		return extent_at(survey, *number);

	*number = g_hash_table_lookup(survey->by_key, GSIZE_TO_POINTER(key));
	if (!*number) {
		struct extent added = { .key = key, .first_end = UINT64_MAX };

		*number = GUINT_TO_POINTER(g_array_append_val(survey->extents, added)->len);
		g_hash_table_insert(survey->by_key, GSIZE_TO_POINTER(key), *number);
	}
	return extent_at(survey, *number);
}

static void *mark_of(const struct extent *extent, uint64_t time)
{
	return GSIZE_TO_POINTER(hash_word(extent->key, time));
}

static void take(struct stage *stage, struct item *item)
{
	struct survey *survey = (struct survey *)stage;
	const struct event *event = &item->event;
	struct extent *extent;

	if (event->time <= INT64_MAX)
		survey->end_time = MAX(survey->end_time, event->time);
	if (event->kind > EVENT_COMPLETE || (event->kind == EVENT_BEGIN && item->track_kind))
		return;

	if (event_is_state(event)) {
		survey->first_state = survey->first_state ? survey->first_state : event->time;
		survey->last_state = MAX(survey->last_state, event->time);
		return;
	}

	extent = extent_of(survey, event->thread);
	if (event->kind > EVENT_END || item->track_kind) {
		if (event->site && event->site->category->index == 0)
			return; /* each file has its own notices */
		survey->has_marked |=
			g_hash_table_contains(survey->marks, mark_of(extent, event->time));
		extent->first_other = extent->first_other ? extent->first_other : event->time;
		extent->last_other = event->time;
		return;
	}
	extent->last = event->time;
	extent->first_end =
		MIN(extent->first_end, event->kind == EVENT_END ? event->time : UINT64_MAX);
}

void survey_start(struct survey *survey, GHashTable *marks)
{
	*survey = (struct survey){
		.stage = { take },
		.extents = g_array_new(false, false, sizeof(struct extent)),
		.by_key = g_hash_table_new(nullptr, nullptr),
		.by_index = g_ptr_array_new(),
		.marks = marks,
	};
}

void survey_finish(struct survey *survey)
{
	for (unsigned i = 0; i < survey->extents->len; i++) {
		const struct extent *extent = &g_array_index(survey->extents, struct extent, i);

		if (!extent->first_other)
			continue;
		g_hash_table_add(survey->marks, mark_of(extent, extent->first_other));
		g_hash_table_add(survey->marks, mark_of(extent, extent->last_other));
	}
	g_clear_pointer(&survey->by_key, g_hash_table_unref);
	g_clear_pointer(&survey->by_index, g_ptr_array_unref);
}

void survey_free(struct survey *survey)
{
	g_clear_pointer(&survey->extents, g_array_unref);
}

static bool is_within(const struct extent *inner, const struct extent *outer)
{
	return outer->first_other < inner->first_other && inner->first_other <= inner->last_other &&
	       inner->last_other < outer->last_other;
}

static bool extent_overlaps(const struct extent *before, const struct extent *after)
{
	if (after->first_end != UINT64_MAX &&
	    (after->first_end < before->last || after->first_end == before->first_end))
		return true;

	/* The marks of the outer one are not in the inner. */
	for (; before && after->first_other && before->reach > after->first_other;
	     before = before->previous)
		if (is_within(before, after) || is_within(after, before))
			return true;
	return false;
}

static void extent_follow(const struct extent *before, struct extent *after)
{
	after->previous = before;
	after->reach = MAX(after->reach, before->reach);
	after->last = MAX(after->last, before->last);
	after->first_end = after->first_end == UINT64_MAX ? before->first_end : after->first_end;
}

bool coverage_add(struct coverage *coverage, struct survey *later)
{
	/* All threads share the CPUs. At a seam the encoder may add a few nanoseconds. */
	bool overlaps = later->first_state && later->first_state + NS_PER_US < coverage->last_state;

	coverage->last_state = MAX(coverage->last_state, later->last_state);
	coverage->has_marked |= later->has_marked;
	if (coverage->threads)
		overlaps |= coverage->has_marked;
	else
		coverage->threads = g_hash_table_new(hash_id, g_int64_equal);

	for (unsigned i = 0; later->extents && i < later->extents->len; i++) {
		struct extent *after = &g_array_index(later->extents, struct extent, i);
		const struct extent *before = g_hash_table_lookup(coverage->threads, after);

		after->reach = after->last_other;
		if (before) {
			overlaps |= extent_overlaps(before, after);
			extent_follow(before, after);
		}
		g_hash_table_add(coverage->threads, after);
	}
	return overlaps;
}

void coverage_free(struct coverage *coverage)
{
	g_clear_pointer(&coverage->threads, g_hash_table_unref);
}
