/* `tracectl top`: the daemon streams a trace into a pipe, and we sum it up as it comes. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/tracectl/attached.h"
#include "client/tracectl/commands.h"
#include "client/tracectl/report_text.h"
#include "client/tracectl/signals.h"
#include "client/tracectl/summary.h"
#include "client/tracectl/top_screen.h"
#include "proto/read/read.h"
#include "shm/clock.h"
#include "shm/socket.h"

enum {
	PIPE_SIZE = 1 << 20
};

struct top {
	const struct arguments *arguments;
	struct attached attached;
	int pipe;
	char *buffer;
	struct read_stream *stream;
	struct stats *stats;
	struct screen *screen; /* nullptr for plain snapshots */

	uint64_t interval_start;
	struct totals before; /* the interval */
	uint64_t printed;
	int write_error;
	bool session_ended, done;
};

static void put_plain(const char *line, bool is_heading G_GNUC_UNUSED)
{
	puts(line);
}

static void print_snapshot(struct top *top, const struct snapshot *snapshot)
{
	struct view view = { top->arguments->sort, "", output_width(), WIDTH_UNLIMITED, put_plain };

	snapshot_show(snapshot, &view);
	put_plain("", false);
	top->done |= ++top->printed == top->arguments->snapshots;
	if (fflush(stdout) == 0)
		return;

	top->write_error = errno;
	clearerr(stdout);
	top->done = true;
}

static void end_interval(struct top *top)
{
	struct totals totals = read_stream_totals(top->stream);
	uint64_t now = clock_now();
	struct interval interval = { now - top->interval_start, totals.events - top->before.events,
				     totals.lost - top->before.lost, totals.lost,
				     top->attached.reply->processes_hidden };
	struct snapshot *snapshot = snapshot_take(top->stats, &interval);

	top->interval_start = now;
	top->before = totals;
	if (top->screen) {
		screen_offer(top->screen, snapshot);
	} else {
		print_snapshot(top, snapshot);
		snapshot_free(snapshot);
	}
}

static void close_pipe(struct top *top)
{
	if (top->pipe >= 0)
		close(top->pipe);
	top->pipe = -1;
}

/* Returns whether there may be more. */
static bool read_some(struct top *top)
{
	ssize_t size = top->pipe >= 0 ? read(top->pipe, top->buffer, PIPE_SIZE) : -1;

	if (size == 0)
		close_pipe(top);
	if (size > 0 && read_stream_feed(top->stream, top->buffer, (size_t)size) < 0)
		top->done = true;
	return size > 0 && !top->done;
}

static void wait_and_read(struct top *top, uint64_t ns)
{
	struct pollfd watched[] = {
		{ .fd = top->pipe, .events = POLLIN },
		{ .fd = attached_fd(&top->attached), .events = POLLIN },
		{ .fd = STDOUT_FILENO, .events = 0 },
		{ .fd = top->screen ? STDIN_FILENO : -1, .events = POLLIN },
		{ .fd = signals_fd(), .events = POLLIN },
	};

	(void)poll(watched, G_N_ELEMENTS(watched), (int)MIN(ns / NS_PER_MS + 1, INT_MAX));
	top->session_ended = watched[1].revents != 0;
	while (read_some(top) && top->session_ended)
		continue;

	if (watched[2].revents || watched[3].revents & ~POLLIN || signals_take().ssi_signo != 0 ||
	    (top->screen && !screen_take_keys(top->screen)))
		top->done = true;
}

static void watch(struct top *top)
{
	top->interval_start = clock_now();
	while (!top->done && !top->session_ended) {
		uint64_t end = top->interval_start + top->arguments->interval_ns, now = clock_now();

		wait_and_read(top, end - MIN(now, end));
		if (top->done)
			break;

		/* An empty rest of an interval is not worth a snapshot, unless it is the only one.
		 */
		if (clock_now() >= end ||
		    (top->session_ended &&
		     (top->printed == 0 ||
		      read_stream_totals(top->stream).events > top->before.events)))
			end_interval(top);
	}
}

static int start_session(struct top *top)
{
	Control__Options options = arguments_session_options(top->arguments, true);
	g_autofree char *name = attached_name(top->arguments, "top");
	struct output *output = &top->attached.output;
	int ends[2], r;

	options.has_without_arguments = options.without_arguments = true;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(-errno, "cannot make a pipe for the events: %s", g_strerror(errno));

	top->pipe = ends[0];
	(void)fcntl(top->pipe, F_SETFL, O_NONBLOCK);
	(void)fcntl(top->pipe, F_SETPIPE_SZ, PIPE_SIZE);
	output_adopt(output, ends[1], "tracectl top");
	r = attached_start(&top->attached, socket_folder(), name, &options);
	output_close(output);
	return r;
}

static int stop_session(struct top *top)
{
	const char *failure;
	int r;

	/* Otherwise the daemon would wait for us to take what it still has. */
	close_pipe(top);
	r = attached_stop(&top->attached);
	if (r < 0 || !top->session_ended)
		return r;

	failure = summary_failure(top->attached.reply);
	if (failure)
		return fail(-EREMOTEIO, "%s", failure);
	if (reply_session(top->attached.reply))
		summary_stopped_by_itself(reply_session(top->attached.reply));
	return 0;
}

static int follow(struct top *top)
{
	const struct filter all = FILTER_ALL;
	struct read_result result;
	int stopped, r;

	top->stats = stats_new(&(struct stats_options){ .filter = all });
	top->stream = read_stream_new("the daemon's stream", &all, stats_sink(top->stats));
	top->buffer = g_malloc(PIPE_SIZE);
	if (!GIVEN(top->arguments, SNAPSHOTS))
		top->screen = screen_open(top->arguments->sort);

	watch(top);

	screen_close(top->screen);
	stopped = stop_session(top);
	r = read_stream_finish(top->stream, &result);
	if (r < 0)
		say("%s", result.error);
	/* A reader that has had enough is no failure. */
	if (top->write_error && top->write_error != EPIPE)
		r = fail(-top->write_error, "cannot write to standard output: %s",
			 g_strerror(top->write_error));

	read_result_clear(&result);
	stats_free(top->stats);
	g_free(top->buffer);
	return r < 0 ? r : stopped;
}

int command_top(const struct arguments *arguments)
{
	struct top top = { .arguments = arguments, .attached = ATTACHED_IDLE, .pipe = -1 };
	int r = start_session(&top);

	if (r == 0)
		r = follow(&top);
	close_pipe(&top);
	attached_clear(&top.attached);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
