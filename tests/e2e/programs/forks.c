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
	return leaving_a_backlog();
}
