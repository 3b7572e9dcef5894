#include "client/tracectl/commands.h"
#include "shm/clock.h"
#include "tests/support/test.h"

static struct arguments parsed;

/* Returns the message about bad usage, or nullptr. */
static const char *parse(const char *line)
{
	static char **argv;
	int argc;

	arguments_clear(&parsed);
	g_strfreev(argv);
	ck_assert(g_shell_parse_argv(formatted("tracectl %s", line), &argc, &argv, nullptr));
	return kept(arguments_parse(command_table, argc, argv, &parsed));
}

#define assert_parses(line) ck_assert_pstr_eq(parse(line), nullptr)

TEST(a_session_is_a_ring_of_everything_by_default)
{
	Control__Options options;

	assert_parses("start");
	options = arguments_session_options(&parsed, false);
	ck_assert_str_eq(parsed.session, "default");
	ck_assert_int_eq(options.mode, CONTROL__OPTIONS__MODE__RING);
	ck_assert_str_eq(options.categories, "*");
	ck_assert(!options.has_buffer_size && !options.has_duration_ns && !options.has_pid);
}

TEST(every_session_option_reaches_the_request)
{
	Control__Options options;

	assert_parses(
		"-s one start -c db --category=net -c -db.pool --mode Startup -b1M -t '2 min' "
		"-p 7 --process 'web*' --min-duration=50us --cpu-time -z");
	options = arguments_session_options(&parsed, false);
	ck_assert_str_eq(parsed.session, "one");
	ck_assert_str_eq(options.categories, "db,net,-db.pool");
	ck_assert_int_eq(options.mode, CONTROL__OPTIONS__MODE__STARTUP);
	ck_assert(options.has_buffer_size && options.buffer_size == 1 << 20);
	ck_assert(options.has_duration_ns && options.duration_ns == 120 * NS_PER_S);
	ck_assert(options.has_pid && options.pid == 7);
	ck_assert_str_eq(options.process_glob, "web*");
	ck_assert(options.has_min_duration_ns && options.min_duration_ns == 50000);
	ck_assert(options.has_cpu_time && options.cpu_time);
	ck_assert(options.has_compress_packets && options.compress_packets);
}

TEST(every_filter_reaches_the_request)
{
	const Control__Filter *filter = &parsed.filter;

	assert_parses(
		"dump --since 1000000000 --until 2000000000 --context 0x10 --context-group 3");
	ck_assert(filter->has_since_ns && filter->since_ns == NS_PER_S);
	ck_assert(filter->has_until_ns && filter->until_ns == 2 * NS_PER_S);
	ck_assert(filter->has_context && filter->context == 16);
	ck_assert(filter->has_context_group && filter->context_group == 3);
	ck_assert(!filter->has_last_ns && !filter->categories);

	assert_parses("dump --last 1.5s");
	ck_assert(filter->has_last_ns && filter->last_ns == 1500 * NS_PER_MS);
}

static const struct {
	const char *options, *output;
	bool json, gzip;
} outputs[] = {
	{ "-o a.pftrace", "a.pftrace", false, false },
	{ "-oa.JSON", "a.JSON", true, false },
	{ "-o=a.json.gz", "a.json.gz", true, true },
	{ "-o =a.json", "=a.json", true, false },
	{ "--output=a.GZ", "a.GZ", false, true },
	{ "--out a.json.d/b", "a.json.d/b", false, false },
	{ "-o a.json --format perfetto", "a.json", false, false },
	{ "--format JSON -o a.gz", "a.gz", true, true },
	{ "-o - --format json.gz", "-", true, true },
	{ "--format json", nullptr, true, false },
};

TEST_EACH(suffix_or_option_picks_the_format, outputs)
{
	assert_parses(formatted("dump %s", outputs[_i].options));
	ck_assert_pstr_eq(parsed.output, outputs[_i].output);
	ck_assert_int_eq(parsed.format == CONTROL__OUTPUT__FORMAT__CHROME_JSON, outputs[_i].json);
	ck_assert_int_eq(parsed.gzip, outputs[_i].gzip);
}

TEST(options_after_the_recorded_command_are_its_own)
{
	assert_parses("record -o a ./app -o b --help -- c");
	ck_assert_str_eq(parsed.output, "a");
	ck_assert(!GIVEN(&parsed, HELP));
	ck_assert_str_eq(kept(g_strjoinv(" ", parsed.operands)), "./app -o b --help -- c");

	assert_parses("record -- -odd");
	ck_assert_str_eq(parsed.operands[0], "-odd");
	assert_parses("record --");
	ck_assert_ptr_null(parsed.operands);
}

static const struct {
	const char *line, *problem;
} bad_usage[] = {
	{ "", "no command" },
	{ "strat", "unknown command 'strat'" },
	{ "start --frobnicate", "unknown option '--frobnicate'" },
	{ "start -x", "unknown option '-x'" },
	{ "dump -format json", "could mean --format" },
	{ "dump --cont 1", "--context or --context-group" },
	{ "start --cpu-time=yes", "--cpu-time takes no value" },
	{ "dump -o", "-o needs a value" },
	{ "dump --output --last 5s", "--output needs a value" },
	{ "dump -o -z", "looks like an option" },
	{ "dump -o ''", "expected a file name" },
	{ "start -p 1 -p 2", "-p is given twice" },
	{ "start -p 0", "process id" },
	{ "start -t 5", "-t '5': the number needs a unit" },
	{ "start -t 0s", "no event fits" },
	{ "start -c ''", "names nothing" },
	{ "start -c db net", "one quoted word" },
	{ "start -s 'a b'", "session's name" },
	{ "start --mode stream", "ring, startup or endless" },
	{ "dump --context 0", "stands for none" },
	{ "dump --format xml", "--format 'xml'" },
	{ "dump out.pftrace", "name a file with -o" },
	{ "start --last 5s", "--last does not apply to start, only to record, dump" },
	{ "dump --json", "--format json" },
	{ "tail -o a", "-o does not apply to tail" },
	{ "start --lossy", "only to record" },
	{ "start -o a --mode ring", "--mode keeps events in memory" },
	{ "start --format json", "--format needs -o" },
	{ "stop -z", "without -o" },
	{ "dump -z -o a.json", ".json.gz" },
	{ "dump --last 1s --since 14:00", "give one of them" },
	{ "dump --since '1s ago' --until 1ns", "later than --until" },
	{ "set", "-c PATTERNS" },
	{ "record --lossy", "needs a COMMAND" },
	{ "record -p 1 true", "give one of them" },
};

TEST_EACH(bad_usage_is_named, bad_usage)
{
	const char *problem = parse(bad_usage[_i].line);

	ck_assert_msg(problem, "'%s' was accepted", bad_usage[_i].line);
	assert_contains(problem, bad_usage[_i].problem);
}
