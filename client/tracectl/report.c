/* `tracectl report`: sums up the spans of trace files, and says what the sums leave out. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/tracectl/commands.h"
#include "client/tracectl/input.h"
#include "client/tracectl/message.h"
#include "client/tracectl/report_print.h"
#include "proto/stats/stats.h"

enum {
	CATEGORIES_NAMED = 12
};

struct trace {
	const char *name;
	struct profile *profile;
	struct omissions omissions;
	struct read_result read;
};

struct summing {
	struct read_options asked;
	struct stats *stats;
};

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static char *list_categories(const struct profile *profile)
{
	g_autoptr(GPtrArray) categories = profile_categories(profile);
	GString *list = g_string_new(nullptr);

	for (unsigned i = 0; i < MIN(categories->len, CATEGORIES_NAMED); i++)
		g_string_append_printf(list, "%s'%s'", i ? ", " : "", (char *)categories->pdata[i]);
	if (categories->len > CATEGORIES_NAMED)
		g_string_append_printf(list, " and %u more", categories->len - CATEGORIES_NAMED);
	return g_string_free(list, false);
}

/* Blames the filter that spans came closest to passing. */
static char *why_no_spans(const struct arguments *arguments, const struct trace *trace)
{
	const struct omissions *left_out = &trace->omissions;

	if (left_out->too_short > 0 || left_out->folded_unmeasured > 0)
		return g_strdup_printf("none is known to have lasted %s; lower --min-duration",
				       phrase_duration(arguments->filter.min_duration_ns).text);
	if (left_out->outside_window > 0)
		return g_strdup_printf("none ends in that time, only from %" PRIu64 " to %" PRIu64
				       "; widen --since, --until or --last",
				       left_out->first_end, left_out->last_end);
	if (left_out->other_context > 0)
		return g_strdup("none has that context; '--by context' shows those that occur");
	if (left_out->open > 0 || left_out->truncated > 0)
		return g_strdup("only spans with a recorded end count; record until they finish");
	if (left_out->other_category > 0) {
		g_autofree char *categories = list_categories(trace->profile);

		return g_strdup_printf("-c '%s' selects none of their categories: %s",
				       arguments->filter.categories, categories);
	}
	if (GIVEN(arguments, PID) || GIVEN(arguments, PROCESS))
		return g_strdup_printf(
			"no process with spans matches %s; '--by process' lists them",
			GIVEN(arguments, PID) ? "-p" : "--process");
	if (trace->read.totals.events > 0)
		return g_strdup("it has only instants and counters; open it in the Perfetto UI");
	return g_strdup("it has no events; record it again, and see what tracectl says then");
}

static void say_what_is_missing(const struct trace *trace)
{
	const struct omissions *left_out = &trace->omissions;
	const struct totals *totals = &trace->read.totals;

	for (unsigned i = 0; i < trace->read.omissions->len; i++) {
		struct omission omission = g_array_index(trace->read.omissions, struct omission, i);

		if (omission.may_be_spans)
			say("%s: left out %s (%" PRIu64 ")", trace->name, omission.what,
			    omission.count);
	}
	if (totals->lost > 0)
		say("%s: %" PRIu64 " event%s lost while recording; counts are too low, and the "
		    "time of lost spans shows as their parents' own",
		    trace->name, totals->lost, plural(totals->lost));
	if (left_out->has_lost_switches)
		say("%s: context switches were lost while recording; that time is split as unknown",
		    trace->name);
	if (totals->overwritten > 0)
		say("%s: %" PRIu64 " earlier event%s overwritten; spans that began before then "
		    "have too much self time",
		    trace->name, totals->overwritten, plural(totals->overwritten));
	if (left_out->open > 0 || left_out->truncated > 0)
		say("%s: left out %" PRIu64 " open and %" PRIu64 " truncated spans", trace->name,
		    left_out->open, left_out->truncated);
	if (totals->too_deep > 0)
		say("%s: left out %" PRIu64 " span%s nested over %d deep", trace->name,
		    totals->too_deep, plural(totals->too_deep), TRACK_DEPTH_MAX);
	if (left_out->folded_unmeasured > 0)
		say("%s: left out %" PRIu64 " folded span%s, since --min-duration needs durations",
		    trace->name, left_out->folded_unmeasured, plural(left_out->folded_unmeasured));
}

/* Puts the window into the accumulator's filter, and leaves the reader's alone. */
static char *place_window(const void *context, const struct origin *origin, uint64_t end,
			  struct filter *unused G_GNUC_UNUSED)
{
	const struct summing *summing = context;
	const struct read_options *asked = &summing->asked;
	struct filter filter = asked->filter;
	char *problem = asked->window ? asked->window(asked->window_context, origin, end, &filter)
				      : nullptr;

	if (asked->last)
		filter.since = end - MIN(end, asked->last);
	stats_set_window(summing->stats, filter.since, filter.until);
	return problem;
}

static int sum_up(const struct arguments *arguments, char *const *paths, struct trace *trace)
{
	struct summing summing = { .asked = input_options(arguments) };
	struct read_options options = {
		/* Self times need every span of a process, so the other filters come later. */
		.filter = { .until = UINT64_MAX,
			    .pid = summing.asked.filter.pid,
			    .process_glob = summing.asked.filter.process_glob },
		.any_order = true,
		.wants_argument = stats_wants_argument,
		.window = summing.asked.window || summing.asked.last ? place_window : nullptr,
		.window_context = &summing,
	};
	int r;

	summing.stats = stats_new(&(struct stats_options){
		.filter = summing.asked.filter,
		.grouping = arguments->grouping,
		.tree = GIVEN(arguments, TREE) || GIVEN(arguments, STACKS),
	});
	r = input_read(paths, &options, stats_sink(summing.stats), &trace->read);

	trace->profile = stats_take(summing.stats);
	trace->omissions = stats_omissions(summing.stats);
	stats_free(summing.stats);
	return r;
}

static int read_trace(const struct arguments *arguments, char *const *paths, struct trace *trace)
{
	g_autoptr(GPtrArray) rows = nullptr;
	g_autofree char *why = nullptr;
	int r = sum_up(arguments, paths, trace);

	if (r < 0)
		return r;

	trace->name = paths[1] ? "the files" : g_str_equal(*paths, "-") ? "standard input" : *paths;
	say_what_is_missing(trace);
	rows = profile_rows(trace->profile);
	if (rows->len > 0)
		return 0;

	why = why_no_spans(arguments, trace);
	return fail(-ENODATA, "no spans to report in %s: %s", trace->name, why);
}

int command_report(const struct arguments *arguments)
{
	char *const baseline[] = { arguments->baseline, nullptr };
	struct trace old = { 0 }, new = {};
	int r = *baseline ? read_trace(arguments, baseline, &old) : 0;

	if (r == 0)
		r = read_trace(arguments, arguments->operands, &new);
	if (r == 0 && *baseline)
		r = report_changes(arguments, old.profile, new.profile,
				   old.omissions.has_states && new.omissions.has_states);
	else if (r == 0)
		report_print(arguments, new.profile, new.omissions.has_states);

	read_result_clear(&old.read);
	read_result_clear(&new.read);
	profile_free(old.profile);
	profile_free(new.profile);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
