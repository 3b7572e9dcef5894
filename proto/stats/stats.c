#include "proto/stats/stats.h"

#include "proto/event/fold.h"

enum {
	SHORTCUT_BITS = 17,
	SPARES_MAX = 1024,
};

struct track_state {
	struct open_spans open;
	unsigned capacity;
	GList link;
};

struct thread_state {
	struct track_state own;
	struct group *group;       /* of its latest span; nullptr until it is needed */
	struct splitter *splitter; /* nullptr until it has a state */
};

/* Leads from a site to its row without reading its text. */
struct shortcut {
	const struct site *site;
	const struct row *parent;
	struct row *row;
	uint64_t epoch;
};

struct stats {
	struct sink sink;
	struct stats_options options;
	bool filtered; /* by more than categories */
	struct profile *profile;
	struct omissions omissions;

	GPtrArray *threads; /* by index */
	GQueue shared;      /* the states of fibers and async operations */
	GQueue spares;      /* for the next ones, since an operation is often a single span */

	uint64_t epoch; /* goes up whenever a site or a row may be freed */
	struct shortcut shortcuts[1 << SHORTCUT_BITS];
};

/* ---- Finding the row ---- */

static inline struct thread_state *thread_state(struct stats *stats, struct thread *thread)
{
	struct thread_state **state = (void *)table_entry(stats->threads, thread->index);

	if (G_UNLIKELY(!*state)) {
		*state = g_new0(struct thread_state, 1);
		(*state)->own.open.thread = thread_ref(thread);
	}
	return *state;
}

static struct track_state *add_shared_state(struct stats *stats, const struct event *event)
{
	GList *spare = g_queue_pop_head_link(&stats->spares);
	struct track_state *state = spare ? spare->data : g_new0(struct track_state, 1);

	state->open.thread = thread_ref(event->thread);
	state->open.track = event->track;
	state->link.data = state;
	g_queue_push_tail_link(&stats->shared, &state->link);
	event->track->sink_word = (uintptr_t)state;
	return state;
}

static inline struct track_state *track_state(struct stats *stats, struct thread_state *thread,
					      const struct event *event)
{
	if (!event->track)
		return &thread->own;
	return event->track->sink_word ? (void *)(uintptr_t)event->track->sink_word
				       : add_shared_state(stats, event);
}

static inline struct group *group_of(struct stats *stats, struct thread_state *thread,
				     const struct event *event)
{
	unsigned grouping = stats->options.grouping;

	if (G_UNLIKELY(!thread->group ||
		       (grouping & GROUP_BY_CONTEXT && thread->group->context != event->context)))
		thread->group =
			profile_group(stats->profile, grouping, event->thread, event->context);
	return thread->group;
}

/* The row with the same call path under `group`. The first may be of another profile. */
static struct row *same_path(struct profile *profile, struct group *group, const struct row *row)
{
	if (!row->name)
		return &group->root;
	return profile_row(profile, same_path(profile, group, row->parent),
			   profile_name(profile, row->name->category, row->name->name));
}

/* What the row of a span hangs under. `outer` encloses the span, or is nullptr. */
static inline struct row *parent_row(struct stats *stats, struct group *group,
				     const struct open_span *outer)
{
	if (!stats->options.tree || !outer)
		return &group->root;
	return outer->row->group == group ? outer->row
					  : same_path(stats->profile, group, outer->row);
}

static struct row *find_row(struct stats *stats, struct row *parent, const struct event *event)
{
	return profile_row(stats->profile, parent,
			   profile_name(stats->profile, text_of(event->site->category->name),
					event_name(event)));
}

static inline struct row *row_of(struct stats *stats, struct row *parent, const struct event *event)
{
	uint64_t hash =
		((uintptr_t)event->thread->process + 3 * (uintptr_t)parent) * 0x9e3779b97f4a7c15;
	/* A process's sites follow one another, so that they do not collide however many they are.
	 */
	struct shortcut *shortcut =
		&stats->shortcuts[((hash >> (64 - SHORTCUT_BITS)) + event->site->id) %
				  G_N_ELEMENTS(stats->shortcuts)];

	if (event->name.bytes)
		return find_row(stats, parent, event);

	if (G_UNLIKELY(shortcut->site != event->site || shortcut->parent != parent ||
		       shortcut->epoch != stats->epoch))
		*shortcut = (struct shortcut){ event->site, parent, find_row(stats, parent, event),
					       stats->epoch };
	return shortcut->row;
}

/* ---- Counting ---- */

/* The counter of the filter that refuses spans which end with this event, or nullptr. */
static uint64_t *refusal(struct stats *stats, const struct span_name *name,
			 const struct event *event)
{
	const struct filter *filter = &stats->options.filter;
	struct omissions *omissions = &stats->omissions;

	if (!name->wanted)
		return &omissions->other_category;
	if (!filter_wants_label(filter, event->context, event->group))
		return &omissions->other_context;
	if (event->time >= filter->since && event->time <= filter->until)
		return nullptr;

	omissions->first_end = MIN(omissions->first_end, event->time);
	omissions->last_end = MAX(omissions->last_end, event->time);
	return &omissions->outside_window;
}

static bool is_left_out(struct stats *stats, const struct span_name *name,
			const struct event *event, uint64_t duration)
{
	uint64_t *reason;

	if (name->own)
		return true;

	reason = refusal(stats, name, event);
	if (event->flags & EVENT_TRUNCATED) {
		stats->omissions.truncated += !reason;
		return true;
	}
	if (!reason && duration < stats->options.filter.min_duration)
		reason = &stats->omissions.too_short;
	if (reason)
		++*reason;
	return reason;
}

/* Returns what the span and those inside it have added to its row's total. */
static inline uint64_t count_span(struct stats *stats, const struct open_span *span,
				  const struct event *event, uint64_t duration)
{
	struct row *row = span->row;

	if (G_UNLIKELY(stats->filtered | event->flags | !row->name->wanted) &&
	    is_left_out(stats, row->name, event, duration))
		return span->recursed_ns;

	row->count++;
	row->total_ns += duration - span->recursed_ns;
	row->self_ns += duration - MIN(span->children_ns, duration);
	row->min_ns = MIN(row->min_ns, duration);
	if (G_UNLIKELY(duration >= row->max_ns) &&
	    (duration > row->max_ns || span->start < row->max_at)) {
		row->max_ns = duration;
		row->max_at = span->start;
	}
	histogram_add(&row->durations, duration);
	return duration;
}

static void count_folded(struct stats *stats, const struct event *event, struct row *parent,
			 const struct fold_key *key, uint64_t value)
{
	struct span_name *name = profile_name(stats->profile, text_of(key->category), key->name);
	uint64_t *reason = refusal(stats, name, event);
	bool is_count = key->field == FOLD_COUNT;
	struct row *row;

	if (!reason && stats->options.filter.min_duration > 0)
		reason = &stats->omissions.folded_unmeasured;
	if (reason) {
		*reason += is_count ? value : 0;
		return;
	}
	row = profile_row(stats->profile, parent, name);
	*(is_count ? &row->count : &row->self_ns) += value;
}

/* Counts the table of folded spans that the event may carry. They were inside `outer`, if any. */
static void take_table(struct stats *stats, const struct event *event, struct open_span *outer)
{
	struct fold_key key;
	struct extra extra;

	EXTRAS_FOREACH(&extra, event) {
		/* JSON has only one kind of integer. */
		bool is_sum =
			extra.type == EXTRA_UINT || (extra.type == EXTRA_INT && extra.integer >= 0);
		struct group *group;

		if (!is_sum || !fold_key_parse(extra.key, &key))
			continue;

		group = outer ? outer->row->group
			      : group_of(stats, thread_state(stats, event->thread), event);
		if (key.field != FOLD_TRUNCATED_NS)
			count_folded(stats, event, parent_row(stats, group, outer), &key,
				     extra.word);
		if (key.field != FOLD_COUNT && outer)
			outer->children_ns += extra.word;
	}
}

static inline uint64_t name_bit(const struct open_span *span)
{
	return UINT64_C(1) << span->row->name->hash % 64;
}

static inline struct open_span *innermost(const struct open_spans *open)
{
	return open->depth > 0 ? &open->spans[open->depth - 1] : nullptr;
}

static inline void take_begin(struct stats *stats, const struct event *event)
{
	struct thread_state *thread = thread_state(stats, event->thread);
	struct track_state *track = track_state(stats, thread, event);
	struct open_spans *open = &track->open;
	struct open_span *outer, *span;

	if (G_UNLIKELY(open->depth == track->capacity)) {
		track->capacity = MAX(2 * track->capacity, 2);
		open->spans = g_renew(struct open_span, open->spans, track->capacity);
	}

	span = &open->spans[open->depth];
	outer = open->depth++ > 0 ? span - 1 : nullptr;
	open->has_begun = true;
	span->start = event->time;
	span->children_ns = span->recursed_ns = 0;
	span->outer_names = outer ? outer->outer_names | name_bit(outer) : 0;
	span->row = row_of(stats, parent_row(stats, group_of(stats, thread, event), outer), event);
	if (G_UNLIKELY(thread->splitter) && !event->track)
		splitter_begin(thread->splitter, open->depth - 1, event->time);
	/* Other tools that rewrite a trace move the arguments of an end here. */
	if (event->extras_size > 0)
		take_table(stats, event, span);
}

static inline void take_end(struct stats *stats, const struct event *event)
{
	struct thread_state *thread = thread_state(stats, event->thread);
	struct open_spans *open = &track_state(stats, thread, event)->open;
	struct open_span *span = innermost(open);
	struct splitter *splitter = event->track ? nullptr : thread->splitter;
	uint64_t duration, added, count;

	/* Its thread had been declared gone. */
	if (G_UNLIKELY(!span))
		return;

	if (event->extras_size > 0)
		take_table(stats, event, span);
	open->last_end = event->time;
	duration = event->time - span->start;
	count = span->row->count;
	added = count_span(stats, span, event, duration);
	if (G_UNLIKELY(splitter))
		splitter_end(splitter, open->depth - 1, event->time,
			     span->row->count != count ? &span->row->splits : nullptr);
	if (--open->depth == 0)
		return;

	span[-1].children_ns += duration;
	if (span->outer_names & name_bit(span))
		for (unsigned i = open->depth; i-- > 0;)
			if (open->spans[i].row == span->row) {
				open->spans[i].recursed_ns += added;
				if (splitter)
					splitter_note_recursion(splitter, open->depth, i);
				break;
			}
}

static void take_complete(struct stats *stats, const struct event *event)
{
	struct group *group = group_of(stats, thread_state(stats, event->thread), event);
	struct open_span span = { .row = row_of(stats, &group->root, event),
				  .start = event->start };

	count_span(stats, &span, event, event->time - event->start);
}

static void take_state(struct stats *stats, const struct event *event)
{
	struct thread_state *thread = thread_state(stats, event->thread);

	if (!thread->splitter)
		thread->splitter = splitter_new();
	splitter_change(thread->splitter, event->time, state_kind(event->state));
	stats->omissions.has_states = true;
}

static void take_instant(struct stats *stats, const struct event *event)
{
	if (event_is_state(event))
		take_state(stats, event);
	stats->omissions.has_lost_switches |= event->site == &site_switches_lost;

	/* A site that was read from a file is a copy. */
	if (event->extras_size > 0 && g_str_equal(event->site->name, site_folded.name)) {
		struct thread_state *thread = thread_state(stats, event->thread);

		take_table(stats, event, innermost(&track_state(stats, thread, event)->open));
	}
}

static void take_event(struct sink *sink, const struct event *event)
{
	struct stats *stats = (struct stats *)sink;

	if (event->kind == EVENT_BEGIN)
		take_begin(stats, event);
	else if (event->kind == EVENT_END)
		take_end(stats, event);
	else if (event->kind == EVENT_COMPLETE)
		take_complete(stats, event);
	else if (event->kind == EVENT_INSTANT)
		take_instant(stats, event);
}

/* ---- Tracks that go ---- */

static uint64_t wanted_open_spans(const struct open_spans *open)
{
	uint64_t count = 0;

	for (unsigned i = 0; i < open->depth; i++)
		count += open->spans[i].row->name->wanted;
	return count;
}

static void abandon(struct stats *stats, struct open_spans *open)
{
	stats->omissions.open += wanted_open_spans(open);
	open->depth = 0;
	thread_unref(open->thread);
}

static void free_track_state(struct track_state *state)
{
	g_free(state->open.spans);
	g_free(state);
}

static void drop_shared_state(struct stats *stats, struct track_state *state)
{
	abandon(stats, &state->open);
	g_queue_unlink(&stats->shared, &state->link);
	if (stats->spares.length < SPARES_MAX)
		g_queue_push_head_link(&stats->spares, &state->link);
	else
		free_track_state(state);
}

static void drop_thread_state(struct stats *stats, uint32_t index)
{
	struct thread_state *state = g_steal_pointer(table_entry(stats->threads, index));

	if (!state)
		return;

	/* Its reference may have been what kept its process's sites. */
	stats->epoch++;
	abandon(stats, &state->own.open);
	splitter_free(state->splitter);
	free_track_state(&state->own);
}

static void track_gone(struct sink *sink, struct process *process G_GNUC_UNUSED,
		       struct track *track, bool open G_GNUC_UNUSED)
{
	if (track->sink_word)
		drop_shared_state((struct stats *)sink, (void *)(uintptr_t)track->sink_word);
	track->sink_word = 0;
}

static void thread_gone(struct sink *sink, struct thread *thread)
{
	drop_thread_state((struct stats *)sink, thread->index);
}

static void process_gone(struct sink *sink, struct process *process)
{
	struct stats *stats = (struct stats *)sink;

	for (uint32_t i = 0; i < stats->threads->len; i++) {
		const struct thread_state *state = stats->threads->pdata[i];

		if (state && state->own.open.thread->process == process)
			drop_thread_state(stats, i);
	}
}

/* ---- The whole ---- */

struct stats *stats_new(const struct stats_options *options)
{
	const struct filter *filter = &options->filter;
	struct stats *stats = g_new0(struct stats, 1);

	stats->sink = (struct sink){ .event = take_event,
				     .track_gone = track_gone,
				     .thread_gone = thread_gone,
				     .process_gone = process_gone };
	stats->options = *options;
	stats->filtered = filter->since || filter->until < UINT64_MAX || filter->min_duration ||
			  filter->context || filter->group;
	stats->profile = profile_new(filter->categories);
	stats->omissions.first_end = UINT64_MAX;
	stats->threads = g_ptr_array_new();
	return stats;
}

void stats_free(struct stats *stats)
{
	if (!stats)
		return;

	for (uint32_t i = 0; i < stats->threads->len; i++)
		drop_thread_state(stats, i);
	while (stats->shared.head)
		drop_shared_state(stats, g_queue_peek_head(&stats->shared));
	for (GList *spare; (spare = g_queue_pop_head_link(&stats->spares));)
		free_track_state(spare->data);

	g_ptr_array_unref(stats->threads);
	profile_free(stats->profile);
	g_free(stats);
}

struct sink *stats_sink(struct stats *stats)
{
	return &stats->sink;
}

bool stats_wants_argument(struct text key)
{
	struct fold_key parsed;

	return fold_key_parse(key, &parsed);
}

void stats_set_window(struct stats *stats, uint64_t since, uint64_t until)
{
	stats->options.filter.since = since;
	stats->options.filter.until = until;
	stats->filtered = true;
}

GPtrArray *stats_tracks(const struct stats *stats)
{
	GPtrArray *tracks = g_ptr_array_new();

	for (uint32_t i = 0; i < stats->threads->len; i++) {
		struct thread_state *state = stats->threads->pdata[i];

		if (state)
			g_ptr_array_add(tracks, &state->own.open);
	}
	for (GList *link = stats->shared.head; link; link = link->next)
		g_ptr_array_add(tracks, &((struct track_state *)link->data)->open);
	return tracks;
}

static void move_open_spans(struct stats *stats, struct open_spans *open)
{
	for (unsigned i = 0; i < open->depth; i++) {
		const struct group *old = open->spans[i].row->group;
		struct group *group = profile_group(stats->profile, stats->options.grouping,
						    old->thread, old->context);

		open->spans[i].row = same_path(stats->profile, group, open->spans[i].row);
	}
	open->has_begun = false;
	open->last_end = 0;
}

struct profile *stats_take(struct stats *stats)
{
	g_autoptr(GPtrArray) tracks = stats_tracks(stats);
	struct profile *taken = stats->profile;

	stats->profile = profile_new(stats->options.filter.categories);
	stats->epoch++;
	for (unsigned i = 0; i < tracks->len; i++)
		move_open_spans(stats, tracks->pdata[i]);
	for (uint32_t i = 0; i < stats->threads->len; i++)
		if (stats->threads->pdata[i])
			((struct thread_state *)stats->threads->pdata[i])->group = nullptr;
	return taken;
}

struct omissions stats_omissions(const struct stats *stats)
{
	g_autoptr(GPtrArray) tracks = stats_tracks(stats);
	struct omissions omissions = stats->omissions;

	for (unsigned i = 0; i < tracks->len; i++)
		omissions.open += wanted_open_spans(tracks->pdata[i]);
	return omissions;
}
