/* The work itself. Most tiles are quick; those that reach into the set are slow. */
#include <string.h>
#include <tracedd.h>

#include "tiles.h"

#define MAX_ITERATIONS 50
#define BAND_ROWS 40

static uint8_t escape_time(double real, double imaginary)
{
	double a = 0, b = 0;
	uint8_t count = 0;

	for (; count < MAX_ITERATIONS && a * a + b * b < 1e8; count++) {
		double next = a * a - b * b + real;

		b = 2 * a * b + imaginary;
		a = next;
	}
	return count;
}

static void render_band(double left, double top, double step, uint8_t *pixels)
{
	unsigned iterations = 0;

	TRACEDD_SCOPE("tile", "band");
	for (int row = 0; row < BAND_ROWS; row++) {
		for (int column = 0; column < TILE_SIDE; column++) {
			*pixels = escape_time(left + column * step, top + row * step);
			iterations += *pixels++;
		}
	}
	/* An argument that is known only once the work is done. */
	TRACEDD_ANNOTATE("tile", TRACEDD_ARG("iterations", iterations));
}

static void render(int zoom, int x, int y, uint8_t pixels[TILE_PIXELS])
{
	double side = 4.0 / (1 << zoom), step = side / TILE_SIDE;

	TRACEDD_SCOPE("tile", "render", TRACEDD_ARG("zoom", zoom), TRACEDD_ARG("step", step));
	for (int row = 0; row < TILE_SIDE; row += BAND_ROWS)
		render_band(x * side - 2, y * side - 2 + row * step, step,
			    pixels + row * TILE_SIDE);
}

static size_t pack(const uint8_t pixels[TILE_PIXELS], uint8_t packed[PACKED_MAX])
{
	size_t size = 0;

	TRACEDD_BEGIN("tile", "pack");
	for (size_t i = 0; i < TILE_PIXELS; i++) {
		if (size > 0 && packed[size - 1] == pixels[i] && packed[size - 2] < UINT8_MAX) {
			packed[size - 2]++;
		} else {
			packed[size++] = 1;
			packed[size++] = pixels[i];
		}
	}
	TRACEDD_END("tile", TRACEDD_ARG("bytes", size));
	return size;
}

size_t tile_make(int zoom, int x, int y, uint8_t packed[PACKED_MAX])
{
	uint8_t pixels[TILE_PIXELS];

	render(zoom, x, y, pixels);
	return pack(pixels, packed);
}

size_t tile_unpack(const uint8_t *packed, size_t size, uint8_t pixels[TILE_PIXELS])
{
	size_t filled = 0;

	for (size_t i = 0; i + 1 < size && filled + packed[i] <= TILE_PIXELS; i += 2) {
		memset(pixels + filled, packed[i + 1], packed[i]);
		filled += packed[i];
	}
	return filled;
}
