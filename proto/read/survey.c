#include "proto/read/survey.h"

struct extent {
	uint64_t key;
	uint64_t first_end, last; /* `first_end` is UINT64_MAX if no span ends */
	uint64_t first_other,
		last_other; /* of what is neither a begin nor on the thread's stack; or 0 */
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

static void take(struct stage *stage, struct item *item)
{
	struct survey *survey = (struct survey *)stage;
	const struct event *event = &item->event;
	struct extent *extent;

	if (event->time <= INT64_MAX)
		survey->end_time = MAX(survey->end_time, event->time);
	if (event->kind > EVENT_COMPLETE || (event->kind == EVENT_BEGIN && item->track_kind))
		return;

	extent = extent_of(survey, event->thread);
	if (event->kind > EVENT_END || item->track_kind) {
		extent->first_other = extent->first_other ? extent->first_other : event->time;
		extent->last_other = event->time;
		return;
	}
	extent->last = event->time;
	extent->first_end =
		MIN(extent->first_end, event->kind == EVENT_END ? event->time : UINT64_MAX);
}

void survey_init(struct survey *survey)
{
	*survey = (struct survey){
		.stage = { take },
		.threads = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
		.by_index = g_ptr_array_new(),
	};
}

void survey_free(struct survey *survey)
{
	g_hash_table_unref(survey->threads);
	g_ptr_array_unref(survey->by_index);
}

bool survey_overlaps(const struct survey *earlier, const struct survey *later)
{
	const struct extent *after;
	GHashTableIter each;

	g_hash_table_iter_init(&each, later->threads);
	while (g_hash_table_iter_next(&each, (void **)&after, NULL)) {
		const struct extent *before = g_hash_table_lookup(earlier->threads, after);

		if (before && after->first_end != UINT64_MAX &&
		    (after->first_end < before->last || after->first_end == before->first_end))
			return true;
		/* These may be backdated, so only the very same time tells. */
		if (before && after->first_other != after->last_other &&
		    (after->first_other == before->first_other ||
		     after->last_other == before->last_other))
			return true;
	}
	return false;
}
