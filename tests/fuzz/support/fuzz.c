#include "tests/fuzz/support/fuzz.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shm/clock.h"

int __real_clock_gettime(clockid_t clock, struct timespec *ret);
int __wrap_clock_gettime(clockid_t clock, struct timespec *ret);
int __wrap_usleep(useconds_t us);

static uint64_t simulated_ns = NS_PER_S;

static void on_trap(int number G_GNUC_UNUSED)
{
	abort();
}

/* g_error() raises SIGTRAP, on which libFuzzer would not save the input. */
[[gnu::constructor]] static void catch_traps(void)
{
	(void)signal(SIGTRAP, on_trap);
}

void fuzz_seed(const void *bytes, size_t size)
{
	const char *corpus = g_getenv("FUZZ_CORPUS");
	g_autofree char *name = g_compute_checksum_for_data(G_CHECKSUM_SHA1, bytes, size);
	g_autofree char *path = corpus ? g_build_filename(corpus, name, nullptr) : nullptr;

	if (path && !g_file_set_contents_full(path, bytes, (gssize)size, 0, 0644, nullptr))
		g_error("cannot write %s", path);
}

const uint8_t *take_bytes(struct input *input, size_t *size)
{
	*size = MIN(*size, input->left);
	input->at += *size;
	input->left -= *size;
	return input->at - *size;
}

uint64_t take_number(struct input *input, size_t size)
{
	const uint8_t *bytes = take_bytes(input, &size);
	uint64_t number = 0;

	memcpy(&number, bytes, size);
	return number;
}

void clock_set(uint64_t ns)
{
	simulated_ns = ns;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *ret)
{
	if (clock != CLOCK_BOOTTIME)
		return __real_clock_gettime(clock, ret);

	simulated_ns += 100;
	*ret = (struct timespec){ (time_t)(simulated_ns / NS_PER_S),
				  (long)(simulated_ns % NS_PER_S) };
	return 0;
}

int __wrap_usleep(useconds_t us)
{
	simulated_ns += us * NS_PER_US;
	return 0;
}
