#include "proto/read/survey.h"

#include "proto/event/state.h"
#include "shm/clock.h"

struct extent {
	uint64_t key;
	uint64_t first_end, last; /* `first_end` is UINT64_MAX if no span ends */
	/* Of what is neither a begin nor on the thread's stack; or 0. These may be backdated. */
	uint64_t first_other, last_other;
};

static struct extent *extent_of(struct survey *survey, const struct thread *thread)
{
	uint64_t key = (uint64_t)thread->process->pid << 32 | (uint32_t)thread->tid;
	void **entry = table_entry(survey->by_index, thread->index);
	struct extent *extent = *entry;

	if (G_LIKELY(extent && extent->key == key))
		return extent;

	extent = g_hash_table_lookup(survey->threads, &key);
	if (!extent) {
		extent = g_memdup2(&(struct extent){ key, UINT64_MAX, 0, 0, 0 }, sizeof(*extent));
		g_hash_table_add(survey->threads, extent);
	}
	return *entry = extent;
}

static void *mark_of(const struct extent *extent, uint64_t time)
{
	return GSIZE_TO_POINTER(hash_word(hash_word(0, extent->key), time));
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

void survey_init(struct survey *survey, GHashTable *marks)
{
	*survey = (struct survey){
		.stage = { take },
		.threads = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
		.by_index = g_ptr_array_new(),
		.marks = marks,
	};
}

void survey_finish(struct survey *survey)
{
	const struct extent *extent;
	GHashTableIter each;

	g_hash_table_iter_init(&each, survey->threads);
	while (g_hash_table_iter_next(&each, (void **)&extent, NULL)) {
		g_hash_table_add(survey->marks, mark_of(extent, extent->first_other));
		g_hash_table_add(survey->marks, mark_of(extent, extent->last_other));
	}
}

void survey_free(struct survey *survey)
{
	g_hash_table_unref(survey->threads);
	g_ptr_array_unref(survey->by_index);
}

static bool is_within(const struct extent *inner, const struct extent *outer)
{
	return outer->first_other < inner->first_other && inner->first_other <= inner->last_other &&
	       inner->last_other < outer->last_other;
}

bool survey_overlaps(const struct survey *earlier, const struct survey *later)
{
	const struct extent *after;
	GHashTableIter each;

	/* All threads share the CPUs. At a seam the encoder may add a few nanoseconds. */
	if (later->first_state && later->first_state + NS_PER_US < earlier->last_state)
		return true;

	g_hash_table_iter_init(&each, later->threads);
	while (g_hash_table_iter_next(&each, (void **)&after, NULL)) {
		const struct extent *before = g_hash_table_lookup(earlier->threads, after);

		if (before && after->first_end != UINT64_MAX &&
		    (after->first_end < before->last || after->first_end == before->first_end))
			return true;
		/* The marks of the outer one are not in the inner. */
		if (before && (is_within(before, after) || is_within(after, before)))
			return true;
	}
	return earlier->has_marked || later->has_marked;
}
