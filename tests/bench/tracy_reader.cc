// tracy_reader COUNT_FILE COMMAND...
//
// Becomes COMMAND, a program with Tracy's client, in a network of its own that has only a loopback.
// A child connects there as Tracy's server would, reads all that comes, and keeps the number of
// zone begins and ends in COUNT_FILE as 8 bytes.
#if __has_include(<common/TracyQueue.hpp>)

#include <arpa/inet.h>
#include <common/TracyProtocol.hpp>
#include <common/TracyQueue.hpp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <err.h>
#include <fcntl.h>
#include <lz4.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : err(EXIT_FAILURE, "%s", #condition))

using tracy::QueueType;

constexpr uint16_t PORT = 8086;
constexpr int HISTORY = 64 * 1024; // that an LZ4 frame may refer to

static void enter_private_network()
{
	ifreq loopback = { { "lo" }, {} };

	MUST(unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0);
	loopback.ifr_flags = IFF_UP;
	MUST(ioctl(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), SIOCSIFFLAGS, &loopback) == 0);
}

static bool receive(int client, void *ret, size_t size)
{
	return recv(client, ret, size, MSG_WAITALL) == ssize_t(size);
}

static int greet_client()
{
	const sockaddr_in address = { AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) }, {} };
	const uint32_t version = tracy::ProtocolVersion;
	const int client = socket(AF_INET, SOCK_STREAM, 0);
	tracy::HandshakeStatus status;
	tracy::WelcomeMessage welcome;

	MUST(client >= 0);
	while (connect(client, reinterpret_cast<const sockaddr *>(&address), sizeof(address)) < 0)
		usleep(1000);
	MUST(write(client, tracy::HandshakeShibboleth, tracy::HandshakeShibbolethSize) > 0);
	MUST(write(client, &version, sizeof(version)) > 0);
	MUST(receive(client, &status, sizeof(status)) && status == tracy::HandshakeWelcome);
	MUST(receive(client, &welcome, sizeof(welcome)));
	return client;
}

static uint64_t count_events(const char *at, const char *end)
{
	uint64_t events = 0;

	while (at < end) {
		const auto type = QueueType(*at);
		uint16_t text_size;

		// The later types answer queries, of which we make none.
		if (type >= QueueType::StringData)
			errx(EXIT_FAILURE, "Tracy sent an item of type %d", int(type));
		events += type == QueueType::ZoneBegin || type == QueueType::ZoneEnd;
		at += tracy::QueueDataSize[size_t(type)];
		if (type == QueueType::SingleStringData || type == QueueType::SecondStringData) {
			memcpy(&text_size, at, sizeof(text_size));
			at += sizeof(text_size) + text_size;
		}
	}
	return events;
}

static void read_all(int client, int count_file)
{
	static char packed[tracy::LZ4Size], plain[HISTORY + tracy::TargetFrameSize];
	char *const frame = plain + HISTORY;
	uint64_t events = 0;
	tracy::lz4sz_t size;

	while (receive(client, &size, sizeof(size)) && size <= sizeof(packed) &&
	       receive(client, packed, size)) {
		const int frame_size = LZ4_decompress_safe_usingDict(
			packed, frame, int(size), tracy::TargetFrameSize, plain, HISTORY);

		MUST(frame_size >= 0);
		events += count_events(frame, frame + frame_size);
		memmove(plain, plain + frame_size, HISTORY);
		MUST(pwrite(count_file, &events, sizeof(events), 0) > 0);
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: %s COUNT_FILE COMMAND...", argv[0]);

	const int count_file = open(argv[1], O_WRONLY | O_CLOEXEC);

	MUST(count_file >= 0);
	enter_private_network();

	const pid_t child = fork();

	MUST(child >= 0);
	if (child > 0) {
		execv(argv[2], argv + 2);
		err(EXIT_FAILURE, "cannot run %s", argv[2]);
	}

	MUST(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
	close(STDOUT_FILENO);
	read_all(greet_client(), count_file);
	return EXIT_SUCCESS;
}

#endif
