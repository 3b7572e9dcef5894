#include "tests/fuzz/support/rig.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/listen.h"
#include "daemon/log.h"
#include "daemon/output.h"
#include "daemon/session.h"
#include "proto/event/store.h"
#include "shm/socket.h"
#include "tests/fuzz/support/fuzz.h"

enum {
	TURNS_MAX = 32, /* a session's poll is always due soon */
	WAIT_US = 1000,
	PATIENCE_US = 10 * G_USEC_PER_SEC,
};

static struct daemon the_daemon = {
	.clients.fd = -1, .control.fd = -1, .spare_fd = -1, .saved_fd = -1
};
static struct folder folder = { .lock_fd = -1 };
static unsigned descriptors_at_rest;

static unsigned count_descriptors(void)
{
	g_autoptr(GDir) list = g_dir_open("/proc/self/fd", 0, nullptr);
	unsigned count = 0;

	while (g_dir_read_name(list))
		count++;
	return count;
}

static void remove_folder(void)
{
	the_daemon.is_private = true;
	listen_close(&the_daemon, &folder);
}

static void rewind_clock(void)
{
	clock_set(NS_PER_S);
	timebase_init(&the_daemon.timebase, timebase_read_clocks());
}

void rig_start(void)
{
	folder.path = g_dir_make_tmp("tracedd-fuzz-XXXXXX", nullptr);
	g_assert_nonnull(folder.path);
	g_setenv("TRACEDD_DIR", folder.path, true);
	(void)signal(SIGPIPE, SIG_IGN);
	log_setup(LOG_ERR);
	if (sd_event_new(&the_daemon.event) < 0 || listen_open(&the_daemon, &folder) < 0 ||
	    daemon_setup(&the_daemon, true) < 0 || atexit(remove_folder) != 0)
		g_error("cannot start a daemon in %s", folder.path);

	/* The first output opens the io_uring, which stays. */
	output_free(output_new(the_daemon.outputs, dup(STDERR_FILENO), false, nullptr, nullptr));
	descriptors_at_rest = count_descriptors();
	rewind_clock();
}

void rig_turn(void)
{
	for (int i = 0; i < TURNS_MAX && sd_event_run(the_daemon.event, 0) > 0; i++)
		continue;
}

bool rig_ask(Control__Request *request, int fd)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	int socket = forger_connect(SOCKET_CONTROL, SOCK_NONBLOCK), r;
	ProtobufCMessage *reply;
	bool is_done;

	wire_frame(bytes, &request->base);
	g_assert_cmpint(socket_send(socket, bytes->data, bytes->len, fd), ==, bytes->len);
	g_byte_array_set_size(bytes, 0);
	do {
		(void)sd_event_run(the_daemon.event, WAIT_US);
		r = wire_receive(socket, bytes, CONTROL_REPLY_MAX, &control__reply__descriptor,
				 nullptr, &reply);
	} while (r == -EAGAIN || r == -EINTR);
	g_assert_cmpint(r, ==, 0);
	close(socket);

	is_done = !((Control__Reply *)reply)->error;
	protobuf_c_message_free_unpacked(reply, nullptr);
	return is_done;
}

void rig_forge(struct forger *forger)
{
	static const char *const keys[RIG_SITES] = { "key", "a.b", "truncated", "" };

	forger_open(forger, (struct region_shape){ 2 * BLOCKS_MIN, RIG_SLOTS, 1024 },
		    F_SEAL_SHRINK);
	forger_add_category(forger, "a");
	forger_add_category(forger, "b");
	forger_add_category(forger, "a,c");
	for (unsigned i = 0; i < RIG_SITES; i++)
		forger_add_site(forger, (uint16_t)(1 + i % 3), i % 2 ? "odd" : "even", keys[i]);
}

void rig_reset(void)
{
	struct producer *producer;
	struct session *session;
	gint64 deadline = g_get_monotonic_time() + PATIENCE_US;

	do {
		if (g_get_monotonic_time() > deadline)
			g_error("the daemon keeps a descriptor");
		rig_turn();
		LIST_FOREACH(session, &the_daemon.sessions)
			session_free(session);
		LIST_FOREACH(producer, &the_daemon.producers)
			producer_retire(producer);
	} while (count_descriptors() > descriptors_at_rest);
	rewind_clock();
}
