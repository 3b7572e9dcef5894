/* Built with -finstrument-functions by tests/e2e/functions.c. The argument picks a case. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <tracedd.h>
#include <ucontext.h>
#include <unistd.h>

#define UNSEEN __attribute__((no_instrument_function))

static volatile int work;
static sigjmp_buf landing;
static char **operands;

static void leaf(void)
{
	work++;
}

static void after(void)
{
	work++;
}

static void descend(int depth, void (*at_bottom)(void)) /* NOLINT(misc-no-recursion) */
{
	if (depth > 1)
		descend(depth - 1, at_bottom);
	else
		at_bottom();
}

static void scoped(void)
{
	TRACEDD_SCOPE("app", "scope", TRACEDD_ARG("work", work));
	leaf();
}

static void nesting(void)
{
	errno = EDOM;
	descend(3, scoped);
	leaf();
	leaf();
	if (errno != EDOM)
		abort();
}

static void begin_phase(void)
{
	TRACEDD_BEGIN("app", "phase");
}

static void end_phase(void)
{
	TRACEDD_END("app");
}

static void overlap(void)
{
	begin_phase();
	leaf();
	end_phase();
	after();
}

static void jump(void)
{
	siglongjmp(landing, 1);
}

static void jump_from_scope(void)
{
	TRACEDD_SCOPE("app", "skipped");
	jump();
}

static void jumps(void)
{
	TRACEDD_SCOPE("app", "around");

	for (volatile int i = 0; i < 3; i++) {
		if (!sigsetjmp(landing, 0))
			descend(2, jump_from_scope);
		after();
	}
}

static void leave_process(void)
{
	exit(0);
}

static void exits(void)
{
	if (atexit(leaf) == 0)
		descend(2, leave_process);
}

static void leave_thread(void)
{
	pthread_exit(NULL);
}

static void *run_thread(void *unused)
{
	descend(2, leave_thread);
	return unused;
}

static void threads(void)
{
	pthread_t thread[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&thread[i], NULL, run_thread, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(thread[i], NULL);
}

static void forks(void)
{
	leaf();
	if (fork() == 0)
		descend(1, leaf);
	else
		(void)wait(NULL);
}

static void jump_from_handler(int number)
{
	(void)number;
	jump();
}

static void interrupt(void)
{
	(void)raise(SIGUSR1);
}

/* The handler's stack lies above the calls that it interrupts. */
static void signal_stack(void)
{
	char stack[64 * 1024];
	struct sigaction action = { .sa_handler = jump_from_handler, .sa_flags = SA_ONSTACK }, old;

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	if (!sigsetjmp(landing, 1))
		descend(2, interrupt);
	after();

	sigaction(SIGUSR1, NULL, &old);
	if (old.sa_handler != jump_from_handler || old.sa_flags & SA_SIGINFO ||
	    signal(SIGUSR1, SIG_DFL) != jump_from_handler)
		abort();
}

UNSEEN static void jump_within_handler(int number)
{
	(void)number;
	if (!sigsetjmp(landing, 0))
		jump();
}

__attribute__((noinline)) static void on_own_signal_stack(void (*handler)(int))
{
	char stack[64 * 1024];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	interrupt();
	leaf();
}

/* Both jumps go upwards from a stack above the interrupted calls. Only the second leaves those. */
static void upwards(void)
{
	on_own_signal_stack(jump_within_handler);
	if (!sigsetjmp(landing, 1))
		on_own_signal_stack(jump_from_handler);
	after();
}

static volatile sig_atomic_t ticks;

UNSEEN static void set_timer(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 50 }, NULL);
}

/* It runs once for each time that it is installed, and every other time does not return. */
static void tick(int number)
{
	(void)number;
	if (++ticks % 2 == 0)
		siglongjmp(landing, 1);
}

static void ticking(void)
{
	while (ticks < 400) {
		int seen = ticks;

		if (!sigsetjmp(landing, 1)) {
			(void)sysv_signal(SIGALRM, tick);
			set_timer();
			while (ticks == seen)
				leaf();
		}
		after();
	}
}

static void plugins(void)
{
	for (char **path = operands; *path; path++) {
		void *plugin = dlopen(*path, RTLD_NOW);
		void (*run)(void) = (void (*)(void))dlsym(plugin, "run");

		run();
		dlclose(plugin);
	}
}

static ucontext_t scheduler, fiber;

static void switch_to(int id, ucontext_t *from, const ucontext_t *to)
{
	tracedd_set_track((uint64_t)id, "fiber");
	swapcontext(from, to);
}

static void yield(void)
{
	switch_to(0, &fiber, &scheduler);
}

UNSEEN static void run_fiber(void)
{
	descend(2, yield);
	tracedd_set_track(0, NULL);
}

static void fibers(void)
{
	static char stack[256 * 1024];

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &scheduler;
	makecontext(&fiber, run_fiber, 0);
	switch_to(1, &scheduler, &fiber);
	leaf();
	switch_to(1, &scheduler, &fiber);
	after();
}

/* Each fiber waits in a call. A signal handler may do this, so it must not allocate. */
static void hop(uint64_t from) /* NOLINT(misc-no-recursion) */
{
	tracedd_set_track(from + 1, NULL);
	if (from < 5000)
		hop(from + 1);
	else if (mallinfo2().uordblks > 5000)
		abort();
	tracedd_set_track(from, NULL);
}

static void many_fibers(void)
{
	hop(0);
	hop(0);
}

static void slow(void)
{
	usleep(250 * 1000);
}

static void spike(void)
{
	descend(2, leaf);
	descend(1, slow);
}

static void deep(void)
{
	descend(10000, leaf);
	after();
}

UNSEEN int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{ "nesting", nesting }, { "overlap", overlap },
		{ "jumps", jumps },     { "exits", exits },
		{ "threads", threads }, { "forks", forks },
		{ "ticking", ticking }, { "signal_stack", signal_stack },
		{ "upwards", upwards }, { "plugins", plugins },
		{ "fibers", fibers },   { "spike", spike },
		{ "deep", deep },       { "many_fibers", many_fibers },
	};

	operands = argv + 2;
	for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(*cases); i++)
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			return 0;
		}
	return 2;
}
