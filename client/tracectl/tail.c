/* `tracectl tail`: the daemon writes the lines straight to our standard output. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/tracectl/attached.h"
#include "client/tracectl/commands.h"
#include "client/tracectl/message.h"
#include "client/tracectl/signals.h"
#include "client/tracectl/summary.h"
#include "shm/socket.h"

/* Returns whether the reader has left. The daemon would notice that only with the next event. */
static bool wait_for_end(const struct attached *attached)
{
	struct pollfd watched[] = {
		{ .fd = attached->output.fd, .events = 0 },
		{ .fd = attached_fd(attached), .events = POLLIN },
		{ .fd = signals_fd(), .events = POLLIN },
	};

	while (!watched[0].revents && !watched[1].revents && signals_take().ssi_signo == 0)
		(void)poll(watched, G_N_ELEMENTS(watched), -1);
	return watched[0].revents != 0;
}

static int follow(const struct arguments *arguments, struct attached *attached)
{
	Control__Options options = arguments_session_options(arguments, true);
	g_autofree char *name = attached_name(arguments, "tail");
	const char *failure;
	bool reader_left;
	int r;

	r = output_open_stdout(&attached->output, GIVEN(arguments, JSON)
							  ? CONTROL__OUTPUT__FORMAT__JSON_LINES
							  : CONTROL__OUTPUT__FORMAT__LINES);
	if (r == 0)
		r = attached_start(attached, socket_folder(), name, &options);
	if (r < 0)
		return r;

	if (isatty(STDERR_FILENO) || summary_sees_nothing(attached->reply))
		summary_started(attached->reply, "live", "Ctrl-C stops it");
	reader_left = wait_for_end(attached);
	r = attached_stop(attached);
	if (r < 0)
		return r;

	failure = summary_failure(attached->reply);
	if (reader_left || (failure && strstr(failure, strerror(EPIPE))))
		return 0;
	return summary_conclude(arguments, attached->reply, &attached->output);
}

int command_tail(const struct arguments *arguments)
{
	struct attached attached = ATTACHED_IDLE;
	int r = follow(arguments, &attached);

	attached_clear(&attached);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
