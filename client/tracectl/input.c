#include "client/tracectl/input.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/tracectl/message.h"
#include "client/tracectl/signals.h"
#include "shm/clock.h"

#define PROGRESS_DELAY_NS (500 * NS_PER_MS)
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

struct progress {
	const struct read_options *caller;
	bool on_terminal, is_shown;
	uint64_t due;
};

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

	*ret = (struct read_result){ .error = nullptr };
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
