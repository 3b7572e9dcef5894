/* Calls malloc() and free() as often as its argument says, ten frames below main(). */
#include <stdlib.h>

#define LEVEL(name, inner)                             \
	[[gnu::noinline]] static void name(long count) \
	{                                              \
		inner(count);                          \
		__asm__ volatile("" : : "r"(#name));   \
	}

[[gnu::noinline]] static void loop(long count)
{
	for (long i = 0; i < count; i++) {
		void *volatile block = malloc(16 + (size_t)(i % 8) * 16);

		free(block);
	}
}

LEVEL(ninth, loop)
LEVEL(eighth, ninth)
LEVEL(seventh, eighth)
LEVEL(sixth, seventh)
LEVEL(fifth, sixth)
LEVEL(fourth, fifth)
LEVEL(third, fourth)
LEVEL(second, third)
LEVEL(first, second)

int main(int argc, char **argv)
{
	first(argc > 1 ? strtol(argv[1], nullptr, 10) : 0);
	return 0;
}
