#include "client/tracectl/attached.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/tracectl/message.h"
#include "client/tracectl/signals.h"

char *attached_name(const struct arguments *arguments, const char *kind)
{
	return GIVEN(arguments, SESSION) ? g_strdup(arguments->session)
					 : g_strdup_printf("%s-%d", kind, (int)getpid());
}

int attached_start(struct attached *attached, const char *folder, char *name,
		   Control__Options *options)
{
	Control__Request request = request_new(CONTROL__REQUEST__COMMAND__START, name);
	int r = signals_catch();

	request.options = options;
	request.output = &attached->output.request;
	request.has_attached = request.attached = true;

	if (r == 0)
		r = request_check_process(&request);
	if (r == 0)
		r = connection_open(&attached->connection, folder, &request, attached->output.fd);
	if (r == 0)
		r = connection_wait(&attached->connection, PATIENCE_SHORT, &attached->reply);
	if (r == 0)
		r = reply_check(attached->reply);
	if (r < 0)
		connection_close(&attached->connection);
	return r;
}

int attached_fd(const struct attached *attached)
{
	return attached->connection.input ? attached->connection.socket : -1;
}

static void take_reply(struct attached *attached)
{
	int r;

	g_clear_pointer(&attached->reply, reply_free);
	r = connection_wait(&attached->connection, PATIENCE_STOPPING, &attached->reply);
	attached->has_ended = r < 0 || !attached->reply->notice || !attached->series;
	if (!attached->has_ended)
		r = series_take_notice(attached->series, attached->connection.folder,
				       attached->reply);
	attached->has_ended |= r < 0;
	attached->error = r;
}

bool attached_hear(struct attached *attached)
{
	if (!attached->has_ended)
		take_reply(attached);
	return attached->has_ended;
}

int attached_stop(struct attached *attached)
{
	const Control__Session *session;
	bool unasked;
	int r;

	while (poll(&(struct pollfd){ .fd = attached_fd(attached), .events = POLLIN }, 1, 0) > 0 &&
	       !attached_hear(attached))
		continue;
	unasked = attached->has_ended;

	(void)shutdown(attached->connection.socket, SHUT_WR);
	while (!attached_hear(attached))
		continue;
	r = attached->error;
	connection_close(&attached->connection);

	session = r == 0 ? reply_session(attached->reply) : nullptr;
	if (unasked && session && session->state == CONTROL__SESSION__STATE__STOPPED)
		say("session %s was stopped by 'tracectl stop' or by the daemon's shutdown",
		    session->name);
	return r;
}

void attached_clear(struct attached *attached)
{
	connection_close(&attached->connection);
	g_clear_pointer(&attached->reply, reply_free);
	output_close(&attached->output);
}
