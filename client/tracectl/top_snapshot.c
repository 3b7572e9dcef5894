#include "client/tracectl/top_snapshot.h"

#include <inttypes.h>
#include <sched.h>

#include "client/tracectl/report_group.h"
#include "client/tracectl/report_text.h"
#include "shm/clock.h"

#define USUAL_LAG_MAX_NS (500 * NS_PER_MS)

enum {
	FIXED_LINES = 5, /* the summary, and each table's empty line and heading */
	TITLE_WIDTH_MAX = 34,
	ALL_COLUMNS_WIDTH = 78,
};

/* A thread, a fiber or an async operation. */
struct place {
	char *title;
	char **inside;   /* the names of its open spans, outermost first */
	uint64_t for_ns; /* how long the innermost has been open */
};

struct snapshot {
	struct interval interval;
	uint64_t behind_ns; /* the age of the newest span, if that is older than the interval */
	GDateTime *time;
	struct profile *profile;
	GPtrArray *rows;
	uint64_t self_ns;
	GArray *places;
};

/* ---- Taking one ---- */

/* A stream does not say that a thread has ended, and a killed one leaves its spans open. */
static bool is_worth_showing(const struct open_spans *open)
{
	const struct thread *thread = open->thread;
	bool is_thread = !open->track && thread->tid != 0;

	if (!is_thread && open->depth == 0)
		return false;
	return open->has_begun ||
	       sched_getscheduler(is_thread ? thread->tid : thread->process->pid) >= 0 ||
	       errno != ESRCH;
}

static int compare_tracks(const void *a, const void *b)
{
	const struct open_spans *left = *(struct open_spans *const *)a;
	const struct open_spans *right = *(struct open_spans *const *)b;
	int order = ORDER(left->depth == 0, right->depth == 0);

	if (order == 0)
		order = ORDER(left->track != nullptr, right->track != nullptr);
	if (order == 0)
		order = ORDER(left->thread->process->pid, right->thread->process->pid);
	return order ? order : ORDER(left->thread->tid, right->thread->tid);
}

static char *title_of(const struct open_spans *open)
{
	const struct thread *thread = open->thread;
	struct group group = { .pid = thread->process->pid,
			       .tid = thread->tid,
			       .thread = open->thread };
	g_autofree char *process = nullptr;

	if (!open->track)
		return group_title(&group, GROUP_BY_PROCESS | GROUP_BY_THREAD, true);

	process = group_title(&group, GROUP_BY_PROCESS, true);
	return g_strdup_printf("%s (%s)", process, open->track->name);
}

static void add_place(GArray *places, const struct open_spans *open, uint64_t now)
{
	struct place place = { title_of(open), g_new0(char *, open->depth + 1), 0 };

	for (unsigned i = 0; i < open->depth; i++) {
		place.inside[i] = g_strdup(open->spans[i].row->name->name.bytes);
		place.for_ns = now - MIN(open->spans[i].start, now);
	}
	g_array_append_val(places, place);
}

/* Async events may have times of their own, so only threads tell. */
static uint64_t measure_lag(const GPtrArray *tracks, const struct interval *interval, uint64_t now)
{
	uint64_t newest = 0;

	for (unsigned i = 0; i < tracks->len; i++) {
		const struct open_spans *open = tracks->pdata[i];

		if (!open->track)
			newest = MAX(newest, open->last_end);
	}
	return newest > 0 && newest + interval->ns + USUAL_LAG_MAX_NS < now ? now - newest : 0;
}

static void clear_place(void *place)
{
	g_free(((struct place *)place)->title);
	g_strfreev(((struct place *)place)->inside);
}

struct snapshot *snapshot_take(struct stats *stats, const struct interval *interval)
{
	g_autoptr(GPtrArray) tracks = stats_tracks(stats);
	struct snapshot *snapshot = g_new0(struct snapshot, 1);
	uint64_t now = clock_now();

	snapshot->places = g_array_new(false, false, sizeof(struct place));
	g_array_set_clear_func(snapshot->places, clear_place);
	g_ptr_array_sort(tracks, compare_tracks);
	for (unsigned i = 0; i < tracks->len; i++)
		if (is_worth_showing(tracks->pdata[i]))
			add_place(snapshot->places, tracks->pdata[i], now);

	snapshot->interval = *interval;
	snapshot->behind_ns = measure_lag(tracks, interval, now);
	snapshot->time = g_date_time_new_now_local();
	snapshot->profile = stats_take(stats);
	snapshot->rows = profile_rows(snapshot->profile);
	for (unsigned i = 0; i < snapshot->rows->len; i++)
		snapshot->self_ns += ((struct row *)snapshot->rows->pdata[i])->self_ns;
	return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
	if (!snapshot)
		return;

	g_array_unref(snapshot->places);
	g_ptr_array_unref(snapshot->rows);
	profile_free(snapshot->profile);
	g_date_time_unref(snapshot->time);
	g_free(snapshot);
}

/* ---- Choosing and ordering ---- */

static uint64_t sort_value(const struct row *row, const void *view)
{
	switch (((const struct view *)view)->sort) {
	case SORT_SELF:
		return row->self_ns;
	case SORT_TOTAL:
		return row->total_ns;
	case SORT_RATE:
		return row->count;
	case SORT_P99:
		return row_is_timed(row) ? row_percentile(row, 99) : 0;
	case SORT_MAX:
		return row->max_ns;
	default:
		return 0;
	}
}

static bool passes(const struct view *view, const char *text)
{
	g_autofree char *folded = g_utf8_casefold(text, -1);
	g_autofree char *part = g_utf8_casefold(view->filter, -1);

	return strstr(folded, part);
}

static GPtrArray *choose_rows(const struct snapshot *snapshot, const struct view *view)
{
	GPtrArray *chosen = g_ptr_array_new();

	for (unsigned i = 0; i < snapshot->rows->len; i++) {
		const struct span_name *name = ((struct row *)snapshot->rows->pdata[i])->name;
		g_autofree char *text = *view->filter ? g_strjoin("/", name->category.bytes,
								  name->name.bytes, nullptr)
						      : nullptr;

		if (!text || passes(view, text))
			g_ptr_array_add(chosen, snapshot->rows->pdata[i]);
	}
	rows_sort(chosen, sort_value, view);
	return chosen;
}

static GPtrArray *choose_places(const struct snapshot *snapshot, const struct view *view)
{
	GPtrArray *chosen = g_ptr_array_new();

	for (unsigned i = 0; i < snapshot->places->len; i++) {
		struct place *place = &g_array_index(snapshot->places, struct place, i);
		g_autofree char *inside = g_strjoinv(" > ", place->inside);

		if (!*view->filter || passes(view, place->title) || passes(view, inside))
			g_ptr_array_add(chosen, place);
	}
	return chosen;
}

/* ---- Lines ---- */

static void show_summary(const struct snapshot *snapshot, const struct view *view)
{
	const struct interval *interval = &snapshot->interval;
	g_autofree char *time = g_date_time_format(snapshot->time, "%T");
	g_autoptr(GString) line = g_string_new(time);

	g_string_append_printf(line, "  last %s: %" PRIu64 " events (%s/s), %" PRIu64 " lost",
			       phrase_time((double)interval->ns).text, interval->events,
			       phrase_rate(interval->events, interval->ns).text, interval->lost);
	if (interval->lost_in_all > 0)
		g_string_append_printf(line, " (%" PRIu64 " in all)", interval->lost_in_all);
	if (snapshot->behind_ns > 0)
		g_string_append_printf(line, "; %s behind",
				       phrase_time((double)snapshot->behind_ns).text);
	if (interval->hidden > 0 && interval->events == 0)
		g_string_append_printf(line, "; %s of other users hidden",
				       phrase_processes(interval->hidden).text);
	view->put(line->str, false);
}

/* How many of `count` entries fit into `room` lines, with one to say what does not. */
static unsigned entries_in(unsigned room, unsigned count)
{
	return count <= room ? count : room - 1;
}

static void show_remainder(const struct view *view, unsigned shown, unsigned count,
			   const char *if_none)
{
	if (count == 0)
		view->put(*view->filter ? "(none passes the filter)" : if_none, false);
	else if (shown < count)
		view->put(phrase_new("(%u more)", count - shown).text, false);
}

struct cells {
	const char *self, *share, *total, *count, *rate, *p99, *max;
};

static void start_row(GString *line, const struct view *view, int count_width, struct cells cells)
{
	bool all = view->width >= ALL_COLUMNS_WIDTH;

	append_cell(g_string_truncate(line, 0), cells.self, TIME_WIDTH);
	if (all) {
		append_cell(line, cells.share, TIME_WIDTH);
		append_cell(line, cells.total, TIME_WIDTH);
		append_cell(line, cells.count, count_width);
	}
	append_cell(line, cells.rate, TIME_WIDTH);
	append_cell(line, cells.p99, TIME_WIDTH);
	if (all)
		append_cell(line, cells.max, TIME_WIDTH);
}

static void show_rows(const struct snapshot *snapshot, const struct view *view,
		      const GPtrArray *rows, unsigned room)
{
	g_autoptr(GString) line = g_string_new(nullptr);
	unsigned shown = entries_in(room, rows->len);
	int digits = sizeof("COUNT") - 1;

	for (unsigned i = 0; i < shown; i++)
		digits = MAX(digits, digits_in(((struct row *)rows->pdata[i])->count));

	start_row(line, view, digits,
		  (struct cells){ "SELF", "SHARE", "TOTAL", "COUNT", "RATE/s", "P99", "MAX" });
	view->put(g_string_append(line, "CATEGORY/NAME")->str, true);
	for (unsigned i = 0; i < shown; i++) {
		const struct row *row = rows->pdata[i];

		start_row(line, view, digits,
			  (struct cells){
				  .self = phrase_time((double)row->self_ns).text,
				  .share = phrase_share(row->self_ns, snapshot->self_ns).text,
				  .total = phrase_total(row).text,
				  .count = phrase_count(row->count).text,
				  .rate = phrase_rate(row->count, snapshot->interval.ns).text,
				  .p99 = phrase_percentile(row, 99).text,
				  .max = phrase_percentile(row, 100).text,
			  });
		append_span_name(line, row->name, view->width - (int)line->len);
		view->put(line->str, false);
	}
	show_remainder(view, shown, rows->len, "(no span ended)");
}

/* The innermost spans matter most, so the outer ones give way. */
static void append_inside(GString *line, char *const *names, int width)
{
	const int arrow = sizeof(" > ") - 1, cut = sizeof(".. > ") - 1;
	int count = (int)g_strv_length((char **)names), first = count - 1;
	int taken = text_width(names[first]);

	while (first > 0 &&
	       taken + arrow + text_width(names[first - 1]) + (first > 1 ? cut : 0) <= width)
		taken += arrow + text_width(names[--first]);

	if (first > 0) {
		g_string_append(line, ".. > ");
		width -= cut;
	}
	for (int i = first; i < count; i++) {
		g_string_append(line, i > first ? " > " : "");
		append_fitted(line, names[i], MAX(width, 8));
	}
}

static void show_places(const struct view *view, const GPtrArray *places, unsigned room)
{
	g_autoptr(GString) line = g_string_new(nullptr);
	unsigned shown = entries_in(room, places->len);
	int width = sizeof("THREAD") - 1;

	for (unsigned i = 0; i < shown; i++)
		width = MAX(width, text_width(((struct place *)places->pdata[i])->title));
	width = MIN(width, MAX(view->width / 3, TITLE_WIDTH_MAX));

	g_string_printf(line, "%-*s     FOR  INSIDE", width, "THREAD");
	view->put(line->str, true);
	for (unsigned i = 0; i < shown; i++) {
		const struct place *place = places->pdata[i];
		int padding =
			width - append_fitted(g_string_truncate(line, 0), place->title, width);

		g_string_append_printf(line, "%*s  %6s", padding, "",
				       *place->inside ? phrase_time((double)place->for_ns).text
						      : "-");
		if (*place->inside)
			append_inside(g_string_append(line, "  "), place->inside,
				      view->width - width - (int)strlen("     FOR  "));
		view->put(line->str, false);
	}
	show_remainder(view, shown, places->len, "(no running thread has begun a span)");
}

void snapshot_show(const struct snapshot *snapshot, const struct view *view)
{
	g_autoptr(GPtrArray) rows = choose_rows(snapshot, view);
	g_autoptr(GPtrArray) places = choose_places(snapshot, view);
	unsigned room = (unsigned)MAX(view->height - FIXED_LINES, 2);
	/* Threads get a third of the lines, and any that the spans leave. */
	unsigned for_places = MAX(room / 3, room - MIN(MAX(rows->len, 1), room));

	for_places = MAX(MIN(for_places, places->len), 1);
	show_summary(snapshot, view);
	view->put("", false);
	show_rows(snapshot, view, rows, room - for_places);
	view->put("", false);
	show_places(view, places, for_places);
}
