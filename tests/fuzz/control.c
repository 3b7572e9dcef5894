/*
 * The control protocol. The input is a script for a few connections at once: each step sends bytes,
 * with or without their size in front and a descriptor beside them, or hangs up. A program writes
 * events meanwhile. Afterwards the daemon must still answer, and must keep nothing.
 */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shm/socket.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/rig.h"

enum {
	CONNECTIONS = 4,
	STEPS_MAX = 48,
};

/* The bits of a step's first byte; the low ones pick the connection. */
enum {
	STEP_FILE_SHIFT = 2,
	STEP_ACTION_SHIFT = 5,
};

enum file {
	NO_FILE,
	SINK,
	FULL_DISK,
	READ_ONLY,
	STALLED_PIPE,
	CLOSED_PIPE,
	OWN_CONNECTION,
	EVENT_COUNTER,
};

enum action {
	SEND_ON_NEW,
	SEND_ON_NEW_AND_HURRY, /* the daemon gets no turn before the next step */
	SEND_FRAMED,
	SEND_RAW,
	SHUT_DOWN,
	HANG_UP,
};

static int files[EVENT_COUNTER + 1];

static void hang_up(int *socket)
{
	/* The daemon may hold this end too, as an output, so closing is not enough. */
	if (*socket >= 0) {
		shutdown(*socket, SHUT_RDWR);
		close(*socket);
	}
	*socket = -1;
}

static void send_bytes(struct input *input, int socket, bool is_framed, enum file file)
{
	g_autoptr(GByteArray) message = g_byte_array_new();
	size_t size = take_number(input, 2) % 1024;
	const uint8_t *bytes = take_bytes(input, &size);
	uint32_t prefix = (uint32_t)size;

	g_byte_array_append(message, (uint8_t *)&prefix, is_framed ? sizeof(prefix) : 0);
	g_byte_array_append(message, bytes, prefix);
	(void)socket_send(socket, message->data, message->len,
			  file == OWN_CONNECTION ? socket : files[file]);
}

static void step(struct input *input, int *sockets)
{
	unsigned choice = take_byte(input), action = (choice >> STEP_ACTION_SHIFT) % (HANG_UP + 1);
	int *socket = &sockets[choice % CONNECTIONS];

	if (action <= SEND_ON_NEW_AND_HURRY || action == HANG_UP)
		hang_up(socket);
	if (action <= SEND_RAW && *socket < 0)
		*socket = forger_connect(SOCKET_CONTROL, SOCK_NONBLOCK);

	if (action <= SEND_RAW)
		send_bytes(input, *socket, action != SEND_RAW, choice >> STEP_FILE_SHIFT & 7);
	else if (action == SHUT_DOWN)
		(void)shutdown(*socket, SHUT_WR);
	if (action != SEND_ON_NEW_AND_HURRY)
		rig_turn();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Control__Request status = rig_request(CONTROL__REQUEST__COMMAND__STATUS);
	struct input input = { data, size };
	int sockets[CONNECTIONS] = { -1, -1, -1, -1 };
	struct writer writer = {};
	struct forger forger;

	rig_forge(&forger);
	close(forger_hand_over(forger.fd));
	g_assert_true(writer_open(&writer, &forger.pool, 1));
	for (unsigned i = 0; i < STEPS_MAX && input.left > 0; i++) {
		for (unsigned kind = RECORD_BEGIN; kind <= RECORD_INSTANT; kind++)
			(void)writer_append(&writer, rig_tag(kind, i + kind / 2), nullptr, 0);
		step(&input, sockets);
	}

	g_assert_true(rig_ask(&status, -1));
	for (unsigned i = 0; i < CONNECTIONS; i++)
		hang_up(&sockets[i]);
	forger_close(&forger);
	rig_reset();
	return 0;
}

static void open_files(void)
{
	static const char filling[4096];
	int stalled[2], closed[2];

	if (pipe2(stalled, O_NONBLOCK) < 0 || pipe(closed) < 0)
		g_error("cannot make a pipe");
	while (write(stalled[1], filling, sizeof(filling)) > 0)
		continue;
	close(closed[0]);

	files[NO_FILE] = -1;
	files[SINK] = open("/dev/null", O_WRONLY);
	files[FULL_DISK] = open("/dev/full", O_WRONLY);
	files[READ_ONLY] = stalled[0];
	files[STALLED_PIPE] = stalled[1];
	files[CLOSED_PIPE] = closed[1];
	files[EVENT_COUNTER] = eventfd(0, 0);
}

/* A session's life: its start, then each command in turn, with every field set. */
static void seed(Control__Options__Mode mode, enum file file, bool attached, bool is_series)
{
	static const Control__Request__Command commands[] = {
		CONTROL__REQUEST__COMMAND__START,     CONTROL__REQUEST__COMMAND__SET,
		CONTROL__REQUEST__COMMAND__DUMP,      CONTROL__REQUEST__COMMAND__STATUS,
		CONTROL__REQUEST__COMMAND__NEXT_FILE, CONTROL__REQUEST__COMMAND__STOP,
		CONTROL__REQUEST__COMMAND__CLEAR,
	};
	g_autoptr(GByteArray) script = g_byte_array_new();
	Control__Options options = CONTROL__OPTIONS__INIT;
	Control__Output output = CONTROL__OUTPUT__INIT;
	Control__Filter filter = CONTROL__FILTER__INIT;
	Control__Rule rule = CONTROL__RULE__INIT, *rules = &rule;
	bool streams = mode == CONTROL__OPTIONS__MODE__STREAM;

	options.mode = mode;
	options.categories = filter.categories = "a*,-b";
	options.process_glob = filter.process_glob = "f*r";
	options.has_duration_ns = options.has_pid = options.has_min_duration_ns = true;
	options.has_cpu_time = options.has_lossless = options.has_compress_packets = true;
	options.has_buffer_size = true;
	options.buffer_size = SESSION_BUFFER_MIN;
	options.fold = "c";
	rule.text = rule.name = "odd";
	options.rules = &rules;
	options.n_rules = is_series && !streams;
	options.has_rotate_size = is_series && streams;
	options.rotate_size = ROTATE_SIZE_MIN;
	output.name = "output";
	output.format = ((unsigned)mode + file) % (CONTROL__OUTPUT__FORMAT__ATRACE + 1);
	output.has_gzip = output.has_compress_packets = true;
	filter.has_last_ns = filter.has_since_ns = filter.has_context = filter.has_pid = true;
	filter.has_until_ns = filter.has_context_group = filter.has_min_duration_ns = true;
	filter.last_ns = filter.until_ns = 2 * NS_PER_S;

	for (unsigned i = 0; i < G_N_ELEMENTS(commands); i++) {
		Control__Request request = rig_request(commands[i]);
		uint8_t step[512];
		size_t size;

		request.session = "name";
		request.categories = "?";
		request.options = i == 0 ? &options : nullptr;
		request.filter = i == 2 ? &filter : nullptr;
		request.output =
			(i == 0 ? streams || attached : !streams || is_series) ? &output : nullptr;
		request.has_attached = request.attached = attached;
		size = control__request__pack(&request, step + 3);
		step[0] = (uint8_t)((i ? 1 + i % (CONNECTIONS - 1) : 0) | file << STEP_FILE_SHIFT);
		store16(step + 1, (uint16_t)size);
		g_byte_array_append(script, step, (unsigned)size + 3);
	}
	fuzz_seed(script->data, script->len);
}

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED)
{
	open_files();
	rig_start();
	for (unsigned mode = 0; mode <= CONTROL__OPTIONS__MODE__ENDLESS; mode++) {
		for (unsigned file = SINK; file <= EVENT_COUNTER; file++) {
			seed(mode, file, false, false);
			seed(mode, file, true, false);
			seed(mode, file, true, true);
		}
	}
	return 0;
}
