/*
 * Runs, sleeps and is preempted inside spans named after its commands. Those come as arguments, or
 * else a line at a time, and each is then answered with a line.
 *
 *	spin:MS  sleep:MS   uses that much CPU time; sleeps
 *	cpu:N               moves to that CPU
 *	crowd:MS            spins on one CPU with a rival
 *	pingpong:N          passes a byte to another thread and back
 *	counted:N           the same in a span "inner", with the kernel's count as `switches`
 *	threads:N           starts threads that each sleep in a span "nap", and joins them
 *	park:N              starts threads that stay in a span "parked"
 *	linger:N            starts threads that write an instant and stay
 *	orphan:MS           leaves the rest to a new thread, which first sleeps in a span "heir"
 *	hog:0               starts a thread that spins in a span "hogging" for ever
 *	fork:MS  exec:MS    sleeps that long in a child, or in a new image
 *	recurse:N           sleeps for 1 ms at each of N levels
 *	aside:MS            sleeps in an async span and in a fiber's
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <tracedd.h>
#include <unistd.h>

static int there[2], back[2];
static atomic_bool rival_may_go;
static pthread_barrier_t started;

static pthread_t start(void *(*run)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, NULL) != 0)
		errx(1, "cannot start a thread");
	return thread;
}

static long cpu_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void spin(long ms)
{
	for (long end = cpu_us() + ms * 1000; cpu_us() < end;)
		continue;
}

static void sleep_ms(long ms)
{
	usleep((useconds_t)ms * 1000);
}

static void *be_rival(void *unused)
{
	while (!rival_may_go)
		continue;
	return unused;
}

/* Threads that start later stay there too. */
static void stay_on(long cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET((unsigned)cpu, &one);
	if (sched_setaffinity(0, sizeof(one), &one) < 0)
		err(1, "cannot choose a CPU");
}

static void crowd(long ms)
{
	pthread_t rival;

	stay_on(sched_getcpu());
	rival_may_go = false;
	rival = start(be_rival);
	spin(ms);
	rival_may_go = true;
	pthread_join(rival, NULL);
}

static void *echo(void *unused)
{
	char byte;

	TRACEDD_SCOPE("test", "echo");
	while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
		continue;
	return unused;
}

static void pingpong(long count)
{
	pthread_t partner;
	char byte = 0;

	if (pipe(there) < 0 || pipe(back) < 0)
		err(1, "cannot make a pipe");
	stay_on(sched_getcpu());
	partner = start(echo);
	while (count-- > 0)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			err(1, "lost the byte");
	close(there[1]);
	pthread_join(partner, NULL);
	close(there[0]);
	close(back[0]);
	close(back[1]);
}

static long switches_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void counted(long count)
{
	long before = switches_so_far();

	TRACEDD_BEGIN("test", "inner");
	pingpong(count);
	TRACEDD_END("test");
	TRACEDD_ANNOTATE("test", TRACEDD_ARG("switches", switches_so_far() - before));
}

static void *nap(void *unused)
{
	TRACEDD_SCOPE("test", "nap");
	sleep_ms(5);
	return unused;
}

static void threads(long count)
{
	pthread_t *all = calloc((size_t)count, sizeof(*all));

	for (long i = 0; all && i < count; i++)
		all[i] = start(nap);
	for (long i = 0; all && i < count; i++)
		pthread_join(all[i], NULL);
	free(all);
}

static void *stay_parked(void *unused)
{
	TRACEDD_BEGIN("test", "parked");
	pthread_barrier_wait(&started);
	pause();
	return unused;
}

static void *stay_idle(void *unused)
{
	TRACEDD_INSTANT("test", "idle");
	pthread_barrier_wait(&started);
	pause();
	return unused;
}

static void start_and_meet(long count, void *(*run)(void *))
{
	pthread_barrier_init(&started, NULL, (unsigned)count + 1);
	while (count-- > 0)
		start(run);
	pthread_barrier_wait(&started);
}

static void park(long count)
{
	start_and_meet(count, stay_parked);
}

static void linger(long count)
{
	start_and_meet(count, stay_idle);
}

static void *keep_hogging(void *unused)
{
	for (pthread_barrier_wait(&started); !rival_may_go;) {
		TRACEDD_SCOPE("test", "hogging");
		spin(1);
	}
	return unused;
}

static void hog(long unused)
{
	(void)unused;
	rival_may_go = false;
	start_and_meet(1, keep_hogging);
}

static void in_child(long ms)
{
	if (fork() == 0) {
		TRACEDD_BEGIN("test", "child");
		sleep_ms(ms);
		TRACEDD_END("test");
		_exit(0);
	}
	wait(NULL);
}

static void in_new_image(long ms)
{
	char command[32];

	snprintf(command, sizeof(command), "sleep:%ld", ms);
	execl("/proc/self/exe", "switcher", command, NULL);
	err(1, "cannot execute itself");
}

static void recurse(long levels)
{
	if (levels > 0) {
		TRACEDD_SCOPE("test", "level");
		sleep_ms(1);
		recurse(levels - 1);
	}
}

static void aside(long ms)
{
	TRACEDD_ASYNC_BEGIN("test", "async", 1);
	tracedd_set_track(1, "fiber");
	TRACEDD_BEGIN("test", "on fiber");
	sleep_ms(ms);
	TRACEDD_END("test");
	tracedd_set_track(0, NULL);
	TRACEDD_ASYNC_END("test", "async", 1);
}

static void serve(void);
/* Robust, so it is free once the forebear is gone. AddressSanitizer cannot join the main thread. */
static pthread_mutex_t forebear;
static long heirs_sleep_ms;

static void *inherit(void *unused)
{
	pthread_mutex_lock(&forebear);
	TRACEDD_BEGIN("test", "heir");
	sleep_ms(heirs_sleep_ms);
	threads(1);
	TRACEDD_END("test");
	puts("done");
	serve();
	return unused;
}

static void orphan(long ms)
{
	pthread_mutexattr_t robust;

	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&forebear, &robust);
	pthread_mutex_lock(&forebear);
	heirs_sleep_ms = ms;
	start(inherit);
	pthread_exit(NULL);
}

static void run(char *command)
{
	static const struct {
		const char *name;
		void (*run)(long);
	} commands[] = {
		{ "spin", spin },         { "sleep", sleep_ms },  { "crowd", crowd },
		{ "pingpong", pingpong }, { "threads", threads }, { "park", park },
		{ "hog", hog },           { "fork", in_child },   { "exec", in_new_image },
		{ "recurse", recurse },   { "aside", aside },     { "cpu", stay_on },
		{ "counted", counted },   { "orphan", orphan },   { "linger", linger },
	};
	const char *name = strsep(&command, ":");

	for (size_t i = 0; command && i < sizeof(commands) / sizeof(*commands); i++) {
		if (strcmp(name, commands[i].name) == 0) {
			TRACEDD_SCOPE("test", "command", TRACEDD_NAME(name));
			commands[i].run(strtol(command, NULL, 10));
			return;
		}
	}
	errx(2, "no such command: %s", name);
}

static void serve(void)
{
	char line[64];

	while (fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
		run(line);
		puts("done");
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		run(argv[i]);
	if (argc == 1)
		serve();
	return 0;
}
