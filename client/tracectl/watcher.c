#include "client/tracectl/watcher.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/tracectl/connection.h"
#include "client/tracectl/input.h"
#include "client/tracectl/message.h"
#include "client/tracectl/summary.h"
#include "client/tracectl/switch_events.h"
#include "proto/control/wire.h"
#include "shm/socket.h"

enum {
	CHANNEL = STDERR_FILENO + 1,
	LINE_MOST = 4096,
	ANSWER_TIMEOUT_MS = 60 * 1000,
};

/* The two processes talk in strings: a problem or "", and the folder and name of the session. */
static void tell(int channel, const char *text)
{
	(void)socket_send(channel, text, strlen(text) + 1, -1);
}

/* nullptr if the other is gone or silent. */
static char *hear(int channel, int timeout_ms)
{
	char line[LINE_MOST];
	ssize_t n = poll(&(struct pollfd){ channel, POLLIN, 0 }, 1, timeout_ms) > 0
			    ? recv(channel, line, sizeof(line), 0)
			    : 0;

	return n > 0 ? g_strndup(line, (size_t)n) : nullptr;
}

/* ---- In the watcher ---- */

struct service {
	struct kernel_rings rings;
	struct connection connection;
	GHashTable *events; /* by pid */
	uint64_t lost;      /* by events that have been closed */
	unsigned replies;   /* other than orders */
};

/* A failure shows when the next order is due. */
static void send_message(const struct service *service, const Control__Watching *message, int fd)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	ssize_t n = 0;

	wire_frame(bytes, &message->base);
	for (size_t sent = 0; sent < bytes->len && (n >= 0 || n == -EAGAIN || n == -EINTR);) {
		n = socket_send(service->connection.socket, bytes->data + sent, bytes->len - sent,
				sent == 0 ? fd : -1);
		sent += (size_t)MAX(n, 0);
	}
}

static void send_rings(const struct service *service)
{
	Control__Watching message = CONTROL__WATCHING__INIT;
	Control__Watching__Ring ring = CONTROL__WATCHING__RING__INIT;

	message.ring = &ring;
	ring.size = service->rings.size;
	for (ring.cpu = 0; ring.cpu < service->rings.fds->len; ring.cpu++)
		send_message(service, &message, g_array_index(service->rings.fds, int, ring.cpu));
}

static void obey(struct service *service, Control__Order *order)
{
	g_autoptr(GArray) tids = g_array_new(false, false, sizeof(int32_t));
	g_autoptr(GArray) states = g_array_new(false, false, sizeof(uint32_t));
	Control__Watching__Answer answer = CONTROL__WATCHING__ANSWER__INIT;
	Control__Watching message = CONTROL__WATCHING__INIT;
	struct switch_census census = { 0, tids, states };
	GArray *events = g_hash_table_lookup(service->events, GINT_TO_POINTER(order->pid));

	service->lost += switch_events_lost(events);
	g_hash_table_remove(service->events, GINT_TO_POINTER(order->pid));
	if (order->number == 0)
		return;

	events = switch_events_open(&service->rings, order->pid, &census, &answer.refusal);
	if (events)
		g_hash_table_insert(service->events, GINT_TO_POINTER(order->pid), events);

	answer.order = order;
	answer.has_since_ns = true;
	answer.since_ns = census.since;
	answer.n_tids = answer.n_states = tids->len;
	answer.tids = (void *)tids->data;
	answer.states = (void *)states->data;
	message.answer = &answer;
	send_message(service, &message, -1);
	g_free(answer.refusal);
}

static void recount(const struct service *service)
{
	g_autoptr(GList) all = g_hash_table_get_values(service->events);
	Control__Watching message = CONTROL__WATCHING__INIT;

	message.has_lost = true;
	message.lost = service->lost;
	for (const GList *link = all; link; link = link->next)
		message.lost += switch_events_lost(link->data);
	send_message(service, &message, -1);
}

/* The first reply follows the orders for the processes that were there, the second our answers. */
static void take_reply(struct service *service, const Control__Reply *reply)
{
	const Control__Session *session = reply_session(reply);
	Control__Watching question = CONTROL__WATCHING__INIT;
	g_autofree char *warning = nullptr;

	if (reply->order) {
		obey(service, reply->order);
	} else if (reply->recount) {
		recount(service);
	} else if (service->replies++ == 0) {
		send_message(service, &question, -1);
	} else {
		warning = session && session->sched ? summary_unwatched(session->sched) : nullptr;
		tell(CHANNEL, warning ? warning : "");
	}
}

/* Returns true if a daemon had the session and went away without ending it. */
static bool serve(struct service *service, const char *folder, char *session)
{
	Control__Request request = request_new(CONTROL__REQUEST__COMMAND__WATCH, session);
	struct connection *connection = &service->connection;
	int r = connection_open(connection, folder, &request, -1);

	if (r < 0 || fcntl(connection->socket, F_SETFL, 0) < 0)
		return false;

	send_rings(service);
	for (service->replies = 0; r == 0 || r == -EINTR;) {
		g_autoptr(Control__Reply) reply = nullptr;

		r = wire_receive(connection->socket, connection->input, CONTROL_REPLY_MAX,
				 &control__reply__descriptor, nullptr, (ProtobufCMessage **)&reply);
		if (reply && reply->error) {
			tell(CHANNEL, reply->error);
			return false;
		}
		if (reply)
			take_reply(service, reply);
	}
	connection_close(connection);
	return service->replies > 0;
}

/* Whoever waits for the end of tracectl's output must not wait for us. */
static void detach(int channel, bool is_attached)
{
	int null = open("/dev/null", O_RDWR);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		(void)dup2(null, fd);
	(void)dup2(channel, CHANNEL);
	closefrom(CHANNEL + 1);

	(void)setsid();
	(void)prctl(PR_SET_NAME, "tracectl-sched");
	allow_many_files();
	/* A service manager signals all of a recording's processes, but we must end last. */
	if (is_attached)
		(void)signal(SIGTERM, SIG_IGN);
}

static void run_watcher(bool is_attached)
{
	struct service service = {
		.events = g_hash_table_new_full(nullptr, nullptr, nullptr,
						(GDestroyNotify)g_array_unref),
	};
	g_autofree char *refusal = kernel_rings_open(&service.rings);
	g_autofree char *folder = nullptr, *session = nullptr;

	tell(CHANNEL, refusal ? refusal : "");
	folder = refusal ? nullptr : hear(CHANNEL, -1);
	session = folder ? hear(CHANNEL, -1) : nullptr;
	if (!session || (g_path_is_absolute(folder) && chdir("/") < 0))
		return;

	/* Under systemd the socket outlives the daemon, and the next one has the session. */
	while (serve(&service, folder, session) && !is_attached) {
		g_hash_table_remove_all(service.events);
		service.lost = 0;
		kernel_rings_close(&service.rings);
		refusal = kernel_rings_open(&service.rings);
		if (refusal)
			return;
	}
}

/* ---- In tracectl ---- */

int watcher_launch(struct watcher *watcher, const struct arguments *arguments, bool is_attached)
{
	g_autofree char *refusal = nullptr;
	int ends[2];
	pid_t pid;

	*watcher = (struct watcher){};
	if (!GIVEN(arguments, SCHED))
		return 0;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(-errno, "cannot start a process for --sched: %s", g_strerror(errno));

	/* Twice, so that it is nobody's to wait for, and no descendant of a recorded command. */
	pid = fork();
	if (pid == 0) {
		pid = fork();
		if (pid < 0)
			tell(ends[1], "cannot start a process for --sched; check 'ulimit -u'");
		if (pid == 0) {
			detach(ends[1], is_attached);
			run_watcher(is_attached);
		}
		_exit(EXIT_SUCCESS);
	}

	watcher->channel = ends[0];
	close(ends[1]);
	if (pid < 0)
		return fail(-errno, "cannot start a process for --sched: %s", g_strerror(errno));

	(void)waitpid(pid, nullptr, 0);
	refusal = hear(watcher->channel, -1);
	if (!refusal)
		refusal = kernel_rings_explain_death();
	return *refusal ? fail(-EPERM, "%s", refusal) : 0;
}

void watcher_serve(struct watcher *watcher, const char *folder, const char *session)
{
	g_autofree char *problem = nullptr;

	if (!watcher->channel)
		return;

	tell(watcher->channel, folder);
	tell(watcher->channel, session);
	problem = hear(watcher->channel, ANSWER_TIMEOUT_MS);
	if (!problem || *problem)
		say("warning: --sched: %s",
		    problem ? problem : "the daemon did not take the kernel's records");
	watcher_leave(watcher);
}

void watcher_leave(struct watcher *watcher)
{
	if (watcher->channel)
		close(watcher->channel);
	watcher->channel = 0;
}
