#include "client/preload/functions/names.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <tracedd.h>
#include <unistd.h>

#include "client/preload/functions/calls.h"
#include "shm/socket.h"

enum {
	PATIENCE_S = 30
};

static struct sockaddr_un server = { .sun_family = AF_UNIX };

void names_start(void)
{
	const char *path = getenv(FUNCTIONS_SOCKET);

	if (path)
		(void)snprintf(server.sun_path, sizeof(server.sun_path), "%s", path);
}

/* Returns the table's descriptor, or -1. */
static int ask(const struct module_identity *module)
{
	const struct timeval patience = { .tv_sec = PATIENCE_S };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), table = -1;
	char byte;

	if (fd < 0)
		return -1;

	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
	    TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&server, sizeof(server))) == 0 &&
	    socket_send(fd, module, sizeof(*module), -1) > 0)
		while (socket_receive(fd, &byte, 1, &table) == -EINTR)
			continue;
	close(fd);
	return table;
}

/* Inside a call, the wait must not pass for that function's own time. */
static int ask_visibly(const struct module_identity *module)
{
	TRACEDD_SCOPE(FUNCTION_WAIT_CATEGORY, "tracedd: reading symbols");
	return ask(module);
}

const struct function_table *names_fetch(const struct module_identity *module)
{
	void *table = MAP_FAILED;
	struct stat file;
	int fd;

	if (!*server.sun_path)
		return nullptr;
	fd = this_calls.depth > 0 ? ask_visibly(module) : ask(module);
	if (fd < 0)
		return nullptr;

	if (fstat(fd, &file) == 0)
		table = mmap(nullptr, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	return table == MAP_FAILED ? nullptr : table;
}

static int compare_address(const void *address, const void *entry)
{
	uint64_t left = *(const uint64_t *)address;
	uint64_t right = ((const struct function_entry *)entry)->address;

	return (left > right) - (left < right);
}

const char *names_find(const struct function_table *table, uint64_t address)
{
	const struct function_entry *entry =
		bsearch(&address, table->entries, table->count, sizeof(*entry), compare_address);

	return entry ? (const char *)table + entry->name : nullptr;
}
