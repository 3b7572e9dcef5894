#include "daemon/connection.h"

#include <errno.h>

#include "daemon/closer.h"
#include "daemon/commands.h"
#include "daemon/listen.h"
#include "daemon/poll.h"
#include "daemon/report.h"
#include "daemon/session.h"
#include "daemon/tidy.h"
#include "proto/control/wire.h"
#include "shm/socket.h"

enum {
	MESSAGES_PER_TURN = 16,
	TURNS_WAITED_MAX = 128, /* twice the slices of the largest region */
};

void connection_free(struct connection *connection)
{
	if (connection->watcher)
		watcher_disconnect(connection->watcher, WATCHER_GONE);
	if (connection->awaited && connection->started_session)
		session_orphan(connection->awaited);
	if (connection->awaited)
		g_queue_remove(&connection->awaited->waiters, connection);
	tidy_soon(connection->daemon);
	export_free(connection->dump);
	if (connection->dump_reply)
		control__reply__free_unpacked(connection->dump_reply, nullptr);
	if (connection->postponed)
		control__request__free_unpacked(connection->postponed, nullptr);
	charge_release(&connection->dump_charge);

	g_queue_unlink(&connection->daemon->connections, &connection->link);
	sd_event_source_disable_unref(connection->source);
	if (connection->passed_fd >= 0)
		close_aside(connection->passed_fd);
	close_aside(connection->fd);
	g_byte_array_unref(connection->in);
	g_byte_array_unref(connection->out);
	charge_release(&connection->charge);
	g_free(connection);
}

/* A hang-up is always reported; reading again would only find the end of the stream. */
static void update_events(struct connection *connection)
{
	uint32_t events = !connection->has_request  ? EPOLLIN
			  : connection->is_attached ? EPOLLRDHUP
						    : 0;

	/* A socket with room brings a postponed request back in each turn. */
	if (connection->out->len > 0 || connection->has_last_reply || connection->postponed)
		events = EPOLLOUT;
	if (connection->watcher)
		events |= EPOLLIN;
	(void)sd_event_source_set_io_events(connection->source, events);
}

/* False if the other end is gone. */
static bool send_some(struct connection *connection)
{
	GByteArray *out = connection->out;
	ssize_t n = out->len > 0 ? socket_send(connection->fd, out->data, out->len, -1) : 0;

	if (n > 0)
		g_byte_array_remove_range(out, 0, (unsigned)n);
	return n >= 0 || n == -EAGAIN;
}

void connection_reply(struct connection *connection, const Control__Reply *reply, bool is_last)
{
	wire_frame(connection->out, &reply->base);
	connection->has_last_reply = is_last;
	(void)send_some(connection);
	update_events(connection);
}

/* A command drains all that its user's programs hold, which must not keep other users waiting. */
static void run_when_caught_up(struct connection *connection)
{
	Control__Request *request = connection->postponed;
	bool waits = !connection->daemon->is_private && commands_may_drain(request) &&
		     connection->turns_waited++ < TURNS_WAITED_MAX &&
		     !poll_catch_up(connection->daemon, &connection->peer, connection->asked_at);

	(void)sd_event_source_set_priority(connection->source, waits ? SD_EVENT_PRIORITY_IDLE
								     : SD_EVENT_PRIORITY_NORMAL);
	if (waits)
		return;

	connection->postponed = nullptr;
	commands_run(connection, request);
	control__request__free_unpacked(request, nullptr);
}

/* False if the other end is gone. */
static bool receive(struct connection *connection)
{
	ProtobufCMessage *request;
	int r = wire_receive(connection->fd, connection->in, CONTROL_REQUEST_MAX,
			     &control__request__descriptor, &connection->passed_fd, &request);

	if (r == -EAGAIN)
		return true;

	connection->has_request = true;
	if (r == 0) {
		connection->postponed = (Control__Request *)request;
		connection->asked_at = clock_now();
	} else if (r == -EMFILE) {
		report_error(connection, "the daemon is out of file descriptors; raise its limit");
	} else if (r == -EBADMSG || r == -EMSGSIZE) {
		report_error(
			connection,
			"the daemon cannot read the request; use the tracectl that came with it");
	} else {
		return false;
	}
	return true;
}

/* False if the other end is gone, or makes no sense. */
static bool receive_watching(struct connection *connection)
{
	for (int i = 0; i < MESSAGES_PER_TURN && connection->watcher; i++) {
		ProtobufCMessage *message;
		int fd, r = wire_receive(connection->fd, connection->in, CONTROL_WATCHING_MAX,
					 &control__watching__descriptor, &connection->passed_fd,
					 &message);

		if (r < 0)
			return r == -EAGAIN;

		fd = connection->passed_fd;
		connection->passed_fd = -1;
		watcher_hear(connection->watcher, (Control__Watching *)message, fd);
		protobuf_c_message_free_unpacked(message, nullptr);
	}
	return true;
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct connection *connection = userdata;
	struct daemon *daemon = connection->daemon;
	bool alive = !(events & (EPOLLHUP | EPOLLERR));

	(void)source, (void)fd;
	/* The request of somebody who has given up waiting is not carried out. */
	if (alive)
		alive = connection->has_request ? send_some(connection) : receive(connection);
	if (alive && connection->postponed)
		run_when_caught_up(connection);
	alive = alive && receive_watching(connection);

	if (connection->is_attached && (!alive || (events & EPOLLRDHUP))) {
		connection->is_attached = false;
		if (connection->awaited && session_is_running(connection->awaited))
			session_stop(connection->awaited, CONTROL__SESSION__STATE__STOPPED);
	}

	if (alive && !(connection->has_last_reply && connection->out->len == 0)) {
		update_events(connection);
	} else {
		connection_free(connection);
		daemon_exit_if_done(daemon);
	}
	return 0;
}

static int on_listener(sd_event_source *source, int listener, uint32_t events, void *userdata)
{
	struct daemon *daemon = userdata;
	int fd = listen_accept(daemon, &daemon->control);
	struct connection *connection;

	(void)source, (void)listener, (void)events;
	if (fd < 0)
		return 0;

	connection = g_new(struct connection, 1);
	*connection = (struct connection){
		.daemon = daemon,
		.link.data = connection,
		.fd = fd,
		.in = g_byte_array_new(),
		.out = g_byte_array_new(),
		.passed_fd = -1,
	};
	g_queue_push_tail_link(&daemon->connections, &connection->link);

	if (peer_of_socket(daemon, fd, true, &connection->peer) < 0 ||
	    sd_event_add_io(daemon->event, &connection->source, fd, EPOLLIN, on_ready, connection) <
		    0) {
		connection_free(connection);
	} else if (!charge_take(daemon, connection->peer.uid, RESOURCE_CONNECTIONS,
				&connection->charge)) {
		report_error(connection,
			     "you have reached the limit of %u connections to the daemon; "
			     "let some other tracectl finish",
			     user_limit(RESOURCE_CONNECTIONS));
		connection_free(connection);
	}
	return 0;
}

int connections_setup(struct daemon *daemon)
{
	return sd_event_add_io(daemon->event, &daemon->control.source, daemon->control.fd, EPOLLIN,
			       on_listener, daemon);
}
