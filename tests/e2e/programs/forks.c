/* Forks at awkward moments. The argument picks one. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <tracedd.h>
#include <unistd.h>

enum {
	HANDLER_FORKS = 20
};

static volatile sig_atomic_t is_child, forks, failures;

static bool child_fails(pid_t child)
{
	int status;

	return waitpid(child, &status, 0) != child || status != 0;
}

static pid_t work(bool splits)
{
	TRACEDD_SCOPE("app", "work", TRACEDD_ARG("splits", splits));
	return splits ? fork() : 0;
}

static int inside_a_scope(void)
{
	pid_t child = work(true);

	if (child != 0)
		return child_fails(child);
	for (int i = 0; i < 100; i++)
		work(false);
	return 0;
}

static void fork_in_handler(int signal)
{
	pid_t child = fork();

	(void)signal;
	if (child == 0) {
		is_child = true;
		return;
	}
	failures += child_fails(child);
	forks++;
}

/* The loop does nothing but emit, so most signals interrupt an event. */
static int inside_an_event(void)
{
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = fork_in_handler }, NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	while (forks < HANDLER_FORKS && !is_child)
		TRACEDD_INSTANT("noise", "noise", TRACEDD_ARGF("n", "%d", (int)forks));

	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ { 0, 0 }, { 0, 0 } }, NULL);
	if (is_child) {
		TRACEDD_INSTANT("app", "child");
		_exit(0);
	}
	printf("%d\n", (int)forks);
	return failures;
}

#ifdef __x86_64__
#include "tests/e2e/programs/stepping.h"

/* Up to the first system call, which blocks signals: a trap would then kill. */
static void fork_at_each_step(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	fork_in_handler(signal);
	if (is_child || memcmp(info->si_addr, "\x0f\x05", 2) == 0)
		registers[REG_EFL] &= ~TRAP_FLAG;
}

/* Prints how many children found the site off. */
static int inside_a_sites_first_event(void)
{
	struct tracedd_site *site = tracedd_site_get(TRACEDD_KIND_INSTANT, "app", "new", NULL, 0);
	struct sigaction action = { .sa_sigaction = fork_at_each_step, .sa_flags = SA_SIGINFO };

	sigaction(SIGTRAP, &action, NULL);
	TRACEDD_INSTANT("app", "first");
	/* So that the steps are neither the loader's nor those of finding the switch. */
	tracedd_emit(NULL, NULL, 0);
	if (!tracedd_site_enabled(site))
		return 1;

	flip_trap_flag();
	tracedd_emit(site, NULL, 0);
	if (is_child)
		_exit(!tracedd_site_enabled(site));
	printf("%d\n", (int)failures);
	return forks < HANDLER_FORKS;
}
#endif

static void burst(long events)
{
	while (events-- > 0)
		TRACEDD_INSTANT("app", "burst");
}

/* The child leaves a nearly full region behind, and the parent then needs more than its own. */
static int leaving_a_backlog(void)
{
	pid_t child = fork();

	if (child == 0) {
		burst(3000000);
		return 0;
	}
	if (child_fails(child))
		return 1;
	burst(5000000);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "scope") == 0)
		return inside_a_scope();
	if (argc == 2 && strcmp(argv[1], "handler") == 0)
		return inside_an_event();
#ifdef __x86_64__
	if (argc == 2 && strcmp(argv[1], "steps") == 0)
		return inside_a_sites_first_event();
#endif
	return leaving_a_backlog();
}
