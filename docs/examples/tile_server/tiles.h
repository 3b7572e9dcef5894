/* A map server for the Mandelbrot set, and the client that keeps it busy. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TILE_SIDE 160
#define TILE_PIXELS (TILE_SIDE * TILE_SIDE)
#define PACKED_MAX (2 * TILE_PIXELS)

struct request {
	uint64_t id;   /* from tracedd_new_id(), so it can name a flow between processes */
	char path[32]; /* /ZOOM/X/Y */
};

struct reply {
	uint64_t id;
	uint8_t packed[PACKED_MAX]; /* sent only as far as it is used; empty for a bad path */
};

/* Packed pixels are pairs of a count and a value. Both return the size of what they wrote. */
size_t tile_make(int zoom, int x, int y, uint8_t packed[PACKED_MAX]);
size_t tile_unpack(const uint8_t *packed, size_t size, uint8_t pixels[TILE_PIXELS]);

/* Answers requests on worker threads until the client closes the socket. */
bool serve(int socket);
