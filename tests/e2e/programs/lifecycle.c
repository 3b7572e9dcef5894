/* Events at the awkward moments of a process's life. The argument picks which. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <tracedd.h>
#include <unistd.h>

enum {
	SIGNALS_WANTED = 100
};

static volatile sig_atomic_t signals;

__attribute__((constructor)) static void construct(void)
{
	TRACEDD_INSTANT("edges", "constructor");
}

__attribute__((destructor)) static void destruct(void)
{
	TRACEDD_INSTANT("edges", "destructor");
}

static void at_exit(void)
{
	TRACEDD_INSTANT("edges", "atexit");
}

static void at_thread_exit(void *unused)
{
	(void)unused;
	TRACEDD_INSTANT("edges", "thread destructor");
}

static void *short_thread(void *key)
{
	TRACEDD_INSTANT("edges", "thread");
	pthread_setspecific(*(pthread_key_t *)key, key);
	return NULL;
}

static int edges(void)
{
	pthread_key_t key;
	pthread_t thread;

	pthread_key_create(&key, at_thread_exit);
	pthread_create(&thread, NULL, short_thread, &key);
	pthread_join(thread, NULL);
	return atexit(at_exit);
}

/* One site that both processes pass, and that is already on when the child is made. */
static void step(int number)
{
	TRACEDD_SCOPE("app", "step", TRACEDD_ARG("n", number));
}

static int branch(pid_t (*make_child)(void))
{
	pid_t child;
	int status;

	step(1);
	{
		TRACEDD_SCOPE("app", "across");

		child = make_child();
		step(child ? 2 : 3);
	}
	if (child == 0) {
		TRACEDD_INSTANT("app", "child");
		_exit(0);
	}
	waitpid(child, &status, 0);
	step(4);
	printf("%d %d\n", getpid(), child);
	return status != 0;
}

static int replace(void)
{
	TRACEDD_INSTANT("app", "before");
	TRACEDD_BEGIN("app", "replaced");
	execlp("puppet", "puppet", "tid; begin app after; end app", NULL);
	return 1;
}

static void on_signal(int number)
{
	(void)number;
	TRACEDD_SCOPE("app", "handler");
	signals++;
}

/* Signals land anywhere, also in the middle of an event. Prints how many events it emitted. */
static int interrupt(void)
{
	struct itimerval timer = { { 0, 50 }, { 0, 50 } };
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	long spans = 0;

	sigaction(SIGALRM, &action, NULL);
	(void)raise(SIGALRM);
	setitimer(ITIMER_REAL, &timer, NULL);
	for (; signals < SIGNALS_WANTED && spans < 50000; spans++) {
		TRACEDD_SCOPE("app", "loop");
	}
	(void)signal(SIGALRM, SIG_IGN);
	printf("%ld\n", 2 * (spans + signals));
	return 0;
}

int main(int argc, char **argv)
{
	const char *what = argc > 1 ? argv[1] : "";

	if (strcmp(what, "edges") == 0)
		return edges();
	if (strcmp(what, "fork") == 0)
		return branch(fork);
	if (strcmp(what, "_Fork") == 0)
		return branch(_Fork);
	if (strcmp(what, "exec") == 0)
		return replace();
	if (strcmp(what, "signals") == 0)
		return interrupt();
	return 2;
}
