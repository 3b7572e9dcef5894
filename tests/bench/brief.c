/* A program that works for a millisecond in 100 spans, built with and without the library. */
#include <tracedd.h>

#include "shm/clock.h"

int main(void)
{
	for (int i = 0; i < 100; i++) {
		TRACEDD_SCOPE("bench", "step");

		for (uint64_t end = clock_now() + 10 * NS_PER_US; clock_now() < end;)
			continue;
	}
	return 0;
}
