/* Allocates known amounts from functions with known names. The argument picks the case. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tracedd.h>
#include <unistd.h>

/* Keeps a function's frame, and its name. */
#define FUNCTION(name, ...)                                     \
	void name(void);                                        \
	__attribute__((noinline)) void name(void)               \
	{                                                       \
		__VA_ARGS__                                     \
		__asm__ volatile("" : : "r"(#name) : "memory"); \
	}

enum {
	THREADS = 4,
	ROUNDS = 20000
};

static volatile size_t too_much = (size_t)1 << 60, eight = 8;
static void *_Atomic mailbox;
static void *blocks[10];
static char **arguments;

static inline __attribute__((always_inline)) void *used(void *block)
{
	__asm__ volatile("" : "+r"(block) : : "memory");
	return block;
}

static void require(int condition)
{
	if (!condition)
		abort();
}

/* clang-format off */
/* NOLINTBEGIN(*.Malloc,*-signal-handler,cert-sig30-c,cert-msc54-cpp): on purpose */

FUNCTION(leak, used(malloc(1000));)
FUNCTION(churn, for (int i = 0; i < 100; i++) free(used(malloc(24)));)
FUNCTION(hoard,
	for (int i = 0; i < 10; i++)
		blocks[i] = used(calloc(5, 100));
	for (int i = 0; i < 10; i++)
		free(blocks[i]);
)
FUNCTION(aligned,
	require(posix_memalign(&blocks[0], 64, 1) == 0 && posix_memalign(&blocks[1], 3, 1) == EINVAL);
	free(blocks[0]);
	free(used(memalign(64, 10)));
	free(used(aligned_alloc(64, 128)));
	free(used(valloc(1000)));
	free(used(pvalloc(10000)));
)
FUNCTION(grow,
	void *block = used(reallocarray(used(realloc(used(NULL), 10)), 20, 10));

	require(!used(realloc(used(block), too_much)) && errno == ENOMEM);
	require(!used(reallocarray(used(block), too_much, 100)) && !used(malloc(too_much)));
)
FUNCTION(odd_frame,
	_Alignas(256) char over_aligned[256];

	used(over_aligned);
	used(alloca(eight));
	leak();
)

static void on_signal(int number) { (void)number; leak(); used(NULL); }

FUNCTION(interrupted, require(signal(SIGUSR1, on_signal) != SIG_ERR && raise(SIGUSR1) == 0);)
FUNCTION(family, leak(); churn(); hoard(); aligned(); grow(); odd_frame(); interrupted();)

/* Each block is grown and freed by whichever thread comes next. */
FUNCTION(pass_on,
	for (int i = 0; i < ROUNDS; i++) {
		void *block = atomic_exchange(&mailbox, used(malloc(2000)));

		free(used(realloc(block, 3000)));
	}
)

static void *run_thread(void *unused) { pass_on(); return unused; }

FUNCTION(threads,
	pthread_t all[THREADS];

	for (int i = 0; i < THREADS; i++)
		require(pthread_create(&all[i], NULL, run_thread, NULL) == 0);
	for (int i = 0; i < THREADS; i++)
		require(pthread_join(all[i], NULL) == 0);
	free(mailbox);
)

FUNCTION(in_child, free(blocks[0]); leak();)
FUNCTION(forks,
	int status;

	blocks[0] = used(malloc(77));
	leak();
	if (fork() == 0) {
		in_child();
		execl(arguments[0], arguments[0], "leak", NULL);
	}
	require(wait(&status) > 0 && status == 0);
)

/* The loader puts each plugin where the last one was. */
FUNCTION(plugins,
	for (char **path = arguments + 2; *path; path++) {
		void *plugin = dlopen(*path, RTLD_NOW);

		require(plugin != NULL);
		((void (*)(void))dlsym(plugin, "run"))();
		dlclose(plugin);
	}
)

FUNCTION(spans,
	TRACEDD_SCOPE("app", "outer");
	leak();
	TRACEDD_BEGIN("app", "inner");
	churn();
	TRACEDD_END("app");
	hoard();
)

/* Takes over every low descriptor, as a daemon would. */
FUNCTION(harmless,
	for (int fd = 3; fd < 20; fd++)
		close(fd);
	for (int fd = 3; fd < 20; fd++)
		require(open("untouched", O_RDWR | O_CREAT, 0600) == fd);
	errno = EDOM;
	odd_frame();
	churn();
	require(errno == EDOM && lseek(3, 0, SEEK_END) == 0 && !dlerror());
)

FUNCTION(flood, for (int i = 0; i < 3000; i++) churn();)

/* NOLINTEND(*.Malloc,*-signal-handler,cert-sig30-c,cert-msc54-cpp) */
/* clang-format on */

#define CASE(name)                       \
	if (strcmp(argv[1], #name) == 0) \
	name()

int main(int argc, char **argv)
{
	require(argc > 1);
	arguments = argv;
	CASE(leak);
	CASE(family);
	CASE(threads);
	CASE(forks);
	CASE(plugins);
	CASE(spans);
	CASE(harmless);
	CASE(flood);
	return used(NULL) != NULL;
}
