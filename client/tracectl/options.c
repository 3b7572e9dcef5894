#include "client/tracectl/options.h"

#include <string.h>

#include "client/tracectl/values.h"
#include "proto/stats/profile.h"
#include "shm/clock.h"
#include "shm/patterns.h"

const char *mode_name(Control__Options__Mode mode)
{
	switch (mode) {
	case CONTROL__OPTIONS__MODE__RING:
		return "ring";
	case CONTROL__OPTIONS__MODE__STARTUP:
		return "startup";
	case CONTROL__OPTIONS__MODE__ENDLESS:
		return "endless";
	default:
		return "stream";
	}
}

static const char *take_session(struct arguments *arguments, char *value)
{
	arguments->session = value;
	return session_name_problem(value);
}

static const char *take_output(struct arguments *arguments, char *value)
{
	arguments->output = value;
	if (value[0] == '-' && value[1] != '\0')
		return "that looks like an option; for a file of that name put ./ in front";
	return *value ? nullptr : "expected a file name, or - for standard output";
}

static const char *take_format(struct arguments *arguments, char *value)
{
	g_autofree char *name = g_ascii_strdown(value, -1);

	arguments->gzip = g_str_has_suffix(name, ".gz");
	if (arguments->gzip)
		*strrchr(name, '.') = '\0';

	if (g_str_equal(name, "json"))
		arguments->format = CONTROL__OUTPUT__FORMAT__CHROME_JSON;
	else if (!g_str_equal(name, "perfetto") && !g_str_equal(name, "pftrace"))
		return "expected perfetto, json, perfetto.gz or json.gz";
	return nullptr;
}

static const char *add_patterns(char **list, const char *value)
{
	g_autofree char *earlier = *list;
	const char *problem = patterns_problem(value);

	*list = earlier ? g_strjoin(",", earlier, value, nullptr) : g_strdup(value);
	return problem ? problem : patterns_problem(*list);
}

static const char *take_categories(struct arguments *arguments, char *value)
{
	return add_patterns(&arguments->filter.categories, value);
}

static const char *take_fold(struct arguments *arguments, char *value)
{
	return add_patterns(&arguments->fold, value);
}

static const char *take_only(struct arguments *arguments, char *value)
{
	return add_patterns(&arguments->only, value);
}

static const char *take_depth(struct arguments *arguments, char *value)
{
	return g_ascii_string_to_unsigned(value, 10, 1, INT32_MAX, &arguments->depth, nullptr)
		       ? nullptr
		       : "expected a number of nested calls, from 1";
}

static const char *take_rotate(struct arguments *arguments, char *value)
{
	return parse_buffer_size(value, &arguments->rotate_size);
}

static const char *take_keep(struct arguments *arguments, char *value)
{
	return g_ascii_string_to_unsigned(value, 10, 1, INT32_MAX, &arguments->keep, nullptr)
		       ? nullptr
		       : "expected a number of files, from 1";
}

static void rule_free(void *rule)
{
	g_free(((Control__Rule *)rule)->name);
	g_free(rule);
}

static const char *take_save_on(struct arguments *arguments, char *value)
{
	Control__Rule *rule = g_new(Control__Rule, 1);

	if (!arguments->rules)
		arguments->rules = g_ptr_array_new_with_free_func(rule_free);
	g_ptr_array_add(arguments->rules, rule);
	return parse_rule(value, rule);
}

static const char *take_pid(struct arguments *arguments, char *value)
{
	arguments->filter.has_pid = true;
	return parse_pid(value, &arguments->filter.pid);
}

static const char *take_process(struct arguments *arguments, char *value)
{
	arguments->filter.process_glob = value;
	if (*value == '\0' || strlen(value) > PATTERNS_MAX)
		return "expected a process name, in which * and ? are wildcards";
	return nullptr;
}

static const char *take_min_duration(struct arguments *arguments, char *value)
{
	arguments->filter.has_min_duration_ns = true;
	return parse_duration(value, &arguments->filter.min_duration_ns);
}

static const char *take_mode(struct arguments *arguments, char *value)
{
	for (arguments->mode = CONTROL__OPTIONS__MODE__RING;
	     arguments->mode <= CONTROL__OPTIONS__MODE__ENDLESS; arguments->mode++)
		if (g_ascii_strcasecmp(value, mode_name(arguments->mode)) == 0)
			return nullptr;
	return "expected ring, startup or endless";
}

static const char *take_buffer(struct arguments *arguments, char *value)
{
	return parse_buffer_size(value, &arguments->buffer_size);
}

static const char *parse_nonzero_duration(const char *text, uint64_t *ret_ns)
{
	const char *problem = parse_duration(text, ret_ns);

	return problem || *ret_ns > 0 ? problem
				      : "no event fits into that; leave it out for no limit";
}

static const char *take_duration(struct arguments *arguments, char *value)
{
	return parse_nonzero_duration(value, &arguments->duration_ns);
}

static const char *take_last(struct arguments *arguments, char *value)
{
	arguments->filter.has_last_ns = true;
	return parse_nonzero_duration(value, &arguments->filter.last_ns);
}

static const char *parse_local_time(const char *text, uint64_t *ret_ns)
{
	/* Loading the time zone comes first, or it would separate the two readings. */
	g_autoptr(GTimeZone) zone = g_time_zone_new_local();
	g_autoptr(GDateTime) wall = g_date_time_new_now(zone);

	return parse_time(text, &(struct now){ wall, clock_now() }, ret_ns);
}

static const char *take_since(struct arguments *arguments, char *value)
{
	arguments->filter.has_since_ns = true;
	arguments->since_text = value;
	return parse_local_time(value, &arguments->filter.since_ns);
}

static const char *take_until(struct arguments *arguments, char *value)
{
	arguments->filter.has_until_ns = true;
	arguments->until_text = value;
	return parse_local_time(value, &arguments->filter.until_ns);
}

static const char *take_at(struct arguments *arguments, char *value)
{
	arguments->at_text = value;
	return parse_local_time(value, &arguments->at_ns);
}

static const char *parse_context(const char *text, uint64_t *ret)
{
	const char *problem = parse_id(text, ret);

	return problem || *ret != 0 ? problem
				    : "0 stands for none; leave the option out to get all events";
}

static const char *take_context(struct arguments *arguments, char *value)
{
	arguments->filter.has_context = true;
	return parse_context(value, &arguments->filter.context);
}

static const char *take_context_group(struct arguments *arguments, char *value)
{
	arguments->filter.has_context_group = true;
	return parse_context(value, &arguments->filter.context_group);
}

static const char *take_by(struct arguments *arguments, char *value)
{
	g_auto(GStrv) words = g_strsplit(value, ",", -1);

	for (char **word = words; *word; word++)
		if (g_ascii_strcasecmp(g_strstrip(*word), "thread") == 0)
			arguments->grouping |= GROUP_BY_PROCESS | GROUP_BY_THREAD;
		else if (g_ascii_strcasecmp(*word, "process") == 0)
			arguments->grouping |= GROUP_BY_PROCESS;
		else if (g_ascii_strcasecmp(*word, "context") == 0)
			arguments->grouping |= GROUP_BY_CONTEXT;
		else
			return "expected thread, process or context, or two as in process,context";
	return *words ? nullptr : "expected thread, process or context";
}

static const char *take_baseline(struct arguments *arguments, char *value)
{
	arguments->baseline = value;
	return *value ? nullptr : "expected the trace to compare with";
}

static const char *take_fail_above(struct arguments *arguments, char *value)
{
	return parse_percentage(value, &arguments->fail_above);
}

static const char *take_interval(struct arguments *arguments, char *value)
{
	const char *problem = parse_duration(value, &arguments->interval_ns);

	return problem || arguments->interval_ns >= 10 * NS_PER_MS ? problem : "the least is 10ms";
}

static const char *take_snapshots(struct arguments *arguments, char *value)
{
	return g_ascii_string_to_unsigned(value, 10, 1, UINT64_MAX, &arguments->snapshots, nullptr)
		       ? nullptr
		       : "expected a number from 1 up";
}

const char *const sort_key_names[SORT_KEY_COUNT] = {
	"self", "total", "rate", "p99", "max", "name"
};

static const char *take_sort(struct arguments *arguments, char *value)
{
	for (arguments->sort = 0; arguments->sort < SORT_KEY_COUNT; arguments->sort++)
		if (g_ascii_strcasecmp(value, sort_key_names[arguments->sort]) == 0)
			return nullptr;
	return "expected self, total, rate, p99, max or name";
}

const struct option_info option_table[OPTION_COUNT] = {
	[OPTION_SESSION] = { 's', "session", "NAME", "which of your sessions", take_session },
	[OPTION_OUTPUT] = { 'o', "output", "FILE", "- is stdout; .json is Chrome JSON, .gz gzips",
			    take_output },
	[OPTION_FORMAT] = { 0, "format", "FORMAT", "perfetto, json, perfetto.gz or json.gz",
			    take_format },
	[OPTION_COMPRESS] = { 'z', "compress", nullptr, "compressed packets, which Perfetto opens",
			      nullptr },
	[OPTION_JSON] = { 0, "json", nullptr, "print JSON, for programs", nullptr },
	[OPTION_CSV] = { 0, "csv", nullptr, "print CSV, for spreadsheets", nullptr },
	[OPTION_CATEGORIES] = { 'c', "categories", "PATTERNS",
				"only these, as in 'db*,net,-db.pool'", take_categories },
	[OPTION_PID] = { 'p', "pid", "PID", "only that process and its descendants", take_pid },
	[OPTION_PROCESS] = { 0, "process", "GLOB", "only processes with such a name",
			     take_process },
	[OPTION_MIN_DURATION] = { 0, "min-duration", "DURATION",
				  "leave out shorter spans, as in 50us", take_min_duration },
	[OPTION_MODE] = { 0, "mode", "MODE", "keep newest (ring), first (startup), all (endless)",
			  take_mode },
	[OPTION_BUFFER] = { 'b', "buffer-size", "SIZE", "memory for events (default 64M)",
			    take_buffer },
	[OPTION_DURATION] = { 't', "duration", "DURATION", "stop by itself after that, as in 30s",
			      take_duration },
	[OPTION_CPU_TIME] = { 0, "cpu-time", nullptr, "record each span's thread CPU time",
			      nullptr },
	[OPTION_SCHED] = { 0, "sched", nullptr, "record when threads ran, slept and were preempted",
			   nullptr },
	[OPTION_FOLD] = { 0, "fold", "PATTERNS",
			  "sum these categories' spans into the enclosing one", take_fold },
	[OPTION_ROTATE] = { 0, "rotate", "SIZE",
			    "a series of files that large, in the folder of -o", take_rotate },
	[OPTION_SAVE_ON] = { 0, "save-on", "RULE",
			     "a file in that folder on NAME, 'NAME>20ms' or crash", take_save_on },
	[OPTION_KEEP] = { 0, "keep", "N", "delete all but the last N files of the series",
			  take_keep },
	[OPTION_LOSSY] = { 0, "lossy", nullptr, "drop events rather than make COMMAND wait",
			   nullptr },
	[OPTION_SYSTRACE] = { 0, "systrace", nullptr, "also write to the kernel's trace_marker",
			      nullptr },
	[OPTION_HEAP] = { 0, "heap", nullptr, "every malloc and new, with its call stack",
			  nullptr },
	[OPTION_FUNCTIONS] = { 0, "functions", nullptr,
			       "every call in code with -finstrument-functions", nullptr },
	[OPTION_ONLY] = { 0, "only", "PATTERNS", "only these functions, as in 'db_*,-db_hash'",
			  take_only },
	[OPTION_DEPTH] = { 0, "depth", "N", "only the outermost N levels of them", take_depth },
	[OPTION_LAST] = { 0, "last", "DURATION", "only the end of the recording, as in 5s",
			  take_last },
	[OPTION_SINCE] = { 0, "since", "TIME", "from 14:03:07.5, ISO 8601 or a trace timestamp",
			   take_since },
	[OPTION_UNTIL] = { 0, "until", "TIME", "up to such a time", take_until },
	[OPTION_CONTEXT] = { 0, "context", "ID", "only events labelled with that context",
			     take_context },
	[OPTION_CONTEXT_GROUP] = { 0, "context-group", "ID",
				   "only events of that group of contexts", take_context_group },
	[OPTION_BY] = { 0, "by", "GROUP", "a table for each thread, process or context", take_by },
	[OPTION_TREE] = { 0, "tree", nullptr, "a call tree", nullptr },
	[OPTION_STACKS] = { 0, "stacks", nullptr, "folded stacks, for flame graph tools", nullptr },
	[OPTION_BASELINE] = { 0, "baseline", "FILE", "show what changed since that trace",
			      take_baseline },
	[OPTION_FAIL_ABOVE] = { 0, "fail-above", "PERCENT",
				"fail if a span is that much slower, or is gone", take_fail_above },
	[OPTION_INTERVAL] = { 'i', "interval", "DURATION", "what each table covers (default 1s)",
			      take_interval },
	[OPTION_SNAPSHOTS] = { 'n', "snapshots", "COUNT", "print that many plain tables, and exit",
			       take_snapshots },
	[OPTION_SORT] = { 0, "sort", "COLUMN", "self, total, rate, p99, max or name", take_sort },
	[OPTION_LEAKS] = { 0, "leaks", nullptr, "only blocks from malloc that were not freed",
			   nullptr },
	[OPTION_TEMPORARY] = { 0, "temporary", nullptr, "only blocks that were freed at once",
			       nullptr },
	[OPTION_SPANS] = { 0, "spans", nullptr, "malloc by enclosing span, not by call stack",
			   nullptr },
	[OPTION_OBJECTS] = { 0, "objects", nullptr, "list each object and when it died", nullptr },
	[OPTION_COLLECTIONS] = { 0, "collections", nullptr, "list each collection", nullptr },
	[OPTION_TIMELINE] = { 0, "timeline", nullptr, "list reachable and occupied bytes over time",
			      nullptr },
	[OPTION_AT] = { 0, "at", "TIME", "the object graph then, not at the peak", take_at },
	[OPTION_HELP] = { 'h', "help", nullptr, "show this help", nullptr },
	[OPTION_VERSION] = { 'V', "version", nullptr, "show the version", nullptr },
};
