/*
 * Leaves events by siglongjmp() from a signal handler.
 * Usage: jumps faults | steps STRIDE LARGE_SITES
 */
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tracedd.h>

static sigjmp_buf landing;
static volatile long signals_left;

static void jump_at_last(int number)
{
	(void)number;
	if (--signals_left == 0)
		siglongjmp(landing, 1);
}

__attribute__((noinline)) static void copy(const char *text)
{
	TRACEDD_INSTANT("app", "copy", TRACEDD_ARG("text", text));
}

__attribute__((noinline)) static void format(const char *text)
{
	TRACEDD_INSTANT("app", "format", TRACEDD_ARGF("text", "<%s>", text));
}

/* Returns false if the handler jumped. */
static bool attempt(void (*emit)(const char *), const char *text, long signals)
{
	signals_left = signals;
	if (sigsetjmp(landing, 1))
		return false;
	emit(text);
	return true;
}

static int faults(void)
{
	const char *unreadable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	TRACEDD_BEGIN("app", "open");
	for (int i = 0; i < 10; i++)
		if (attempt(copy, unreadable, 1) || !attempt(copy, "read", 1) ||
		    attempt(format, unreadable, 1) || !attempt(format, "read", 1))
			return 1;
	return 0;
}

#ifdef __x86_64__
#include "tests/e2e/programs/stepping.h"

static void step_through_copy(const char *text)
{
	flip_trap_flag();
	copy(text);
	flip_trap_flag();
}

static void reach_large_sites(long count)
{
	static char name[1000];

	memset(name, 'n', sizeof(name) - 1);
	for (uint32_t line = 0; line < count; line++)
		tracedd_emit(tracedd_site_get(TRACEDD_KIND_INSTANT, "app", name, NULL, line), NULL,
			     0);
}

/* Leaves an event that changes blocks ever later, until it completes. Prints the rounds. */
static int steps(long stride, long large_sites)
{
	static char filler[7950], text[250];
	long rounds = 0;

	memset(filler, 'f', sizeof(filler) - 1);
	copy(memset(text, 't', sizeof(text) - 1));
	reach_large_sites(large_sites);
	do
		TRACEDD_INSTANT("app", "filler", TRACEDD_ARG("text", filler));
	while (!attempt(step_through_copy, text, ++rounds * stride));
	printf("%ld\n", rounds);
	return 0;
}
#endif

int main(int argc, char **argv)
{
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = jump_at_last }, NULL);
	sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = jump_at_last }, NULL);
#ifdef __x86_64__
	if (argc == 4 && strcmp(argv[1], "steps") == 0)
		return steps(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
#endif
	return argc == 2 && strcmp(argv[1], "faults") == 0 ? faults() : 2;
}
