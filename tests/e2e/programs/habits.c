/* What real programs do to a library. Usage: habits HABIT [COUNT] */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <tracedd.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

enum {
	STACK_SIZE = 256 * 1024,
	IDS_IN_USE = 50,
	FILES = 16,
};

static long count;
static pthread_barrier_t all_alive;

static void mark(const char *name)
{
	TRACEDD_INSTANT("app", "", TRACEDD_NAME(name));
}

static pthread_t start_thread(void *(*run)(void *), long number)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	MUST(pthread_create(&thread, &attributes, run, (void *)number) == 0);
	pthread_attr_destroy(&attributes);
	return thread;
}

static void reap(pid_t child)
{
	int status;

	MUST(waitpid(child, &status, 0) > 0 && status == 0);
}

static void *live(void *number)
{
	TRACEDD_SCOPE("app", "life", TRACEDD_ARG("n", (long)number));
	pthread_barrier_wait(&all_alive);
	mark("together");
	return NULL;
}

static void live_threads(void)
{
	pthread_t *threads = calloc((size_t)count, sizeof(*threads));

	pthread_barrier_init(&all_alive, NULL, (unsigned)count);
	for (long i = 0; i < count; i++)
		threads[i] = start_thread(live, i);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

/* Its span stays open, and must not become the parent of a later thread's with the same id. */
static void *pass_by(void *number)
{
	char name[32];

	(void)snprintf(name, sizeof(name), "n=%ld", (long)number);
	tracedd_set_thread_name(name);
	TRACEDD_BEGIN("app", "life", TRACEDD_ARG("n", (long)number));
	return NULL;
}

static void short_threads(void)
{
	for (long i = 0; i < count; i++)
		pthread_join(start_thread(pass_by, i), NULL);
}

/* For a pid namespace of the test's own, whose next id it sets back again and again. */
static void reused_ids(void)
{
	int last_id;

	MUST(getppid() == 1);
	last_id = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
	for (long i = 0; i < count; i++) {
		if (i % IDS_IN_USE == 0)
			MUST(pwrite(last_id, "1000", 4, 0) == 4);
		pthread_join(start_thread(pass_by, i), NULL);
	}
}

static void processes(void)
{
	int ready[2], go[2];
	char byte;

	MUST(pipe(ready) == 0 && pipe(go) == 0);
	for (long i = 0; i < count; i++) {
		if (fork() != 0)
			continue;
		close(go[1]);
		TRACEDD_BEGIN("app", "life", TRACEDD_ARG("n", i));
		close(ready[1]);
		MUST(read(go[0], &byte, 1) == 0);
		TRACEDD_END("app");
		_exit(0);
	}
	close(ready[1]);
	MUST(read(ready[0], &byte, 1) == 0);
	close(go[1]);
	for (long i = 0; i < count; i++)
		reap(-1);
}

/* NOLINTBEGIN(*fork,*-unsafe-functions,cert-msc*): programs do this all the same */
static void *vfork_and_exec(void *unused)
{
	pid_t child = vfork();

	if (child == 0) {
		mark("borrowed");
		execlp("puppet", "puppet", "instant app executed", NULL);
		_exit(1);
	}
	reap(child);
	mark("resumed");
	return unused;
}
/* NOLINTEND(*fork,*-unsafe-functions,cert-msc*) */

/* The second time, the child's is the first event that the library sees on the thread. */
static void use_vfork(void)
{
	TRACEDD_SCOPE("app", "parent");
	vfork_and_exec(NULL);
	pthread_join(start_thread(vfork_and_exec, 0), NULL);
}

static void use_posix_spawn(void)
{
	char *argv[] = { "puppet", "instant app executed", NULL };
	pid_t child;

	TRACEDD_SCOPE("app", "parent");
	MUST(posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) == 0);
	reap(child);
	mark("resumed");
}

static void daemonize(void)
{
	pid_t middle;

	mark("launcher");
	if (fork() != 0)
		_exit(0);
	middle = setsid();
	if (fork() != 0)
		_exit(0);

	MUST(chdir("/") == 0 && clearenv() == 0);
	closefrom(0);
	while (getppid() == middle)
		usleep(1000);
	mark("daemon");
	_exit(0);
}

static void *mark_on_thread(void *unused)
{
	mark("thread");
	return unused;
}

static void check_files(void)
{
	struct stat status;

	for (int fd = STDERR_FILENO + 1; fd < FILES; fd++)
		MUST(fstat(fd, &status) == 0 && status.st_size == 0);
}

/* The library's number comes to name a file of the program's, which must be left alone. */
static void reuse_descriptors(void)
{
	pid_t child;

	mark("before");
	closefrom(STDERR_FILENO + 1);
	for (int fd = STDERR_FILENO + 1; fd < FILES; fd++)
		MUST(open("own-file", O_RDWR | O_CREAT, 0600) == fd);

	TRACEDD_INSTANT("new category", "after");
	pthread_join(start_thread(mark_on_thread, 0), NULL);
	child = fork();
	if (child == 0) {
		mark("child");
		check_files();
		_exit(0);
	}
	reap(child);
	check_files();
}

static void *cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	mark("cancelled");
	pthread_testcancel();
	return unused;
}

static void cancel_thread(void)
{
	void *result;

	pthread_join(start_thread(cancelled, 0), &result);
	MUST(result == PTHREAD_CANCELED);
	mark("after");
}

static void on_crash(int number)
{
	TRACEDD_INSTANT("crash", "handler", TRACEDD_ARG("signal", number));
	(void)raise(SIGKILL);
}

/* The thread, the site and the category are all first seen on a small alternate stack. */
static void crash(void)
{
	static char stack[32 * 1024];
	struct sigaction action = { .sa_handler = on_crash, .sa_flags = SA_ONSTACK };

	MUST(sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL) == 0);
	MUST(sigaction(SIGSEGV, &action, NULL) == 0);
	(void)raise(SIGSEGV);
}

/* Tells the test when it has locked and forked, and waits to be looked at. */
static void lock_memory(void)
{
	pid_t child;

	if (mlockall(MCL_CURRENT | MCL_FUTURE) < 0) {
		puts("refused");
		return;
	}
	mark("locked");
	child = fork();
	if (child != 0) {
		reap(child);
		return;
	}

	MUST(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
	mark("child");
	printf("%d\n", getpid());
	(void)fflush(stdout);
	(void)getchar();
}

static void sites_in_a_deep_folder(void)
{
	char file[200];

	(void)snprintf(file, sizeof(file), "/%0180d/file.c", 0);
	for (uint32_t line = 1; line <= count; line++)
		tracedd_emit(tracedd_site_get(TRACEDD_KIND_INSTANT, "app", "site", file, line),
			     NULL, 0);
}

/* What the macros would make of so many lines with the most extras, all with empty keys. */
static void sites_with_many_keys(void)
{
	struct tracedd_extra extras[128];

	for (int i = 0; i < 128; i++)
		extras[i] = TRACEDD_ARG("", i);
	for (uint32_t line = 1; line <= count; line++) {
		struct tracedd_site *site =
			tracedd_site_get(TRACEDD_KIND_INSTANT, "app", "site", NULL, line);

		if (tracedd_site_enabled(site))
			tracedd_emit_fixed_(site, extras, 128);
	}
}

static void reload_plugin(void)
{
	for (unsigned i = 0; i < count; i++) {
		void *plugin = dlopen("./plugin.so", RTLD_NOW);
		void *run = plugin ? dlsym(plugin, "plugin_run") : NULL;

		if (!run)
			errx(EXIT_FAILURE, "%s", dlerror());
		((void (*)(void))run)();
		dlclose(plugin);
	}
}

static const struct {
	const char *name;
	void (*run)(void);
} habits[] = {
	{ "live-threads", live_threads },
	{ "short-threads", short_threads },
	{ "reused-ids", reused_ids },
	{ "processes", processes },
	{ "vfork", use_vfork },
	{ "posix_spawn", use_posix_spawn },
	{ "daemonize", daemonize },
	{ "reuse-descriptors", reuse_descriptors },
	{ "cancel", cancel_thread },
	{ "crash", crash },
	{ "mlockall", lock_memory },
	{ "deep-sites", sites_in_a_deep_folder },
	{ "many-keys", sites_with_many_keys },
	{ "reload", reload_plugin },
};

int main(int argc, char **argv)
{
	count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	for (size_t i = 0; argc > 1 && i < sizeof(habits) / sizeof(*habits); i++) {
		if (strcmp(argv[1], habits[i].name) == 0) {
			habits[i].run();
			return 0;
		}
	}
	errx(2, "no such habit");
}
