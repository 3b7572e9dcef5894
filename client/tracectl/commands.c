#include "client/tracectl/commands.h"

#include "client/tracectl/series.h"

static const char *sched_problem(const struct arguments *arguments)
{
	return GIVEN(arguments, SCHED) && arguments->format != CONTROL__OUTPUT__FORMAT__PERFETTO
		       ? "JSON has no room for what --sched records; write Perfetto's format, or "
			 "use --cpu-time"
		       : nullptr;
}

static const char *start_problem(const struct arguments *arguments)
{
	if (arguments->output && GIVEN(arguments, MODE))
		return "-o streams to a file and --mode keeps events in memory; leave out -o, and "
		       "write the file with 'tracectl dump -o FILE'";
	if (!arguments->output && GIVEN(arguments, FORMAT))
		return "--format needs -o; a session in memory gets its format from 'tracectl "
		       "dump'";
	return sched_problem(arguments);
}

static const char *stop_problem(const struct arguments *arguments)
{
	if (!arguments->output && arguments->given & FILE_OPTIONS)
		return "stop writes no file without -o, so --format and -z need it";
	return nullptr;
}

static const char *set_problem(const struct arguments *arguments)
{
	return GIVEN(arguments, CATEGORIES) ? nullptr : "set needs the new categories: -c PATTERNS";
}

static const char *series_problem(const struct arguments *arguments)
{
	if (GIVEN(arguments, LAST) && !GIVEN(arguments, SAVE_ON))
		return "--last needs --save-on, whose files it makes reach back that far";
	if (!series_is_wanted(arguments))
		return GIVEN(arguments, KEEP) ? "--keep needs --rotate or --save-on" : nullptr;

	if (GIVEN(arguments, ROTATE) && GIVEN(arguments, SAVE_ON))
		return "--rotate writes everything and --save-on only around matches; give one of "
		       "them";
	if (GIVEN(arguments, MODE) &&
	    (GIVEN(arguments, ROTATE) || arguments->mode != CONTROL__OPTIONS__MODE__RING))
		return "--rotate streams and --save-on keeps a ring; leave out --mode";
	if (!arguments->output || g_str_equal(arguments->output, "-"))
		return "--rotate and --save-on write several files; name a folder for them with -o";
	return nullptr;
}

static const char *record_heap_problem(const struct arguments *arguments)
{
	if (!arguments->operands)
		return "--heap needs a COMMAND, since it preloads a library into it";
	if (arguments->format != CONTROL__OUTPUT__FORMAT__PERFETTO)
		return "JSON has no room for what --heap records; give -o a name like heap.pftrace";
	if (series_is_wanted(arguments) || GIVEN(arguments, MODE))
		return "--heap names each call stack once, and so streams to one whole file; leave "
		       "out "
		       "--mode, --rotate and --save-on";
	return series_problem(arguments);
}

static const char *record_problem(const struct arguments *arguments)
{
	if (arguments->operands && GIVEN(arguments, PID))
		return "-p picks a running process and COMMAND starts a new one; give one of them";
	if (!arguments->operands && GIVEN(arguments, LOSSY))
		return "--lossy needs a COMMAND; programs never wait for any other recording";
	if (!arguments->operands && GIVEN(arguments, FUNCTIONS))
		return "--functions needs a COMMAND, since it preloads a library into it";
	if (!GIVEN(arguments, FUNCTIONS) && (GIVEN(arguments, ONLY) || GIVEN(arguments, DEPTH)))
		return "--only and --depth choose among the calls that --functions records; add it";
	if (sched_problem(arguments))
		return sched_problem(arguments);
	return GIVEN(arguments, HEAP) ? record_heap_problem(arguments) : series_problem(arguments);
}

static const char *report_problem(const struct arguments *arguments)
{
	if (!arguments->operands)
		return "report needs a FILE; write one with 'tracectl record' or 'tracectl dump'";
	if (GIVEN(arguments, CSV) + GIVEN(arguments, JSON) + GIVEN(arguments, STACKS) > 1)
		return "--csv, --json and --stacks are different formats; give one of them";
	if (GIVEN(arguments, FAIL_ABOVE) && !arguments->baseline)
		return "--fail-above needs --baseline, the trace to compare with";
	if (arguments->baseline && (GIVEN(arguments, TREE) || GIVEN(arguments, STACKS)))
		return "--baseline compares names and not call paths; leave out --tree and "
		       "--stacks";
	if (g_strcmp0(arguments->baseline, "-") == 0 &&
	    g_strv_contains((const char *const *)arguments->operands, "-"))
		return "standard input can be only one of the two traces";
	return nullptr;
}

static const char *heap_problem(const struct arguments *arguments)
{
	if (!arguments->operands)
		return "heap needs the FILE to read";
	if (GIVEN(arguments, LEAKS) + GIVEN(arguments, TEMPORARY) + GIVEN(arguments, SPANS) > 1)
		return "give one of --leaks, --temporary and --spans";
	if (GIVEN(arguments, JSON) && GIVEN(arguments, CSV))
		return "give one of --json and --csv";
	if ((GIVEN(arguments, JSON) || GIVEN(arguments, CSV)) &&
	    __builtin_popcountll(arguments->given & HEAP_TABLE_OPTIONS) > 1)
		return "--csv and --json print one table; give one of --objects, --collections and "
		       "--timeline";
	if (!arguments->output)
		return arguments->given & (FILE_OPTIONS | OPTION_BIT(AT))
			       ? "--at and -z need the file to write: -o OUT"
			       : nullptr;
	if (arguments->format != CONTROL__OUTPUT__FORMAT__PERFETTO)
		return "JSON has no room for heap graphs; give -o a name like heap.pftrace";
	if (g_str_equal(arguments->output, "-") ||
	    g_strv_contains((const char *const *)arguments->operands, "-"))
		return "with -o, heap reads FILE twice and prints its tables; name files, not -";
	return nullptr;
}

const struct command command_table[] = {
	{
		.name = "record",
		.run = command_record,
		.options = SESSION_OPTIONS | FILE_OPTIONS | OPTION_BIT(MODE) | OPTION_BIT(LOSSY) |
			   OPTION_BIT(SYSTRACE) | OPTION_BIT(HEAP) | OPTION_BIT(FOLD) |
			   OPTION_BIT(ROTATE) | OPTION_BIT(SAVE_ON) | OPTION_BIT(KEEP) |
			   OPTION_BIT(LAST) | OPTION_BIT(FUNCTIONS) | OPTION_BIT(ONLY) |
			   OPTION_BIT(DEPTH) | OPTION_BIT(SCHED),
		.operands = "[[--] COMMAND...]",
		.summary = "record a command, or all programs until Ctrl-C",
		.description = "With a COMMAND, records it and its descendants on a private "
			       "daemon, losing\n"
			       "nothing, and exits with its status. Without, records on the "
			       "running daemon\n"
			       "until Ctrl-C. Events stream to the file, or with --mode are "
			       "written at the\n"
			       "end. Without -o the file gets a dated name.",
		.problem = record_problem,
	},
	{
		.name = "start",
		.run = command_start,
		.options = SESSION_OPTIONS | FILE_OPTIONS | OPTION_BIT(MODE) | OPTION_BIT(FOLD) |
			   OPTION_BIT(SCHED),
		.summary = "start a session in the background",
		.description =
			"Starts a session and returns once it records. It keeps events in memory\n"
			"for 'tracectl dump', or with -o streams them to the file.",
		.problem = start_problem,
	},
	{
		.name = "dump",
		.run = command_dump,
		.options = OPTION_BIT(SESSION) | FILE_OPTIONS | FILTER_OPTIONS,
		.summary = "write what a session holds; recording goes on",
		.description =
			"Writes what a session holds in memory, running or stopped, and changes\n"
			"nothing. Without -o the file gets a dated name.",
	},
	{
		.name = "stop",
		.run = command_stop,
		.options = OPTION_BIT(SESSION) | FILE_OPTIONS,
		.summary = "stop a session",
		.description =
			"Stops a session and returns once its file is complete. Events in memory\n"
			"are kept for 'tracectl dump'; -o writes them at once.",
		.problem = stop_problem,
	},
	{
		.name = "clear",
		.run = command_clear,
		.options = OPTION_BIT(SESSION),
		.summary = "discard what a session holds",
		.description = "Empties a session's buffer. A stopped session goes away.",
	},
	{
		.name = "set",
		.run = command_set,
		.options = OPTION_BIT(SESSION) | OPTION_BIT(CATEGORIES),
		.summary = "change the categories of a running session",
		.description = "Replaces the categories of a running session with those of -c.",
		.problem = set_problem,
	},
	{
		.name = "status",
		.run = command_status,
		.options = OPTION_BIT(SESSION) | OPTION_BIT(JSON),
		.summary = "list sessions, processes and categories",
		.description =
			"Lists sessions with their events kept, overwritten and lost, the traced\n"
			"processes, and the categories that those have reached.",
	},
	{
		.name = "tail",
		.run = command_tail,
		.options = SESSION_OPTIONS | OPTION_BIT(JSON),
		.summary = "print events as they happen",
		.description = "Prints events as they happen, one a line, until Ctrl-C.",
	},
	{
		.name = "convert",
		.run = command_convert,
		.options = FILE_OPTIONS | FILTER_OPTIONS,
		.operands = "FILE...",
		.summary = "change a trace's format, cut it, or merge several",
		.description =
			"Reads Perfetto or Chrome JSON traces of any writer, plain or compressed,\n"
			"and writes them as one. Hosts are aligned by wall clock and kept apart, "
			"and\n"
			"a rotated series is joined. --last counts from the end of the traces. "
			"What\n"
			"cannot be carried over is listed. Without -o the file gets a dated name.",
		.problem = convert_problem,
	},
	{
		.name = "top",
		.run = command_top,
		.options = OPTION_BIT(SESSION) | SELECTION_OPTIONS | OPTION_BIT(BUFFER) |
			   OPTION_BIT(DURATION) | OPTION_BIT(INTERVAL) | OPTION_BIT(SNAPSHOTS) |
			   OPTION_BIT(SORT),
		.summary = "show where the time goes now",
		.description =
			"Shows the spans that ended in the last interval, and what each thread is\n"
			"inside. Keys: s sorts, / filters, space pauses, q quits. Piped, it "
			"prints\n"
			"plain snapshots.",
	},
	{
		.name = "report",
		.run = command_report,
		.options = FILTER_OPTIONS | OPTION_BIT(JSON) | OPTION_BIT(CSV) | OPTION_BIT(BY) |
			   OPTION_BIT(TREE) | OPTION_BIT(STACKS) | OPTION_BIT(BASELINE) |
			   OPTION_BIT(FAIL_ABOVE),
		.operands = "FILE...",
		.summary = "sum up the spans of a trace, or compare two traces",
		.description =
			"Prints the count, self time, total and percentiles of each category and\n"
			"name. Self time is a span's duration less its children's. Against a\n"
			"--baseline, a span is slower if its mean time per call has grown.",
		.problem = report_problem,
	},
	{
		.name = "heap",
		.run = command_heap,
		.options = OPTION_BIT(JSON) | OPTION_BIT(CSV) | HEAP_TABLE_OPTIONS |
			   OPTION_BIT(LEAKS) | OPTION_BIT(TEMPORARY) | OPTION_BIT(SPANS) |
			   OPTION_BIT(OUTPUT) | OPTION_BIT(COMPRESS) | OPTION_BIT(AT) |
			   OPTION_BIT(PID) | OPTION_BIT(PROCESS),
		.operands = "FILE...",
		.summary = "show memory per class or call stack",
		.description = "For 'tracectl record --heap', shows call stacks, leaks and "
			       "temporary blocks.\n"
			       "For a runtime that uses <tracedd_heap.h>, shows each class's "
			       "allocations,\n"
			       "lifetimes and drag, the collections, and reachable against "
			       "occupied bytes.\n"
			       "-o writes the trace again, with those bytes and the graph of live "
			       "objects.",
		.problem = heap_problem,
	},
	{ .name = nullptr },
};
