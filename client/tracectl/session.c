/* The commands that send one request about a session in the background. */
#include <inttypes.h>
#include <stdlib.h>

#include "client/tracectl/commands.h"
#include "client/tracectl/connection.h"
#include "client/tracectl/message.h"
#include "client/tracectl/options.h"
#include "client/tracectl/output.h"
#include "client/tracectl/summary.h"
#include "client/tracectl/watcher.h"
#include "shm/socket.h"

static int exit_status(int r)
{
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int ask(const Control__Request *request, int fd, Control__Reply **ret)
{
	int r = connection_ask(request, fd, PATIENCE_SHORT, ret);

	return r < 0 ? r : reply_check(*ret);
}

static void say_started(const struct arguments *arguments, const Control__Reply *reply,
			const struct output *output)
{
	struct phrase option = phrase_session_option(arguments->session);
	const Control__Session *session = reply_session(reply);
	g_autofree char *destination = nullptr;
	g_autofree char *next_step = nullptr;

	if (arguments->output) {
		destination = g_strconcat("to ", output->name, nullptr);
		next_step = g_strdup_printf("'tracectl stop%s' completes it", option.text);
	} else {
		destination = g_strdup_printf(
			"in memory (%s, %s)", mode_name(arguments->mode),
			phrase_size(session ? session->options->buffer_size : 0).text);
		next_step = g_strdup_printf("'tracectl dump%s' writes a trace", option.text);
	}
	summary_started(reply, destination, next_step);
}

int command_start(const struct arguments *arguments)
{
	Control__Request request =
		request_new(CONTROL__REQUEST__COMMAND__START, arguments->session);
	Control__Options options =
		arguments_session_options(arguments, arguments->output != nullptr);
	g_autoptr(Control__Reply) reply = nullptr;
	struct output output = OUTPUT_CLOSED;
	struct watcher watcher = {};
	int r;

	request.options = &options;
	r = request_check_process(&request);
	if (r == 0)
		r = watcher_launch(&watcher, arguments, false);
	if (r == 0 && arguments->output) {
		request.output = &output.request;
		r = output_open(&output, arguments);
	}
	if (r == 0)
		r = ask(&request, output.fd, &reply);
	if (r == 0) {
		watcher_serve(&watcher, socket_folder(), arguments->session);
		r = output_commit(&output);
	}
	if (r == 0)
		say_started(arguments, reply, &output);

	watcher_leave(&watcher);
	output_close(&output);
	return exit_status(r);
}

static int write_buffer(const struct arguments *arguments, Control__Request request)
{
	g_autoptr(Control__Reply) reply = nullptr;
	struct output output = OUTPUT_CLOSED;
	int r = output_open(&output, arguments);

	request.output = &output.request;
	if (r == 0)
		r = connection_ask(&request, output.fd, PATIENCE_LONG, &reply);
	if (r == 0)
		r = summary_conclude(arguments, reply, &output);

	output_close(&output);
	return exit_status(r);
}

int command_dump(const struct arguments *arguments)
{
	Control__Request request = request_new(CONTROL__REQUEST__COMMAND__DUMP, arguments->session);
	Control__Filter filter = arguments->filter;

	request.filter = &filter;
	return write_buffer(arguments, request);
}

int command_stop(const struct arguments *arguments)
{
	Control__Request request = request_new(CONTROL__REQUEST__COMMAND__STOP, arguments->session);
	g_autoptr(Control__Reply) reply = nullptr;
	const Control__Session *session;

	if (arguments->output)
		return write_buffer(arguments, request);
	if (connection_ask(&request, -1, PATIENCE_LONG, &reply) < 0)
		return EXIT_FAILURE;

	session = reply_session(reply);
	if (!session || reply->written || summary_failure(reply))
		return exit_status(summary_conclude(arguments, reply, nullptr));

	summary_held(arguments, session);
	return EXIT_SUCCESS;
}

int command_clear(const struct arguments *arguments)
{
	Control__Request request =
		request_new(CONTROL__REQUEST__COMMAND__CLEAR, arguments->session);
	g_autoptr(Control__Reply) reply = nullptr;
	const Control__Session *session;

	if (ask(&request, -1, &reply) < 0)
		return EXIT_FAILURE;

	/* The reply describes the session as it was before. */
	session = reply_session(reply);
	if (session)
		say("session %s is cleared of %" PRIu64 " events and %s", session->name,
		    session->events,
		    session->state == CONTROL__SESSION__STATE__RUNNING ? "goes on recording"
								       : "is gone");
	return EXIT_SUCCESS;
}

int command_set(const struct arguments *arguments)
{
	Control__Request request = request_new(CONTROL__REQUEST__COMMAND__SET, arguments->session);
	g_autoptr(Control__Reply) reply = nullptr;

	request.categories = arguments->filter.categories;
	if (ask(&request, -1, &reply) < 0)
		return EXIT_FAILURE;

	say("session %s now records the categories '%s'", arguments->session, request.categories);
	return EXIT_SUCCESS;
}
