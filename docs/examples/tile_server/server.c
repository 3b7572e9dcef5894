/* One server process: worker threads that take turns at a socket. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <tracedd.h>

#include "tiles.h"

#define WORKERS 2
#define MAX_ZOOM 20
#define OVERVIEW_ZOOM 3
#define REQUESTS_PER_OVERVIEW 200

static int client_socket;
static atomic_int workers_started, requests_served;
static atomic_size_t bytes_sent;

/* One byte for each tile of the whole map: how much detail it has. */
static uint8_t overview[1 << OVERVIEW_ZOOM][1 << OVERVIEW_ZOOM];
static pthread_mutex_t overview_lock = PTHREAD_MUTEX_INITIALIZER;

/* Holding the lock all the while is the fault that docs/latency.md finds. */
static void redraw_overview(void)
{
	uint8_t packed[PACKED_MAX];

	TRACEDD_SCOPE("server", "redraw overview");
	pthread_mutex_lock(&overview_lock);
	for (int x = 0; x < 1 << OVERVIEW_ZOOM; x++)
		for (int y = 0; y < 1 << OVERVIEW_ZOOM; y++)
			overview[x][y] = (uint8_t)(tile_make(OVERVIEW_ZOOM, x, y, packed) / 256);
	pthread_mutex_unlock(&overview_lock);
}

static uint8_t detail_near(int zoom, int x, int y)
{
	uint8_t detail;

	pthread_mutex_lock(&overview_lock);
	detail = overview[x << OVERVIEW_ZOOM >> zoom][y << OVERVIEW_ZOOM >> zoom];
	pthread_mutex_unlock(&overview_lock);
	return detail;
}

/* Reads "/NUMBER" and moves past it. Returns -1 unless the number is below `limit`. */
static int next_number(char **path, int limit)
{
	long number = **path == '/' ? strtol(*path + 1, path, 10) : -1;

	return number >= 0 && number < limit ? (int)number : -1;
}

static size_t answer(char *path, uint8_t packed[PACKED_MAX])
{
	int zoom = next_number(&path, MAX_ZOOM + 1);
	int tiles = zoom < 0 ? 0 : 1 << zoom;
	int x = next_number(&path, tiles);
	int y = next_number(&path, tiles);

	if (x < 0 || y < 0) {
		TRACEDD_INSTANT("server", "no such tile");
		return 0;
	}

	int detail = detail_near(zoom, x, y);

	TRACEDD_ANNOTATE("server", TRACEDD_ARG("detail", detail));
	return tile_make(zoom, x, y, packed);
}

static void handle(struct request *request)
{
	TRACEDD_SCOPE("server", "handle request", TRACEDD_ARG("path", request->path),
		      TRACEDD_GLOBAL_FLOW(request->id));
	struct reply reply = { .id = request->id };
	size_t size = offsetof(struct reply, packed) + answer(request->path, reply.packed);

	/* Extras run only while they are recorded, so the addition stays outside. */
	size_t total = atomic_fetch_add(&bytes_sent, size) + size;

	TRACEDD_COUNTER("server", "bytes sent", total);
	if (send(client_socket, &reply, size, MSG_NOSIGNAL) < 0)
		perror("tile_server: cannot reply");
}

static void *work(void *unused)
{
	struct request request;
	char name[32];

	snprintf(name, sizeof(name), "worker %d", ++workers_started);
	tracedd_set_thread_name(name);
	while (recv(client_socket, &request, sizeof(request), 0) == sizeof(request)) {
		handle(&request);
		if (++requests_served % REQUESTS_PER_OVERVIEW == 0)
			redraw_overview();
	}
	return unused;
}

bool serve(int socket)
{
	pthread_t workers[WORKERS];

	client_socket = socket;
	for (int i = 0; i < WORKERS; i++)
		if (pthread_create(&workers[i], nullptr, work, nullptr) != 0)
			return false;
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], nullptr);
	return true;
}
