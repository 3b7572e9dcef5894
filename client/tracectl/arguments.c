#include "client/tracectl/arguments.h"

#include <getopt.h>
#include <string.h>

#include "client/tracectl/options.h"
#include "shm/clock.h"

/* getopt_long() returns a short option's letter, and this plus the id for a long one. */
enum {
	LONG_OPTION = 256
};

#define REPEATABLE_OPTIONS \
	(OPTION_BIT(CATEGORIES) | OPTION_BIT(FOLD) | OPTION_BIT(SAVE_ON) | OPTION_BIT(ONLY))

struct parser {
	const struct command *commands;
	struct arguments *arguments;
	char letters[2 * OPTION_COUNT + 3];
	struct option names[OPTION_COUNT + 2];
};

static void prepare_getopt(struct parser *parser)
{
	/* Stop at the first word that is no option, and tell a missing value from a bad option. */
	char *letters = stpcpy(parser->letters, "+:");

	for (int id = 0; id < OPTION_COUNT; id++) {
		const struct option_info *info = &option_table[id];

		parser->names[id] =
			(struct option){ info->name, info->value ? required_argument : no_argument,
					 nullptr, LONG_OPTION + id };
		if (info->letter)
			*letters++ = info->letter;
		if (info->letter && info->value)
			*letters++ = ':';
	}
	parser->names[OPTION_COUNT] = parser->names[OPTION_CATEGORIES];
	parser->names[OPTION_COUNT].name = "category";
	opterr = 0;
}

static int option_id(int code)
{
	for (int id = 0; id < OPTION_COUNT; id++)
		if (code == LONG_OPTION + id || (code != 0 && code == option_table[id].letter))
			return id;
	return -1;
}

static char *option_spelling(int id, bool by_letter)
{
	const struct option_info *info = &option_table[id];

	return by_letter && info->letter ? g_strdup_printf("-%c", info->letter)
					 : g_strconcat("--", info->name, nullptr);
}

static char *explain_unknown_option(const char *word)
{
	g_autoptr(GString) candidates = g_string_new(nullptr);
	size_t size = strcspn(word, "=");
	size_t dashes = MIN(strspn(word, "-"), 2);

	if (optopt >= LONG_OPTION)
		return g_strdup_printf("%.*s takes no value", (int)size, word);

	for (int id = 0; id < OPTION_COUNT && size > 2; id++)
		if (strncmp(option_table[id].name, word + dashes, size - dashes) == 0)
			g_string_append_printf(candidates, "%s--%s", candidates->len ? " or " : "",
					       option_table[id].name);
	if (candidates->len)
		return g_strdup_printf("'%s' could mean %s; spell it out", word, candidates->str);
	return g_strdup_printf("unknown option '%s'", word);
}

/* `word` is the one in which getopt_long() found `code`. */
static char *take_option(struct arguments *arguments, int code, const char *word)
{
	int id = option_id(code == ':' ? optopt : code);
	g_autofree char *spelling = nullptr;
	const struct option_info *info;
	const char *problem;
	char *value = optarg;
	bool repeated;

	if (id < 0)
		return explain_unknown_option(word);

	info = &option_table[id];
	repeated = arguments->given >> id & 1;
	arguments->given |= UINT64_C(1) << id;
	if (!info->value)
		return nullptr;

	spelling = option_spelling(id, word[1] != '-');
	if (code == ':' || (g_str_has_prefix(value, "--") && !strchr(word, '=')))
		return g_strdup_printf("%s needs a value: %s %s", spelling, spelling, info->value);
	if (repeated && !(REPEATABLE_OPTIONS >> id & 1))
		return g_strdup_printf("%s is given twice, and takes one %s", spelling,
				       info->value);

	/* getopt_long() leaves the sign in "-o=FILE". */
	if (value == word + 2 && *value == '=')
		value++;
	problem = info->take(arguments, value);
	return problem ? g_strdup_printf("%s '%s': %s", spelling, value, problem) : nullptr;
}

/* Takes the options that follow `(*words)[0]`, and moves `*words` to the first that is none. */
static char *take_options(struct parser *parser, char ***words)
{
	int count = (int)g_strv_length(*words);

	optind = 0; /* makes glibc start afresh */
	for (;;) {
		const char *word = (*words)[MAX(optind, 1)];
		int code = getopt_long(count, *words, parser->letters, parser->names, nullptr);
		char *problem;

		if (code == -1)
			break;
		problem = take_option(parser->arguments, code, word);
		if (problem)
			return problem;
	}
	*words += optind;
	return nullptr;
}

static char *take_command(struct parser *parser, const char *name)
{
	for (const struct command *command = parser->commands; command->name; command++)
		if (g_str_equal(command->name, name)) {
			parser->arguments->command = command;
			return nullptr;
		}
	return g_strdup_printf("unknown command '%s'", name);
}

/* Options may follow files. Moves the files to the front of `words`, and ends the list there. */
static char *take_files(struct parser *parser, char **words)
{
	char **rest = words;
	bool options_ended = g_str_equal(rest[-1], "--");

	while (*rest) {
		char *problem = nullptr;

		*words++ = *rest;
		if (options_ended)
			rest++;
		else
			problem = take_options(parser, &rest);
		if (problem)
			return problem;
		options_ended |= g_str_equal(rest[-1], "--");
	}
	*words = nullptr;
	return nullptr;
}

static char *take_words(struct parser *parser, char **words)
{
	char *problem = take_options(parser, &words);
	const char *operands;

	if (!problem && g_strcmp0(*words, "help") == 0) {
		parser->arguments->given |= OPTION_BIT(HELP);
		words++;
	}
	if (problem || !*words)
		return problem;

	problem = take_command(parser, *words);
	if (!problem)
		problem = take_options(parser, &words);
	if (problem || !*words)
		return problem;

	parser->arguments->operands = words;
	operands = parser->arguments->command->operands;
	return operands && g_str_has_prefix(operands, "FILE") ? take_files(parser, words) : nullptr;
}

static char *explain_stray_option(const struct parser *parser, int id)
{
	g_autofree char *spelling = option_spelling(id, true);
	const struct command *chosen = parser->arguments->command;
	GString *text = g_string_new(nullptr);
	const char *separator = ", only to ";

	g_string_printf(text, "%s does not apply to %s", spelling, chosen->name);
	for (const struct command *command = parser->commands; command->name; command++)
		if (command->options >> id & 1) {
			g_string_append_printf(text, "%s%s", separator, command->name);
			separator = ", ";
		}
	if (id == OPTION_JSON && chosen->options & OPTION_BIT(FORMAT))
		g_string_append(text, "; for a JSON trace use --format json");
	return g_string_free(text, false);
}

static char *explain_stray_operand(const struct arguments *arguments)
{
	const char *hint = "";

	if (GIVEN(arguments, CATEGORIES))
		hint = "; patterns go in one quoted word, as in -c 'db*,net'";
	else if (arguments->command->options & ~arguments->given & OPTION_BIT(OUTPUT))
		hint = "; name a file with -o and a session with -s";
	else if (!GIVEN(arguments, SESSION))
		hint = "; name a session with -s";
	return g_strdup_printf("%s does not take '%s'%s", arguments->command->name,
			       arguments->operands[0], hint);
}

static void take_format_from_suffix(struct arguments *arguments)
{
	g_autofree char *name = g_ascii_strdown(arguments->output, -1);

	arguments->gzip |= g_str_has_suffix(name, ".gz");
	if (!GIVEN(arguments, FORMAT) &&
	    (g_str_has_suffix(name, ".json") || g_str_has_suffix(name, ".json.gz")))
		arguments->format = CONTROL__OUTPUT__FORMAT__CHROME_JSON;
}

static const char *contradiction(const struct arguments *arguments)
{
	const Control__Filter *filter = &arguments->filter;

	if (GIVEN(arguments, COMPRESS) && arguments->format != CONTROL__OUTPUT__FORMAT__PERFETTO)
		return "-z compresses Perfetto's packets; for compressed JSON name the file "
		       ".json.gz";
	if (filter->has_last_ns && filter->has_since_ns)
		return "--last and --since both say where the trace starts; give one of them";
	if (filter->has_since_ns && filter->has_until_ns && filter->since_ns > filter->until_ns)
		return "--since is later than --until, so no event would be left";
	return arguments->command->problem ? arguments->command->problem(arguments) : nullptr;
}

char *arguments_parse(const struct command *commands, int argc, char **argv, struct arguments *ret)
{
	struct parser parser = { .commands = commands, .arguments = ret };
	char *problem;

	*ret = (struct arguments){
		.session = "default",
		.format = CONTROL__OUTPUT__FORMAT__PERFETTO,
		.mode = CONTROL__OPTIONS__MODE__RING,
		.filter = CONTROL__FILTER__INIT,
		.interval_ns = NS_PER_S,
	};
	prepare_getopt(&parser);
	problem = argc > 0 ? take_words(&parser, argv) : nullptr;
	if (problem || GIVEN(ret, HELP) || GIVEN(ret, VERSION))
		return problem;

	if (!ret->command)
		return g_strdup("no command given");
	for (int id = 0; id < OPTION_COUNT; id++)
		if ((ret->given & ~ret->command->options) >> id & 1)
			return explain_stray_option(&parser, id);
	if (ret->operands && !ret->command->operands)
		return explain_stray_operand(ret);

	if (ret->output)
		take_format_from_suffix(ret);
	return g_strdup(contradiction(ret));
}

void arguments_clear(struct arguments *arguments)
{
	g_clear_pointer(&arguments->filter.categories, g_free);
	g_clear_pointer(&arguments->fold, g_free);
	g_clear_pointer(&arguments->only, g_free);
	g_clear_pointer(&arguments->rules, g_ptr_array_unref);
}

Control__Options arguments_session_options(const struct arguments *arguments, bool streamed)
{
	const Control__Filter *filter = &arguments->filter;
	Control__Options options = CONTROL__OPTIONS__INIT;

	options.mode = streamed ? CONTROL__OPTIONS__MODE__STREAM : arguments->mode;
	options.categories = filter->categories ? filter->categories : "*";
	options.has_buffer_size = GIVEN(arguments, BUFFER);
	options.buffer_size = arguments->buffer_size;
	options.has_duration_ns = GIVEN(arguments, DURATION);
	options.duration_ns = arguments->duration_ns;
	options.has_pid = filter->has_pid;
	options.pid = filter->pid;
	options.process_glob = filter->process_glob;
	options.has_min_duration_ns = filter->has_min_duration_ns;
	options.min_duration_ns = filter->min_duration_ns;
	options.has_cpu_time = options.cpu_time = GIVEN(arguments, CPU_TIME);
	options.has_sched = options.sched = GIVEN(arguments, SCHED);
	options.has_compress_packets = options.compress_packets = GIVEN(arguments, COMPRESS);
	options.fold = arguments->fold;
	options.has_rotate_size = GIVEN(arguments, ROTATE);
	options.rotate_size = arguments->rotate_size;
	options.rules = arguments->rules ? (Control__Rule **)arguments->rules->pdata : nullptr;
	options.n_rules = arguments->rules ? arguments->rules->len : 0;
	options.has_save_before_ns = filter->has_last_ns;
	options.save_before_ns = filter->last_ns;
	return options;
}
