/* `tracectl heap` for a recording of malloc: memory by call stack or by span. */
#include <inttypes.h>
#include <stdio.h>

#include "client/tracectl/heap.h"
#include "client/tracectl/message.h"
#include "client/tracectl/records.h"
#include "client/tracectl/table.h"
#include "proto/heap/malloc_flames.h"

enum {
	ROWS_IN_OVERVIEW = 10,
	ROWS_IN_LIST = 40,
	FRAMES_SHOWN = 4,
	FRAME_WIDTH = 60,
};

enum list {
	LIST_STACKS,
	LIST_LEAKS,
	LIST_TEMPORARY,
	LIST_SPANS
};

struct line {
	const struct malloc_stack *stack; /* or else: */
	const struct malloc_span *span;
	uint64_t count, bytes, peak, live;
	uint64_t weight; /* to sort by */
};

struct view {
	struct heap_view public;
	const struct arguments *arguments;
	struct malloc_profile *profile;

	/* The reader leaves flame graphs out, so a copy needs new ones. */
	struct malloc_flames flames;
	struct malloc_profile *again;
};

static struct line row_of(const struct malloc_figures *figures, enum list list)
{
	const struct malloc_sums *all = &figures->allocated, *temporary = &figures->temporary;
	uint64_t live = all->bytes - figures->freed.bytes;

	if (list == LIST_LEAKS)
		return (struct line){ nullptr, nullptr,       all->count - figures->freed.count,
				      live,    figures->peak, live,
				      live };
	if (list == LIST_TEMPORARY)
		return (struct line){ nullptr,
				      nullptr,
				      temporary->count,
				      temporary->bytes,
				      figures->largest_temporary,
				      0,
				      temporary->count };
	return (struct line){ nullptr,       nullptr, all->count, all->bytes,
			      figures->peak, live,    all->bytes };
}

static int compare_rows(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return (a->weight < b->weight) - (a->weight > b->weight);
}

static GArray *list_rows(const struct malloc_profile *profile, enum list list)
{
	const GPtrArray *all = list == LIST_SPANS ? profile->spans : profile->stacks;
	GArray *rows = g_array_new(false, false, sizeof(struct line));

	for (unsigned i = 0; i < all->len; i++) {
		const struct malloc_span *span = all->pdata[i];
		const struct malloc_stack *stack = all->pdata[i];
		struct line row =
			row_of(list == LIST_SPANS ? &span->figures : &stack->figures, list);

		if (list == LIST_SPANS)
			row.span = span;
		else
			row.stack = stack;
		if (row.count > 0)
			g_array_append_val(rows, row);
	}
	g_array_sort(rows, compare_rows);
	return rows;
}

static void print_records(const GArray *rows, bool json)
{
	struct records records;

	if (rows->len == 0 && !json)
		puts("name,count,bytes,peak_bytes,live_bytes");
	records_start(&records, json);
	for (unsigned i = 0; i < rows->len; i++) {
		const struct line *row = &g_array_index(rows, struct line, i);
		g_autofree char *name = row->stack ? malloc_stack_name(row->stack) : nullptr;

		records_text(&records, "name", row->stack ? name : row->span->name);
		records_count(&records, "count", true, row->count);
		records_count(&records, "bytes", true, row->bytes);
		records_count(&records, "peak_bytes", true, row->peak);
		records_count(&records, "live_bytes", true, row->live);
		records_next(&records);
	}
	records_finish(&records);
}

/* The innermost functions, each before its caller. */
static char *short_name(const struct malloc_stack *stack)
{
	GString *name = g_string_new(nullptr);

	for (int i = 0; i < FRAMES_SHOWN && stack->parent; i++, stack = stack->parent) {
		bool fits = g_utf8_strlen(stack->function, -1) <= FRAME_WIDTH;
		g_autofree char *start =
			g_utf8_substring(stack->function, 0, fits ? -1 : FRAME_WIDTH);

		g_string_append_printf(name, "%s%s%s", i ? " < " : "", start, fits ? "" : "...");
		if (g_str_equal(start, "main"))
			return g_string_free(name, false);
	}
	g_string_append(name, stack->parent ? " < ..." : "");
	return g_string_free(name, false);
}

static void append_table(const struct view *view, enum list list, unsigned most, GString *out)
{
	static const char *const titles[][2] = {
		[LIST_STACKS] = { "Call stacks, by bytes allocated", "" },
		[LIST_LEAKS] = { "Leaks: not freed when the recording ended", " --leaks" },
		[LIST_TEMPORARY] = { "Temporary: freed before the thread allocated again",
				     " --temporary" },
		[LIST_SPANS] = { "By enclosing span", " --spans" },
	};
	g_autoptr(GArray) rows = list_rows(view->profile, list);
	struct table *table;

	g_string_append_printf(out, "\n%s%s\n", titles[list][0], rows->len ? "" : ": none");
	if (rows->len == 0)
		return;

	table = table_new("rrrrl", "COUNT\tBYTES\tPEAK\tLIVE\tNAME");
	for (unsigned i = 0; i < MIN(rows->len, most); i++) {
		const struct line *row = &g_array_index(rows, struct line, i);
		g_autofree char *name = row->stack ? short_name(row->stack) : nullptr;

		table_add(table, "%" PRIu64, row->count);
		table_add_text(table, phrase_size(row->bytes).text);
		table_add_text(table, phrase_size(row->peak).text);
		table_add_text(table, phrase_size(row->live).text);
		table_add_text(table, row->stack ? name : row->span->name);
	}
	table_finish(table, out);
	if (rows->len > most)
		g_string_append_printf(out, "and %u more, which --csv%s lists\n", rows->len - most,
				       titles[list][1]);
}

static void append_tables(const struct view *view, enum list list, GString *out)
{
	const struct malloc_profile *profile = view->profile;
	const struct malloc_figures *total = &profile->total;
	struct line leaks = row_of(total, LIST_LEAKS);

	g_string_append_printf(out,
			       "%" PRIu64 " allocations of %" PRIu64 " bytes, %" PRIu64
			       " of them temporary\n%" PRIu64 " bytes at the peak; %" PRIu64
			       " bytes in %" PRIu64 " blocks not freed\n",
			       total->allocated.count, total->allocated.bytes,
			       total->temporary.count, total->peak, leaks.bytes, leaks.count);
	if (list != LIST_STACKS) {
		append_table(view, list, ROWS_IN_LIST, out);
		return;
	}
	for (; list <= (profile->spans->len > 1 ? LIST_SPANS : LIST_TEMPORARY); list++)
		append_table(view, list, ROWS_IN_OVERVIEW, out);
}

static int print(struct heap_view *public, const struct totals *totals)
{
	const struct view *view = (struct view *)public;
	const struct arguments *arguments = view->arguments;
	enum list list = GIVEN(arguments, LEAKS)       ? LIST_LEAKS
			 : GIVEN(arguments, TEMPORARY) ? LIST_TEMPORARY
			 : GIVEN(arguments, SPANS)     ? LIST_SPANS
						       : LIST_STACKS;
	g_autoptr(GString) out = g_string_new(nullptr);

	if (totals->lost + totals->overwritten > 0)
		say("%" PRIu64 " events were lost, so the figures for malloc are not exact; record "
		    "without --lossy",
		    totals->lost + totals->overwritten);

	if (GIVEN(arguments, JSON) || GIVEN(arguments, CSV)) {
		g_autoptr(GArray) rows = list_rows(view->profile, list);

		print_records(rows, GIVEN(arguments, JSON));
	} else {
		append_tables(view, list, out);
	}
	(void)fputs(out->str, stdout);
	if (fflush(stdout) != 0 || ferror(stdout))
		return fail(-errno, "cannot write to standard output: %s", g_strerror(errno));
	return 0;
}

static struct sink *profile_sink(struct sink *sink)
{
	return &((struct view *)sink)->profile->sink;
}

static void on_event(struct sink *sink, const struct event *event)
{
	profile_sink(sink)->event(profile_sink(sink), event);
}

static void on_thread_gone(struct sink *sink, struct thread *thread)
{
	profile_sink(sink)->thread_gone(profile_sink(sink), thread);
}

static void on_process_gone(struct sink *sink, struct process *process)
{
	profile_sink(sink)->process_gone(profile_sink(sink), process);
}

static bool finish(struct heap_view *public)
{
	struct view *view = (struct view *)public;

	malloc_profile_finish(view->profile);
	return view->profile->n_images > 0;
}

static void annotate(struct heap_view *public, struct format *copy, const struct event *event)
{
	struct view *view = (struct view *)public;

	if (!view->again) {
		view->flames.file = format_encoder(copy);
		view->again = malloc_profile_new(&view->flames.observer);
	}
	if (event)
		view->again->sink.event(&view->again->sink, event);
	else
		malloc_profile_finish(view->again);
}

static void destroy(struct heap_view *public)
{
	struct view *view = (struct view *)public;

	view->flames.observer.ended = nullptr; /* after a failure, the copy is gone */
	g_clear_pointer(&view->again, malloc_profile_free);
	malloc_profile_free(view->profile);
	g_free(view);
}

struct heap_view *heap_malloc_view(const struct arguments *arguments)
{
	struct view *view = g_new0(struct view, 1);

	view->public = (struct heap_view){ .sink = { .event = on_event,
						     .thread_gone = on_thread_gone,
						     .process_gone = on_process_gone },
					   .finish = finish,
					   .print = print,
					   .annotate = annotate,
					   .free = destroy };
	view->arguments = arguments;
	view->flames.observer.ended = malloc_flames_append;
	view->profile = malloc_profile_new(nullptr);
	return &view->public;
}
