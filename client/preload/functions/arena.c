#include "client/preload/functions/arena.h"

#include <sys/mman.h>

enum {
	PIECE_SIZE = 256 * 1024
};

struct arena_piece {
	size_t used;
	char bytes[PIECE_SIZE - sizeof(size_t)];
};

static void *map(size_t size)
{
	void *memory =
		mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? nullptr : memory;
}

void *arena_allocate(struct arena *arena, size_t size)
{
	struct arena_piece *piece = arena->piece;

	if (size > PIECE_SIZE / 4)
		return map(size);

	size = (size + 7) & ~(size_t)7;
	if (!piece || piece->used + size > sizeof(piece->bytes))
		piece = arena->piece = map(sizeof(*piece));
	if (!piece)
		return nullptr;

	piece->used += size;
	return piece->bytes + piece->used - size;
}
