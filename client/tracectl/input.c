#include "client/tracectl/input.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/tracectl/message.h"
#include "client/tracectl/signals.h"
#include "client/tracectl/values.h"
#include "shm/clock.h"

#define PROGRESS_DELAY_NS (500 * NS_PER_MS)
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

struct progress {
	const struct read_options *caller;
	bool on_terminal, is_shown;
	uint64_t due;
};

/* Parses a time as it would have been at `wall`, when the trace's clock read `time`. */
static const char *parse_time_at(const char *text, uint64_t wall, uint64_t time, uint64_t *ret)
{
	g_autoptr(GDateTime) second = g_date_time_new_from_unix_local((int64_t)(wall / NS_PER_S));
	g_autoptr(GDateTime) moment =
		g_date_time_add(second, (GTimeSpan)(wall % NS_PER_S / NS_PER_US));

	return parse_time(text, &(struct now){ moment, time - MIN(time, wall % NS_PER_US) }, ret);
}

/* Whether it means something else on another clock. */
static bool is_wall_time(const char *text)
{
	uint64_t wall = clock_ns(CLOCK_REALTIME), one = 0, other = 0;

	return text && !parse_time_at(text, wall, wall, &one) &&
	       !parse_time_at(text, wall, 2 * wall, &other) && one != other;
}

static char *place_time(const char *text, const struct origin *origin, uint64_t end, uint64_t *ret)
{
	uint64_t wall = origin->wall + (end - origin->time), now = clock_ns(CLOCK_REALTIME);
	const char *problem;

	if (!is_wall_time(text))
		return NULL;
	if (!origin->wall)
		return g_strdup_printf("the trace has no wall time, so '%s' is nowhere in it; give "
				       "one of its timestamps, as in 1500000ns, or use --last",
				       text);

	/* A time of day is on the day of the trace, and "ago" counts from the present. */
	if (g_str_has_suffix(text, "ago") && now > wall)
		problem = parse_time_at(text, now, end + (now - wall), ret);
	else
		problem = parse_time_at(text, wall, end, ret);
	return problem ? g_strdup_printf("'%s': %s", text, problem) : NULL;
}

static char *place_window(const void *context, const struct origin *origin, uint64_t end,
			  struct filter *filter)
{
	const struct arguments *arguments = context;
	char *problem = place_time(arguments->since_text, origin, end, &filter->since);

	return problem ? problem : place_time(arguments->until_text, origin, end, &filter->until);
}

struct read_options input_options(const struct arguments *arguments)
{
	const Control__Filter *asked = &arguments->filter;
	bool by_wall = is_wall_time(arguments->since_text) || is_wall_time(arguments->until_text);

	return (struct read_options){
		.filter = {
			.since = asked->since_ns,
			.until = asked->has_until_ns ? asked->until_ns : UINT64_MAX,
			.min_duration = asked->min_duration_ns,
			.context = asked->context,
			.group = asked->context_group,
			.categories = asked->categories,
			.pid = asked->pid,
			.process_glob = asked->process_glob,
		},
		.last = asked->last_ns,
		.window = by_wall ? place_window : NULL,
		.window_context = arguments,
	};
}

static char *place_at(const void *context, const struct origin *origin, uint64_t end,
		      struct filter *filter)
{
	struct arguments *arguments = (struct arguments *)context;

	(void)filter;
	return place_time(arguments->at_text, origin, end, &arguments->at_ns);
}

struct read_options input_options_placing_at(struct arguments *arguments)
{
	struct read_options options = input_options(arguments);

	if (is_wall_time(arguments->at_text))
		options.window = place_at;
	return options;
}

static bool show_progress(void *context, uint64_t done, uint64_t total)
{
	struct progress *progress = context;
	const struct read_options *caller = progress->caller;
	uint64_t now = clock_now();

	if (caller->progress && !caller->progress(caller->progress_context, done, total))
		return false;
	if (now < progress->due)
		return true;

	progress->due = now + PROGRESS_INTERVAL_NS;
	progress->is_shown = progress->on_terminal;
	if (progress->on_terminal && total > 0)
		fprintf(stderr, "\rtracectl: reading, %.0f%%\033[K",
			100 * (double)MIN(done, total) / (double)total);
	else if (progress->on_terminal)
		fprintf(stderr, "\rtracectl: reading, %s\033[K", phrase_size(done).text);
	return signals_take().ssi_signo == 0;
}

static int open_input(const char *path, struct read_input *ret)
{
	bool is_stdin = g_str_equal(path, "-");

	ret->name = is_stdin ? "standard input" : path;
	/* A FIFO's writer is waited for in poll(), where a signal can end that. */
	ret->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			   : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (ret->fd < 0)
		return fail(-errno, "cannot read %s: %s", ret->name, g_strerror(errno));
	if (g_file_test(path, G_FILE_TEST_IS_DIR) && !is_stdin)
		return fail(-EISDIR, "%s is a folder; name the traces in it, as in %s%s*", path,
			    path, g_str_has_suffix(path, "/") ? "" : "/");
	if (isatty(ret->fd))
		return fail(-ENOTTY, "%s is a terminal; name a trace file, or pipe one in",
			    ret->name);
	return 0;
}

void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int read_opened(const struct read_input *inputs, size_t count,
		       const struct read_options *options, struct sink *sink,
		       struct read_result *ret)
{
	struct progress progress = {
		.caller = options,
		.on_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
		.due = clock_now() + PROGRESS_DELAY_NS,
	};
	struct read_options own = *options;
	int r;

	own.progress = show_progress;
	own.progress_context = &progress;
	own.cancel_fd = MAX(signals_fd(), 0);
	r = read_traces(inputs, count, &own, sink, ret);

	if (progress.is_shown)
		fputs("\r\033[K", stderr);
	for (unsigned i = 0; i < ret->warnings->len; i++)
		say("warning: %s", (const char *)ret->warnings->pdata[i]);
	if (ret->error)
		say("%s", ret->error);
	return r;
}

int input_read(char *const *paths, const struct read_options *options, struct sink *sink,
	       struct read_result *ret)
{
	struct read_input *inputs = g_new(struct read_input, g_strv_length((char **)paths));
	bool has_stdin = false;
	size_t count = 0;
	int r = 0;

	*ret = (struct read_result){ .error = NULL };
	/* All are open at once, and a rotated series may be long. */
	allow_many_files();
	for (; r == 0 && *paths; paths++) {
		if (g_str_equal(*paths, "-") && has_stdin)
			r = fail(-EINVAL, "standard input can be read only once; name - once");
		else
			r = open_input(*paths, &inputs[count++]);
		has_stdin |= g_str_equal(*paths, "-");
	}
	if (r == 0)
		r = read_opened(inputs, count, options, sink, ret);

	for (size_t i = 0; i < count; i++)
		if (inputs[i].fd >= 0)
			close(inputs[i].fd);
	g_free(inputs);
	return r;
}
