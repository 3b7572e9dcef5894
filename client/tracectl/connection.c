#include "client/tracectl/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/tracectl/finder.h"
#include "client/tracectl/message.h"
#include "client/tracectl/signals.h"
#include "proto/control/wire.h"
#include "shm/clock.h"
#include "shm/socket.h"

enum {
	ANSWER_TIMEOUT_S = 5,
	SLOW_OUTPUT_S = 1, /* after that, a daemon at work must be told from a frozen one */
};

void reply_free(Control__Reply *reply)
{
	control__reply__free_unpacked(reply, nullptr);
}

int reply_check(const Control__Reply *reply)
{
	return reply->error ? fail(-EREMOTEIO, "%s", reply->error) : 0;
}

const Control__Session *reply_session(const Control__Reply *reply)
{
	return reply->n_sessions > 0 ? reply->sessions[0] : nullptr;
}

Control__Request request_new(Control__Request__Command command, char *session)
{
	Control__Request request = CONTROL__REQUEST__INIT;

	request.version = CONTROL_VERSION;
	request.command = command;
	request.session = session;
	request.has_own_pid = true;
	request.own_pid = getpid();
	return request;
}

int request_check_process(const Control__Request *request)
{
	pid_t pid = request->options->pid;

	if (pid > 0 && kill(pid, 0) < 0 && errno == ESRCH)
		return fail(-ESRCH,
			    "there is no process %d; 'tracectl status' lists the traced ones",
			    (int)pid);
	return 0;
}

static int explain(const struct connection *connection, int error)
{
	const char *folder = connection->folder;

	switch (-error) {
	case ENOENT:
	case ENOTDIR:
		return fail(error,
			    "no daemon is running in %s; start tracedd or point TRACEDD_DIR at its "
			    "folder, or use 'tracectl record COMMAND', which needs none",
			    folder);
	case ECONNREFUSED:
		return fail(error,
			    "no daemon is running in %s, only its stale socket is left; start "
			    "tracedd again",
			    folder);
	case EACCES:
	case EPERM:
		return fail(error,
			    "cannot reach the daemon in %s: %s; ask its owner for access, or use "
			    "'tracectl record COMMAND', which needs none",
			    folder, g_strerror(-error));
	case ENAMETOOLONG:
		return fail(error,
			    "%s is too long a path for a socket; choose a shorter TRACEDD_DIR",
			    folder);
	case EAGAIN:
	case ETIMEDOUT:
		return fail(error,
			    "the daemon in %s does not answer; see whether tracedd is stopped or "
			    "overloaded, and resume or restart it",
			    folder);
	case ECONNRESET:
	case EPIPE:
		return fail(error,
			    "the daemon in %s went away; its log may say why, and tracedd may need "
			    "starting again",
			    folder);
	case EBADMSG:
	case EMSGSIZE:
		return fail(
			error,
			"the daemon in %s gave an answer that makes no sense; use a tracectl of "
			"the same version as tracedd",
			folder);
	case EINTR:
		return fail(error, "interrupted; 'tracectl status' shows how far the daemon got");
	default:
		return fail(error, "cannot talk to the daemon in %s: %s", folder,
			    g_strerror(-error));
	}
}

static int send_request(struct connection *connection, const Control__Request *request, int fd)
{
	/* This also bounds connect(), which waits while the daemon's backlog is full. */
	const struct timeval timeout = { .tv_sec = ANSWER_TIMEOUT_S };
	g_autoptr(GByteArray) message = g_byte_array_new();
	struct sockaddr_un address;
	int r;

	r = socket_address(connection->folder, SOCKET_CONTROL, &address);
	if (r < 0)
		return r;

	connection->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (connection->socket < 0)
		return -errno;
	connection->input = g_byte_array_new();

	if (setsockopt(connection->socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) <
		    0 ||
	    connect(connection->socket, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;

	wire_frame(message, &request->base);
	for (size_t sent = 0; sent < message->len; fd = -1) {
		ssize_t n = socket_send(connection->socket, message->data + sent,
					message->len - sent, fd);

		/* A daemon that turns a connection away leaves its reason to be read. */
		if (n == -EPIPE)
			break;
		if (n < 0)
			return (int)n;
		sent += (size_t)n;
	}
	return fcntl(connection->socket, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
}

int connection_open(struct connection *connection, const char *folder,
		    const Control__Request *request, int fd)
{
	int r;

	/* A private daemon is new, so nothing can have been meant for it. */
	if (request->command == CONTROL__REQUEST__COMMAND__START &&
	    g_str_equal(folder, socket_folder()))
		finder_run(folder);

	*connection = (struct connection){ .folder = folder };
	r = send_request(connection, request, fd);
	if (r < 0) {
		connection_close(connection);
		return explain(connection, r);
	}
	return 0;
}

void connection_close(struct connection *connection)
{
	if (connection->input)
		close(connection->socket);
	g_clear_pointer(&connection->input, g_byte_array_unref);
}

static int receive(struct connection *connection, unsigned timeout_s, bool interruptible,
		   Control__Reply **ret)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + timeout_s * NS_PER_S;
	struct pollfd watched[] = {
		{ .fd = connection->socket, .events = POLLIN },
		{ .fd = signals_fd(), .events = POLLIN },
	};

	for (;;) {
		uint64_t now = clock_ns(CLOCK_MONOTONIC);
		ProtobufCMessage *message = nullptr;
		int r = wire_receive(connection->socket, connection->input, CONTROL_REPLY_MAX,
				     &control__reply__descriptor, nullptr, &message);

		if (r == 0)
			*ret = (Control__Reply *)message;
		if (r != -EAGAIN && r != -EINTR)
			return r;
		if (signals_take().ssi_signo != 0 && interruptible)
			return -EINTR;
		if (now >= deadline)
			return -ETIMEDOUT;
		(void)poll(watched, G_N_ELEMENTS(watched), (int)((deadline - now) / NS_PER_MS) + 1);
	}
}

/* Fails only if the daemon is frozen or the user gives up: the real connection tells the rest. */
static int probe(const char *folder)
{
	Control__Request request = request_new(CONTROL__REQUEST__COMMAND__STATUS, nullptr);
	struct connection connection = { .folder = folder };
	g_autoptr(Control__Reply) reply = nullptr;
	int r = send_request(&connection, &request, -1);

	if (r == 0)
		r = receive(&connection, ANSWER_TIMEOUT_S, true, &reply);
	connection_close(&connection);
	return r == -ETIMEDOUT || r == -EAGAIN || r == -EINTR ? r : 0;
}

static int receive_after_output(struct connection *connection, bool stopping, Control__Reply **ret)
{
	int r = receive(connection, SLOW_OUTPUT_S, !stopping, ret);

	if (r == -ETIMEDOUT && stopping)
		say("waiting for the rest of the trace to be written; Ctrl-C gives it up");
	while (r == -ETIMEDOUT) {
		r = probe(connection->folder);
		if (r < 0)
			return receive(connection, 0, false, ret) == 0 ? 0 : r;
		r = receive(connection, ANSWER_TIMEOUT_S, true, ret);
	}
	return r;
}

int connection_wait(struct connection *connection, enum patience patience, Control__Reply **ret)
{
	int r = patience == PATIENCE_SHORT
			? receive(connection, ANSWER_TIMEOUT_S, true, ret)
			: receive_after_output(connection, patience == PATIENCE_STOPPING, ret);

	return r < 0 ? explain(connection, r) : 0;
}

int connection_ask(const Control__Request *request, int fd, enum patience patience,
		   Control__Reply **ret)
{
	struct connection connection;
	int r = connection_open(&connection, socket_folder(), request, fd);

	if (r == 0)
		r = connection_wait(&connection, patience, ret);
	connection_close(&connection);
	return r;
}
