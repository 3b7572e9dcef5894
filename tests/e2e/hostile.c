/*
 * A client that lies harms only itself. The test's own process plays it, beside a well-behaved
 * puppet that must keep every event.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/socket.h"
#include "tests/support/forger.h"
#include "tests/support/puppet.h"

#define SHAPE ((struct region_shape){ 16, 4, 4096 })
#define OWN_PROBLEMS formatted("[.processes[] | select(.pid == %d).problem] | unique[]", getpid())

enum {
	SPANS_PER_TURN = 50
};

static struct child *tracedd, *honest;
static unsigned honest_spans;
static struct forger forger;
static struct writer writer;

static void start_scene(void)
{
	tracedd = start_daemon("--clock boottime");
	honest = start_puppet("");
	shell_ok("tracectl start && tracectl start -s streamed -o streamed.json");
	ask(honest, "begin app whole-test");
}

static void honest_turn(void)
{
	ask(honest, "spans %d", SPANS_PER_TURN);
	honest_spans += SPANS_PER_TURN;
}

static void assert_honest_unharmed(void)
{
	const char *summary;

	honest_turn();
	ask(honest, "end app");
	shell_ok("tracectl stop -s streamed && jq length streamed.json && tracectl stop -o out");
	summary = shell_ok("tracectl dump -p %d -o /dev/null", honest->pid).err;
	ck_assert_uint_eq(summary_count(summary, "events"), 2 * honest_spans + 2);
	assert_contains(summary, " 0 lost");
}

/* In the file that has the liar's events too. */
static void assert_honest_timeline_whole(void)
{
	assert_honest_unharmed();
	assert_trace(
		"out",
		formatted("SELECT printf('%%s %%s %%s %%d %%s %%d', process, thread, name, depth,"
			  " state, count(*)) FROM event WHERE pid = %d"
			  " GROUP BY process, thread, name, depth, state",
			  honest->pid),
		formatted("puppet puppet span 1 whole %u\npuppet puppet whole-test 0 whole 1",
			  honest_spans));
}

static void put_event(unsigned kind)
{
	uint8_t extra[EXTRA_WORD_SIZE];

	store64(store32(extra, EXTRA_INT | 2 << EXTRA_KEY_SHIFT), 7);
	ck_assert(writer_append(&writer, kind | 1 << TAG_SITE_SHIFT, extra, sizeof(extra)));
}

/* A valid region with a few events, a gap and a finished block, for a lie to start from. */
static void forge(struct region_shape shape, int seals)
{
	forger_open(&forger, shape, seals);
	forger_add_category(&forger, "bulk");
	forger_add_site(&forger, 1, "forged", "key");
	writer = (struct writer){};
	ck_assert(writer_open(&writer, &forger.pool, 1));
	put_event(RECORD_BEGIN);
	put_event(RECORD_END);
	writer_lose(&writer, &(struct lost_event){ RECORD_BEGIN, 1, 0, 0 });
	put_event(RECORD_INSTANT);
	writer_lose(&writer, &(struct lost_event){ RECORD_ASYNC_END, 1, 0, 1 });
}

static void hand_over(void)
{
	forger_await(forger_hand_over(forger.fd));
}

/* A new image is like an exec: the daemon drains the previous region and lets go of it. */
static void hand_over_as_new_image(void)
{
	static uint32_t image;

	forger.header->image = ++image;
	hand_over();
}

TEST(lie_in_any_field_harms_only_the_liar)
{
	static const uint32_t lies[] = { 0, 1, 0x3fff, 0x7fffffff, 0xffffffff };
	const struct region *region = &forger.pool.region;

	start_scene();
	for (size_t word = 0, words = 1; word < words; word++) {
		for (size_t i = 0; i < G_N_ELEMENTS(lies); i++) {
			forge(SHAPE, F_SEAL_SHRINK);
			const struct {
				void *start;
				size_t size;
			} areas[] = {
				{ region->front, offsetof(struct region_header, patterns) },
				{ region->front->categories, 8 },
				{ (void *)region->taken, 8 },
				{ region->slots, offsetof(struct slot, gap.counts[1]) },
				{ region->slots->gap.spans, sizeof(struct gap_span) },
				{ region->sites, 32 },
				{ &region->blocks[0], 88 },
				{ &region->blocks[1], 72 },
			};

			words = 0;
			for (size_t n = 0; n < G_N_ELEMENTS(areas); words += areas[n++].size / 4)
				if (word - words < areas[n].size / 4)
					((uint32_t *)areas[n].start)[word - words] = lies[i];
			hand_over_as_new_image();
			forger_close(&forger);
		}
		honest_turn();
	}
	assert_contains(errors_of(tracedd), "its region is damaged");
	assert_honest_timeline_whole();
}

static atomic_bool scribbling;

/* Only the first bytes of each part, where the daemon looks. */
static void *scribble(void *random)
{
	const struct region *region = &forger.pool.region;
	uint8_t *const parts[] = { (uint8_t *)region->front,      (uint8_t *)region->taken,
				   (uint8_t *)region->slots,      region->sites,
				   (uint8_t *)&region->blocks[0], (uint8_t *)&region->blocks[1] };

	while (scribbling) {
		uint32_t dice = g_rand_int(random);
		volatile uint8_t *byte = parts[dice % G_N_ELEMENTS(parts)] + (dice >> 8) % 256;
		uint8_t old = *byte;

		/* Mostly it is put back, to catch a daemon that checks a value and reads it again.
		 */
		*byte = (uint8_t)(dice >> 16);
		if (g_rand_int(random) % 4096)
			*byte = old;
	}
	return nullptr;
}

TEST(scribbling_while_the_daemon_reads_harms_only_the_scribbler)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	start_scene();
	for (int i = 0; i < 40; i++) {
		pthread_t thread;

		forge(SHAPE, F_SEAL_SHRINK);
		hand_over_as_new_image();
		scribbling = true;
		pthread_create(&thread, nullptr, scribble, random);
		honest_turn();
		settle();
		scribbling = false;
		pthread_join(thread, nullptr);
		forger_close(&forger);
	}
	assert_honest_timeline_whole();
}

TEST(claiming_anothers_pid_thread_or_name_alters_nothing_of_theirs)
{
	start_scene();
	for (int i = 0; i < 2; i++) {
		honest_turn();
		forge(SHAPE, F_SEAL_SHRINK);
		forger.header->pid = i ? honest->pid : 0;
		writer.slot->tid = honest->pid;
		shared_name_set(&writer.slot->name, "impostor", true);
		hand_over_as_new_image();
		put_event(RECORD_END);
		put_event(RECORD_BEGIN);
		settle();
	}
	assert_honest_timeline_whole();
}

TEST(region_that_can_shrink_is_refused_and_a_sealed_one_cannot)
{
	start_scene();
	forge(SHAPE, F_SEAL_GROW);
	hand_over();
	ck_assert_int_eq(ftruncate(forger.fd, 0), 0);
	assert_contains(ask_status(OWN_PROBLEMS), "not a sealed tracedd region");

	forge(SHAPE, F_SEAL_SHRINK);
	hand_over();
	ck_assert_int_eq(ftruncate(forger.fd, 0), -1);
	assert_honest_unharmed();
}

/* The daemon would get SIGBUS past the file's end. */
TEST(region_that_is_shorter_than_its_shape_is_never_read_past_its_end)
{
	start_scene();
	for (int can_grow = 0; can_grow < 2; can_grow++) {
		forge(SHAPE, 0);
		ck_assert_int_eq(ftruncate(forger.fd, sizeof(struct region_front)), 0);
		ck_assert_int_eq(
			fcntl(forger.fd, F_ADD_SEALS, F_SEAL_SHRINK | (can_grow ? 0 : F_SEAL_GROW)),
			0);
		hand_over();
		honest_turn();
		settle();
	}
	assert_contains(ask_status(OWN_PROBLEMS), "could not be enlarged");
	assert_honest_unharmed();
}

TEST(punching_holes_harms_only_the_puncher)
{
	start_scene();
	forge(SHAPE, F_SEAL_SHRINK);
	for (off_t size = (off_t)forger.pool.region.size, at = 0; at <= size; at += BLOCK_SIZE) {
		hand_over_as_new_image();
		put_event(RECORD_INSTANT);
		ck_assert_int_eq(fallocate(forger.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
					   at % size, at < size ? BLOCK_SIZE : size),
				 0);
		honest_turn();
		settle();
		forger_close(&forger);
		forge(SHAPE, F_SEAL_SHRINK);
	}
	assert_honest_unharmed();
}

/* A page of shared memory is made, and billed, by whoever first reads it. */
TEST(claiming_untouched_blocks_does_not_make_the_daemon_fill_them_in)
{
	struct region_shape largest = { BLOCKS_MAX, SLOTS_MAX, SITE_BYTES_MAX };
	struct stat status;

	start_scene();
	forge(largest, F_SEAL_SHRINK);
	memset((void *)forger.pool.region.taken, 0xff, BLOCKS_MAX / 8);
	forger.header->words_used = forger.header->slots_used = UINT32_MAX;
	hand_over();
	settle();
	ck_assert_int_eq(fstat(forger.fd, &status), 0);
	ck_assert_int_lt(status.st_blocks * 512, 64 << 20);
	assert_honest_unharmed();
}

TEST(what_is_no_region_is_refused)
{
	int ends[2], empty = memfd_create("empty", MFD_ALLOW_SEALING), pair[2];

	start_scene();
	ck_assert(pipe(ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 &&
		  fcntl(empty, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
	const int files[] = { ends[0],
			      pair[0],
			      empty,
			      open(".", O_RDONLY),
			      open(".", O_PATH),
			      open("streamed.json", O_RDWR),
			      open("/dev/zero", O_RDWR),
			      -1 };

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		forger_await(forger_hand_over(files[i]));
	ck_assert_str_eq(ask_status(OWN_PROBLEMS), "what it sent is not a sealed tracedd region");

	forge(SHAPE, F_SEAL_SHRINK);
	forger_await(forger_hand_over(open(formatted("/proc/self/fd/%d", forger.fd), O_RDONLY)));
	assert_contains(ask_status(OWN_PROBLEMS), "could not map");
	assert_honest_unharmed();
}

TEST(library_of_another_layout_version_is_refused_clearly)
{
	start_scene();
	forge(SHAPE, F_SEAL_SHRINK);
	forger.header->hello.version = REGION_VERSION + 1;
	hand_over();
	assert_contains(ask_status(OWN_PROBLEMS), "another layout version");
	assert_contains(shell_ok("tracectl status").out, "another layout version");
	ck_assert_uint_eq(forger.header->generation, 0);
	assert_honest_unharmed();
}

static void put_at(unsigned kind, uint64_t stamp, enum clock_kind clock)
{
	struct time_base base = { stamp, clock };

	ck_assert(writer_append(&writer, RECORD_TIME, (const uint8_t *)&base, sizeof(base)));
	put_event(kind);
}

TEST(counter_that_jumps_on_one_thread_costs_no_event_and_no_order)
{
	const uint64_t now = clock_counter();
	const uint64_t stamps[] = { now + (UINT64_C(1) << 50), now / 2, 0, UINT64_MAX / 2, now };

	start_scene();
	forge(SHAPE, F_SEAL_SHRINK);
	hand_over();
	for (size_t i = 0; i < 2 * G_N_ELEMENTS(stamps); i++) {
		put_at(i % 2 ? RECORD_END : RECORD_BEGIN, stamps[i % G_N_ELEMENTS(stamps)],
		       CLOCK_KIND_COUNTER);
		settle();
	}
	assert_honest_unharmed();
	assert_trace("out",
		     formatted("SELECT count(*) FROM event WHERE name = 'forged' AND dur >= 0"
			       " AND ts > (SELECT ts FROM event WHERE name = 'whole-test')"
			       " AND ts + dur < %" G_GUINT64_FORMAT,
			       clock_now()),
		     "7");
}

TEST(request_with_an_option_that_has_no_number_is_refused)
{
	/* START with options that end in field 0, whose tag is spelled with a needless byte. */
	static const char request[] = "\x0e\0\0\0\x08\x01\x10\0\x22\x08\x08\x01\x12\x01*\x80\0\0";
	int socket;

	start_scene();
	shell_ok("tracectl stop && tracectl clear");
	socket = forger_connect(SOCKET_CONTROL, 0);
	ck_assert_int_gt(socket_send(socket, request, sizeof(request) - 1, -1), 0);
	forger_await(socket);
	ck_assert_str_eq(ask_status("[.sessions[].name]"), "[\"streamed\"]");
}

static const char *const sockets[] = { SOCKET_CLIENTS, SOCKET_CONTROL };

TEST_EACH(flood_of_connections_leaves_nothing_behind, sockets)
{
	static const char junk[] = "\x08\0\0\0 is not what you expect";
	int held[500];
	unsigned descriptors;

	start_scene();
	settle();
	descriptors = count_descriptors(tracedd);
	for (size_t i = 0; i < 10 * G_N_ELEMENTS(held); i++) {
		int *socket = &held[i % G_N_ELEMENTS(held)];

		if (i >= G_N_ELEMENTS(held))
			close(*socket);
		*socket = forger_connect(sockets[_i], 0);
		/* Nothing, half of something, or junk; with a descriptor now and then. */
		if (i % 3)
			(void)socket_send(*socket, junk, i % 3 == 1 ? 2 : sizeof(junk),
					  i % 100 ? -1 : STDIN_FILENO);
		if (i % 100 == 0)
			honest_turn();
	}
	for (size_t i = 0; i < G_N_ELEMENTS(held); i++)
		close(held[i]);

	/* Each refused region is listed, for as long as its process lives. */
	wait_until(shell("tracectl status").status == 0);
	wait_until(count_descriptors(tracedd) <=
		   descriptors + number_in(ask_status(".processes | length")) - 1);
	assert_honest_unharmed();
}

/* One whose last close() waits for a peer in this process, which never reads. */
static int lingering_socket(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct linger linger = { true, 3600 };
	socklen_t size = sizeof(address);
	static const char bytes[1 << 16];

	ck_assert(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0 &&
		  getsockname(listener, (void *)&address, &size) == 0 &&
		  connect(fd, (void *)&address, size) == 0 &&
		  setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)) == 0);
	while (send(fd, bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
		continue;
	return fd;
}

/* In one message, and gives them up. */
static void send_lingering_sockets(int socket, size_t size, size_t count)
{
	int fds[3];
	alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fds))] = {};
	struct iovec data = { (char[8]){}, size };
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = CMSG_SPACE(count * sizeof(int)) };
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	for (size_t i = 0; i < count; i++)
		fds[i] = lingering_socket();
	*header = (struct cmsghdr){ CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), fds, count * sizeof(int));
	ck_assert_int_eq(sendmsg(socket, &message, 0), (ssize_t)size);
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
}

TEST_EACH(descriptors_that_are_slow_to_close_hold_up_nobody, sockets)
{
	start_scene();
	freeze(tracedd);
	for (size_t count = 1; count <= 3; count++) {
		int socket = forger_connect(sockets[_i], 0);

		/* The daemon reads no further than the first. */
		send_lingering_sockets(socket, 4, count);
		if (count == 1 && _i == 0)
			send_lingering_sockets(socket, 0, 1);
		else
			send_lingering_sockets(socket, 4, 1);
	}
	thaw(tracedd);
	assert_honest_unharmed();
}
