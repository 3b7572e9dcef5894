/* One profile as a table, a call tree, records or folded stacks. */
#include "client/tracectl/report_print.h"

#include <inttypes.h>

#include "client/tracectl/report_records.h"
#include "client/tracectl/report_text.h"
#include "proto/text/terminal.h"

enum {
	WIDE = 120,        /* a terminal with room for more columns */
	STATES_WIDTH = 40, /* that the split of the total takes */
	INDENT_MAX = 10,   /* deeper levels of a tree are numbered */
};

/* Async spans, those of fibers and folded ones have no one thread to ask. */
static bool is_split(const struct row *row)
{
	return row_is_timed(row) && row->splits;
}

static uint64_t time_in(const struct row *row, enum state_kind kind)
{
	return split_part(row->splits ? &row->splits->total : &(struct split){ 0 }, kind,
			  row->total_ns);
}

/* ---- Tables ---- */

struct layout {
	bool percentiles, wide;
	bool states, unknown; /* columns that split the total */
	unsigned grouping;
	int width, count_width, max_at_width;
	uint64_t self_ns; /* of all rows */
	GString *line;
};

struct cells {
	const char *self, *share, *total, *count, *p50, *p99, *max, *max_at;
	const char *states[STATE_KINDS];
};

static void append_cells(const struct layout *layout, struct cells cells)
{
	GString *line = layout->line;

	g_string_append_printf(line, "%6s  %6s  %6s  ", cells.self, cells.share, cells.total);
	if (layout->states)
		g_string_append_printf(line, "%7s  %9s  %8s  ", cells.states[STATE_RUNNING],
				       cells.states[STATE_PREEMPTED], cells.states[STATE_SLEEPING]);
	if (layout->unknown)
		g_string_append_printf(line, "%7s  ", cells.states[STATE_UNKNOWN]);
	g_string_append_printf(line, "%*s  ", layout->count_width, cells.count);
	if (layout->percentiles)
		g_string_append_printf(line, "%6s  %6s  %6s  ", cells.p50, cells.p99, cells.max);
	if (layout->wide)
		g_string_append_printf(line, "%*s  ", layout->max_at_width, cells.max_at);
}

static void print_heading(const struct layout *layout, const struct row *root, bool first)
{
	g_autofree char *title = group_title(root->group, layout->grouping, true);

	if (!first)
		print_line(layout->line);
	if (layout->grouping) {
		append_fitted(layout->line, title, WIDTH_UNLIMITED);
		g_string_append_printf(layout->line, ": %s, %s",
				       phrase_time((double)root->subtree_ns).text,
				       phrase_share(root->subtree_ns, layout->self_ns).text);
		print_line(layout->line);
	}
	append_cells(layout, (struct cells){ "SELF",
					     "SHARE",
					     "TOTAL",
					     "COUNT",
					     "P50",
					     "P99",
					     "MAX",
					     "MAX_AT",
					     { "UNKNOWN", "RUNNING", "PREEMPTED", "SLEEPING" } });
	g_string_append(layout->line, "CATEGORY/NAME");
	print_line(layout->line);
}

static void print_row(const struct layout *layout, const struct row *row)
{
	const struct phrase none = { "-" };
	bool dated = layout->wide && row_is_timed(row);
	struct phrase self = row->count ? phrase_time((double)row->self_ns) : none;
	struct phrase max_at = dated ? phrase_new("%" PRIu64, row->max_at) : none;
	GString *line = layout->line;
	struct phrase states[STATE_KINDS];

	for (enum state_kind kind = 0; kind < STATE_KINDS; kind++)
		states[kind] = is_split(row) ? phrase_time((double)time_in(row, kind)) : none;
	append_cells(layout, (struct cells){
				     .self = self.text,
				     .share = phrase_share(row->subtree_ns, layout->self_ns).text,
				     .total = phrase_total(row).text,
				     .count = phrase_new("%" PRIu64, row->count).text,
				     .p50 = phrase_percentile(row, 50).text,
				     .p99 = phrase_percentile(row, 99).text,
				     .max = phrase_percentile(row, 100).text,
				     .max_at = max_at.text,
				     .states = { states[0].text, states[1].text, states[2].text,
						 states[3].text },
			     });
	for (unsigned level = 1; level < MIN(row->depth, INDENT_MAX); level++)
		g_string_append(line, "  ");
	if (row->depth > INDENT_MAX)
		g_string_append_printf(line, "%u: ", row->depth - 1);
	append_span_name(line, row->name, layout->width - (int)line->len);
	print_line(line);
}

static void print_table(const struct arguments *arguments, const GPtrArray *rows, bool has_states)
{
	g_autoptr(GString) line = g_string_new(NULL);
	struct layout layout = {
		.states = has_states,
		.grouping = arguments->grouping,
		.width = output_width(),
		.count_width = sizeof("COUNT") - 1,
		.max_at_width = sizeof("MAX_AT") - 1,
		.line = line,
	};

	layout.wide =
		layout.width >= WIDE + has_states * STATES_WIDTH && layout.width != WIDTH_UNLIMITED;
	layout.percentiles =
		GIVEN(arguments, TREE) ? layout.wide : !has_states || layout.width >= WIDE;
	for (unsigned i = 0; i < rows->len; i++) {
		const struct row *row = rows->pdata[i];

		layout.self_ns += row->self_ns;
		layout.unknown |= is_split(row) && time_in(row, STATE_UNKNOWN) > 0;
		layout.count_width = MAX(layout.count_width, digits_in(row->count));
		if (row_is_timed(row))
			layout.max_at_width = MAX(layout.max_at_width, digits_in(row->max_at));
	}
	for (unsigned i = 0; i < rows->len; i++) {
		const struct row *row = rows->pdata[i];

		if (row->name)
			print_row(&layout, row);
		else
			print_heading(&layout, row, i == 0);
	}
}

/* ---- Folded stacks ---- */

/* The format has no quoting, so whatever its readers would take for syntax is changed. */
static void append_frame(GString *out, const char *text)
{
	g_autoptr(GString) frame = g_string_new(NULL);
	char *space;

	terminal_append(frame, (struct text){ text, strlen(text) });
	g_string_replace(frame, ";", "\\x3b", 0);

	/* A second number at the end of a line makes it a differential one. */
	space = strrchr(frame->str, ' ');
	if (space && space[1 + strspn(space + 1, "0123456789.")] == '\0')
		*space = '_';
	if (frame->len == 0 || frame->str[0] == '#' || frame->str[0] == ' ')
		g_string_prepend_c(frame, '_');

	g_string_append_printf(out, "%s%s", out->len > 0 ? ";" : "", frame->str);
}

static void append_path(GString *out, const struct row *row)
{
	g_autoptr(GString) name = g_string_new(NULL);

	if (row->depth > 1)
		append_path(out, row->parent);
	append_span_name(name, row->name, WIDTH_UNLIMITED);
	append_frame(out, name->str);
}

/* A last frame tells the states apart. Folded children leave no word on which were theirs. */
static void print_stack(GString *line, const struct row *row)
{
	const struct split *self = row->splits ? &row->splits->self : NULL;
	g_autofree char *path = NULL;

	if (!self || split_known(self) == 0 || split_known(self) > row->self_ns) {
		g_string_append_printf(line, " %" PRIu64, row->self_ns);
		print_line(line);
		return;
	}

	path = g_strdup(line->str);
	for (enum state_kind kind = 0; kind < STATE_KINDS; kind++) {
		uint64_t ns = split_part(self, kind, row->self_ns);

		if (ns > 0) {
			g_string_printf(line, "%s;[%s] %" PRIu64, path, state_name(kind), ns);
			print_line(line);
		}
	}
}

static void print_stacks(const struct arguments *arguments, const GPtrArray *rows)
{
	g_autoptr(GString) line = g_string_new(NULL);

	for (unsigned i = 0; i < rows->len; i++) {
		const struct row *row = rows->pdata[i];

		if (row->count == 0)
			continue;
		if (arguments->grouping) {
			g_autofree char *title = group_title(row->group, arguments->grouping, true);

			append_frame(line, title);
		}
		append_path(line, row);
		print_stack(line, row);
	}
}

/* ---- Records ---- */

static void add_record(struct records *records, const struct arguments *arguments,
		       const struct row *row, bool has_states)
{
	bool timed = row_is_timed(row);

	records_text(records, "category", row->name->category.bytes);
	records_text(records, "name", row->name->name.bytes);
	records_count(records, "count", true, row->count);
	records_count(records, "total_ns", timed, row->total_ns);
	records_count(records, "self_ns", true, row->self_ns);
	records_count(records, "p50_ns", timed, timed ? row_percentile(row, 50) : 0);
	records_count(records, "p99_ns", timed, timed ? row_percentile(row, 99) : 0);
	records_count(records, "max_ns", timed, row->max_ns);
	records_count(records, "max_at", timed, row->max_at);
	if (has_states) {
		for (enum state_kind kind = STATE_RUNNING; kind < STATE_KINDS; kind++)
			records_count(records, phrase_new("%s_ns", state_name(kind)).text,
				      is_split(row), time_in(row, kind));
		records_count(records, "unknown_ns", timed, time_in(row, STATE_UNKNOWN));
	}
	records_group(records, row->group, arguments->grouping, true);

	if (GIVEN(arguments, TREE)) {
		g_autoptr(GString) path = g_string_new(NULL);

		append_path(path, row);
		records_count(records, "depth", true, row->depth - 1);
		records_text(records, "path", path->str);
	}
	records_next(records);
}

static void print_records(const struct arguments *arguments, const GPtrArray *rows, bool has_states)
{
	struct records records;

	records_start(&records, GIVEN(arguments, JSON));
	for (unsigned i = 0; i < rows->len; i++)
		if (((const struct row *)rows->pdata[i])->name)
			add_record(&records, arguments, rows->pdata[i], has_states);
	records_finish(&records);
}

void report_print(const struct arguments *arguments, struct profile *profile, bool has_states)
{
	g_autoptr(GPtrArray) rows = profile_outline(profile);

	if (GIVEN(arguments, STACKS))
		print_stacks(arguments, rows);
	else if (GIVEN(arguments, CSV) || GIVEN(arguments, JSON))
		print_records(arguments, rows, has_states);
	else
		print_table(arguments, rows, has_states);
}
