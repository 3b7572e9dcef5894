/* One profile as a table, a call tree, records or folded stacks. */
#include "client/tracectl/report_print.h"

#include <inttypes.h>
#include <stdio.h>

#include "client/tracectl/report_group.h"
#include "client/tracectl/report_path.h"
#include "client/tracectl/report_text.h"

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
	return split_part(row->splits ? &row->splits->total : &(struct split){}, kind,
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

	append_cell(line, cells.self, TIME_WIDTH);
	append_cell(line, cells.share, TIME_WIDTH);
	append_cell(line, cells.total, TIME_WIDTH);
	if (layout->states) {
		append_cell(line, cells.states[STATE_RUNNING], sizeof("RUNNING") - 1);
		append_cell(line, cells.states[STATE_PREEMPTED], sizeof("PREEMPTED") - 1);
		append_cell(line, cells.states[STATE_SLEEPING], sizeof("SLEEPING") - 1);
	}
	if (layout->unknown)
		append_cell(line, cells.states[STATE_UNKNOWN], sizeof("UNKNOWN") - 1);
	append_cell(line, cells.count, layout->count_width);
	if (layout->percentiles) {
		append_cell(line, cells.p50, TIME_WIDTH);
		append_cell(line, cells.p99, TIME_WIDTH);
		append_cell(line, cells.max, TIME_WIDTH);
	}
	if (layout->wide)
		append_cell(line, cells.max_at, layout->max_at_width);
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
	struct phrase max_at = dated ? phrase_count(row->max_at) : none;
	GString *line = layout->line;
	struct phrase states[STATE_KINDS];

	for (enum state_kind kind = 0; kind < STATE_KINDS; kind++)
		states[kind] = is_split(row) ? phrase_time((double)time_in(row, kind)) : none;
	append_cells(layout, (struct cells){
				     .self = self.text,
				     .share = phrase_share(row->subtree_ns, layout->self_ns).text,
				     .total = phrase_total(row).text,
				     .count = phrase_count(row->count).text,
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
	g_autoptr(GString) line = g_string_new(nullptr);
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

/* A last frame tells the states apart. Folded children leave no word on which were theirs. */
static void print_stack(const char *path, const struct row *row)
{
	const struct split *self = row->splits ? &row->splits->self : nullptr;

	if (!self || split_known(self) == 0 || split_known(self) > row->self_ns) {
		printf("%s %" PRIu64 "\n", path, row->self_ns);
		return;
	}
	for (enum state_kind kind = 0; kind < STATE_KINDS; kind++) {
		uint64_t ns = split_part(self, kind, row->self_ns);

		if (ns > 0)
			printf("%s;[%s] %" PRIu64 "\n", path, state_name(kind), ns);
	}
}

static void print_stacks(const struct arguments *arguments, const GPtrArray *rows)
{
	struct call_path path;

	call_path_init(&path);
	for (unsigned i = 0; i < rows->len; i++) {
		const struct row *row = rows->pdata[i];

		call_path_enter(&path, row, arguments->grouping);
		if (row->count > 0)
			print_stack(path.text->str, row);
	}
	call_path_free(&path);
}

/* ---- Records ---- */

static void add_sums(struct records *records, const struct row *row, bool has_states)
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
}

static void print_records(const struct arguments *arguments, const GPtrArray *rows, bool has_states)
{
	struct records records;
	struct call_path path;

	records_start(&records, GIVEN(arguments, JSON));
	call_path_init(&path);
	for (unsigned i = 0; i < rows->len; i++) {
		const struct row *row = rows->pdata[i];

		if (GIVEN(arguments, TREE))
			call_path_enter(&path, row, 0);
		if (!row->name)
			continue;

		add_sums(&records, row, has_states);
		group_fields(&records, row->group, arguments->grouping, true);
		if (GIVEN(arguments, TREE)) {
			records_count(&records, "depth", true, row->depth - 1);
			records_text(&records, "path", path.text->str);
		}
		records_next(&records);
	}
	call_path_free(&path);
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
