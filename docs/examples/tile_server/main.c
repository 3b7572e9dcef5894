/*
 * Forks the servers, and then is their client: it pans across the map a few tiles at a time, as
 * often as its argument says.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <tracedd.h>
#include <unistd.h>

#include "tiles.h"

#define SERVERS 2
#define MAX_IN_FLIGHT 3

/* Two rows of tiles, of which the lower touches the set in the middle. */
#define ZOOM 3
#define TOP_ROW 1
#define ROWS 2
#define TILES (ROWS << ZOOM)

static void start_server(int number, const int sockets[2])
{
	char name[32];
	pid_t pid = fork();

	if (pid < 0)
		err(EXIT_FAILURE, "cannot start a server");
	if (pid > 0)
		return;

	close(sockets[0]);
	snprintf(name, sizeof(name), "server %d", number);
	tracedd_set_process_name(name);
	if (!serve(sockets[1]))
		errx(EXIT_FAILURE, "cannot start a worker thread");
	exit(EXIT_SUCCESS);
}

static void request_tile(int socket, int x, int y)
{
	struct request request = { .id = tracedd_new_id() };

	snprintf(request.path, sizeof(request.path), "/%d/%d/%d", ZOOM, x, y);

	/* Requests overlap, so each is an async span. The flow follows it to a worker and back. */
	TRACEDD_ASYNC_BEGIN("client", "fetch tile", request.id, TRACEDD_ARG("path", request.path));
	TRACEDD_SCOPE("client", "send", TRACEDD_GLOBAL_FLOW(request.id));
	if (send(socket, &request, sizeof(request), MSG_NOSIGNAL) < 0)
		err(EXIT_FAILURE, "cannot send a request");
}

static void receive_tile(int socket)
{
	static struct reply reply;
	uint8_t pixels[TILE_PIXELS];

	TRACEDD_BEGIN("client", "wait");
	ssize_t size = recv(socket, &reply, sizeof(reply), 0);
	TRACEDD_END("client");
	if (size < (ssize_t)sizeof(reply.id))
		errx(EXIT_FAILURE, "the servers have gone");

	TRACEDD_SCOPE("client", "unpack", TRACEDD_GLOBAL_FLOW_END(reply.id));
	if (tile_unpack(reply.packed, (size_t)size - sizeof(reply.id), pixels) != TILE_PIXELS)
		errx(EXIT_FAILURE, "a tile came back incomplete");
	TRACEDD_ASYNC_END("client", "fetch tile", reply.id, TRACEDD_ARG("bytes", size));
}

static void browse(int socket)
{
	int sent = 0, received = 0;

	TRACEDD_SCOPE("client", "pan across the map", TRACEDD_ARG("tiles", TILES));
	while (received < TILES) {
		if (sent < TILES && sent - received < MAX_IN_FLIGHT) {
			request_tile(socket, sent / ROWS, TOP_ROW + sent % ROWS);
			sent++;
		} else {
			receive_tile(socket);
			received++;
		}
		TRACEDD_COUNTER("client", "requests in flight", sent - received);
	}
}

int main(int argc, char **argv)
{
	long pans = argc > 1 ? strtol(argv[1], nullptr, 10) : 1;
	int sockets[2], status;

	if (argc > 2 || pans < 1)
		errx(2, "usage: tile_server [PANS]");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) < 0)
		err(EXIT_FAILURE, "cannot make a socket pair");
	for (int i = 1; i <= SERVERS; i++)
		start_server(i, sockets);
	close(sockets[1]);

	tracedd_set_process_name("client");
	tracedd_set_thread_name("main");
	for (long i = 0; i < pans; i++)
		browse(sockets[0]);
	close(sockets[0]);

	while (wait(&status) > 0)
		if (status != 0)
			errx(EXIT_FAILURE, "a server failed");
	printf("%d servers drew %ld tiles\n", SERVERS, pans * TILES);
	return EXIT_SUCCESS;
}
