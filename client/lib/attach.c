#include "client/lib/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/clock.h"
#include "shm/limit.h"
#include "shm/size.h"
#include "shm/socket.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 8u
#endif

enum {
	FOLDER_SIZE = sizeof(((struct sockaddr_un *)0)->sun_path) - sizeof(SOCKET_CLIENTS)
};

/* Read once, so that a child that clears its environment or changes folder is still traced. */
static struct {
	bool read;
	char folder[FOLDER_SIZE]; /* "" if it is too long */
	uint32_t blocks, site_bytes;
	unsigned patience_ms;
} environment;

/* The latest region that was made in this memory, which after a fork is the parent's. */
static struct {
	struct region_front *front;
	size_t size;
	int fd;
	dev_t device;
	ino_t inode;
} latest;

/* The header of a parent's region, by which `tracectl record` knows an idle child as traced. */
static void *remnant;

/* What to record until the daemon answers. */
static char inherited_patterns[REGION_PATTERNS_SIZE];
static bool has_inherited_patterns;

static uint64_t number_from(const char *variable, uint64_t fallback, uint64_t least, uint64_t most)
{
	const char *text = secure_getenv(variable);
	uint64_t value;

	if (!text || size_parse(text, &value) < 0)
		return fallback;
	return value < least ? least : value > most ? most : value;
}

static void read_environment(void)
{
	const char *folder = socket_folder();
	char *end = environment.folder;
	size_t size = strlen(folder);

	if (size < FOLDER_SIZE) {
		if (folder[0] != '/' && size + 2 < FOLDER_SIZE &&
		    getcwd(end, FOLDER_SIZE - size - 1))
			end = stpcpy(end + strlen(end), "/");
		memcpy(end, folder, size + 1);
	}

	environment.blocks =
		(uint32_t)(number_from("TRACEDD_BUFFER", BLOCKS_DEFAULT * BLOCK_SIZE,
				       BLOCKS_MIN * BLOCK_SIZE, BLOCKS_MAX * BLOCK_SIZE) /
			   BLOCK_SIZE);
	environment.site_bytes = (uint32_t)number_from("TRACEDD_SITE_BUFFER", SITE_BYTES_DEFAULT,
						       SITE_BYTES_MIN, SITE_BYTES_MAX);
	environment.patience_ms = (unsigned)number_from("TRACEDD_WAIT_MS", 50, 1, 60000);
	environment.read = true;
}

unsigned attach_patience_ms(void)
{
	return environment.patience_ms;
}

static bool shrink(struct region_shape *shape)
{
	struct region_shape before = *shape;

	shape->blocks = shape->blocks / 2 > BLOCKS_MIN ? shape->blocks / 2 : BLOCKS_MIN;
	shape->slots = shape->slots > 64 ? shape->slots / 2 : shape->slots;
	shape->site_bytes =
		shape->site_bytes > SITE_BYTES_MIN ? shape->site_bytes / 2 : shape->site_bytes;
	return memcmp(&before, shape, sizeof(before)) != 0;
}

static int map_within_limits(struct region *region, int fd)
{
	struct region_shape shape = { environment.blocks, SLOTS_MAX, environment.site_bytes };
	/* A file past its limit raises SIGXFSZ, and the address space is the program's first. */
	uint64_t file_limit = limit_of(RLIMIT_FSIZE), space_limit = limit_of(RLIMIT_AS) / 16;

	while (region_size(shape) > file_limit || region_size(shape) > space_limit)
		if (!shrink(&shape))
			return -EFBIG;

	/* The file is still empty, so mlockall(MCL_FUTURE) finds nothing to make resident. */
	while (region_map(region, fd, shape) < 0)
		if (!shrink(&shape))
			return -ENOMEM;
	(void)syscall(SYS_munlock, region->front, region->size);

	if (ftruncate(fd, sizeof(struct region_front)) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) < 0) {
		(void)munmap(region->front, region->size);
		return -EIO;
	}
	return 0;
}

static int create_memfd(void)
{
	char name[sizeof(REGION_NAME_PREFIX) + FOLDER_SIZE];
	int fd, moved;

	stpcpy(stpcpy(name, REGION_NAME_PREFIX), environment.folder);
	fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_NOEXEC_SEAL);
	if (fd < 0 && errno == EINVAL)
		fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 || fd > STDERR_FILENO)
		return fd;

	/* A program that prints to its closed stdout must not print into the region. */
	moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved;
}

/* The kernel's random bytes are new at each exec. They guard the stack, so only a digest leaves. */
static uint32_t image_id(void)
{
	const uint8_t *random = (const uint8_t *)getauxval(AT_RANDOM); // NOLINT: it is a pointer

	return random ? (uint32_t)((load64(random) * 0x9e3779b97f4a7c15 + load64(random + 8)) >> 32)
		      : 0;
}

static void fill_header(struct region *region, const char *name)
{
	struct region_header *header = &region->front->header;

	header->hello = (struct hello){ REGION_MAGIC, REGION_VERSION };
	header->shape = region->shape;
	header->pid = getpid();
	header->image = image_id();
	shared_name_choose(&header->name, name);
	stpcpy(header->patterns[0], has_inherited_patterns ? inherited_patterns : "*");
}

/* Returns true if the region is in the daemon's queue and the answer is yet to come. */
static bool hand_over(struct region_header *header, int fd)
{
	unsigned ms = environment.patience_ms;
	uint64_t deadline = clock_now() + ms * NS_PER_MS, now;
	struct timeval timeout = { ms / 1000, (long)(ms % 1000) * 1000 };
	struct pollfd answer = { .events = POLLIN };
	struct sockaddr_un address;
	struct ucred peer;
	socklen_t peer_size = sizeof(peer);
	bool pending = false;

	if (!*environment.folder ||
	    socket_address(environment.folder, SOCKET_CLIENTS, &address) < 0)
		return false;

	answer.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (answer.fd < 0)
		return false;

	/* The timeout bounds connect() too, for when the daemon's queue is full. */
	if (setsockopt(answer.fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
	    connect(answer.fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	    socket_send(answer.fd, &header->hello, sizeof(header->hello), fd) > 0) {
		if (getsockopt(answer.fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0)
			atomic_store(&header->daemon_pid, peer.pid);
		now = clock_now();
		pending = poll(&answer, 1,
			       now < deadline ? (int)((deadline - now) / NS_PER_MS) : 0) <= 0;
	}
	close(answer.fd);
	return pending;
}

bool attach_region(struct region *region, const char *name)
{
	struct region_header *header;
	struct stat status;
	int fd;

	if (!environment.read)
		read_environment();

	fd = create_memfd();
	if (fd < 0)
		return false;
	if (fstat(fd, &status) < 0 || map_within_limits(region, fd) < 0) {
		close(fd);
		return false;
	}

	/* The descriptor stays open, unused, so that tracectl can find the region through /proc. */
	latest.size = region->size;
	latest.fd = fd;
	latest.device = status.st_dev;
	latest.inode = status.st_ino;
	atomic_signal_fence(memory_order_seq_cst);
	latest.front = region->front;

	if (remnant)
		(void)munmap(remnant, offsetof(struct region_front, switches));
	remnant = nullptr;

	header = &region->front->header;
	fill_header(region, name);
	if (hand_over(header, fd) && *header->patterns[0] && region_grow(region, fd) == 0)
		return true;

	/* With no daemon nothing is recorded. One that answered has moved on to patterns[1]. */
	if (atomic_load(&header->generation) == 0)
		header->patterns[0][0] = '\0';
	return true;
}

void attach_forget_parent(bool in_use)
{
	struct region_front *front = latest.front;
	size_t page = (size_t)getpagesize(), start, end;
	uint32_t generation;
	struct stat status;

	if (!front)
		return;
	latest.front = nullptr;

	generation = atomic_load(&front->header.generation);
	if (generation != 0) {
		const char *patterns = front->header.patterns[generation % 2];
		size_t size = strnlen(patterns, REGION_PATTERNS_SIZE - 1);

		*(char *)mempcpy(inherited_patterns, patterns, size) = '\0';
		has_inherited_patterns = true;
	}

	start = in_use ? 0 : offsetof(struct region_front, switches) / page * page;
	end = in_use ? latest.size
		     : (offsetof(struct region_front, categories) + page - 1) / page * page;
	remnant = start > 0 ? front : nullptr;
	if (mmap((char *)front + start, end - start, PROT_READ | PROT_WRITE,
		 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED &&
	    end < latest.size)
		(void)munmap((char *)front + end, latest.size - end);

	/* Only if the number still names the region: the program may have closed and reused it. */
	if (fstat(latest.fd, &status) == 0 && status.st_dev == latest.device &&
	    status.st_ino == latest.inode)
		close(latest.fd);
}
