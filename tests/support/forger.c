#include "tests/support/forger.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shm/socket.h"

void forger_open(struct forger *forger, struct region_shape shape, int seals)
{
	struct region *region = &forger->pool.region;

	*forger = (struct forger){ .fd = memfd_create("forged", MFD_CLOEXEC | MFD_ALLOW_SEALING) };
	if (region_map(region, forger->fd, shape) < 0 || region_grow(region, forger->fd) < 0 ||
	    fcntl(forger->fd, F_ADD_SEALS, seals) < 0)
		err(EXIT_FAILURE, "cannot make a region");

	forger->header = &region->front->header;
	forger->header->hello = (struct hello){ REGION_MAGIC, REGION_VERSION };
	forger->header->shape = shape;
	forger->header->pid = getpid();
	shared_name_set(&forger->header->name, "forger", true);
}

void forger_close(struct forger *forger)
{
	munmap(forger->pool.region.front, forger->pool.region.size);
	close(forger->fd);
}

void forger_add_category(struct forger *forger, const char *name)
{
	size_t used = forger->header->category_bytes, size = strlen(name) + 1;

	if (used + size > CATEGORY_BYTES)
		return;
	memcpy(forger->pool.region.front->categories + used, name, size);
	forger->header->category_bytes += (uint32_t)size;
}

uint32_t forger_add_site(struct forger *forger, uint16_t category, const char *name,
			 const char *key)
{
	static const char file[] = "forged.c";
	struct region *region = &forger->pool.region;
	size_t used = forger->header->site_bytes;
	size_t size = sizeof(struct site_entry) + strlen(name) + sizeof(file) + strlen(key) + 2;
	struct site_entry entry = { (uint32_t)size, 1, category, 1 };
	char *text;

	if (used + size > region->shape.site_bytes)
		return 0;
	text = mempcpy(region->sites + used, &entry, sizeof(entry));
	stpcpy(stpcpy(stpcpy(text, name) + 1, file) + 1, key);
	forger->header->site_bytes += entry.size;
	forger->ids += 2;
	return forger->ids - 1;
}

int forger_connect(const char *name, int flags)
{
	int type = strcmp(name, SOCKET_CONTROL) == 0 ? SOCK_STREAM : SOCK_SEQPACKET, fd;
	const char *folder = getenv("TRACEDD_DIR");
	struct sockaddr_un address;

	/* Never the default: that daemon is the machine's. */
	if (!folder || !*folder || socket_address(folder, name, &address) < 0)
		errx(EXIT_FAILURE, "set TRACEDD_DIR to the folder of a daemon that is for testing");

	fd = socket(AF_UNIX, type | flags | SOCK_CLOEXEC, 0);
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	if (errno != EAGAIN)
		err(EXIT_FAILURE, "cannot connect to %s", address.sun_path);
	close(fd);
	return -1;
}

int forger_hand_over(int fd)
{
	struct hello hello = { REGION_MAGIC, REGION_VERSION };
	int socket = forger_connect(SOCKET_CLIENTS, 0);

	/* A daemon that turns it away may have hung up already. */
	(void)socket_send(socket, &hello, sizeof(hello), fd);
	return socket;
}

void forger_await(int socket)
{
	char bytes[256];

	while (read(socket, bytes, sizeof(bytes)) > 0)
		continue;
	close(socket);
}
