/* The two hooks that -finstrument-functions calls. A call is a span like any other. */
#include "client/preload/functions/calls.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/preload/functions/sites.h"
#include "client/preload/module.h"
#include "shm/functions.h"

enum {
	FIRST_ROOM = 4096
};

thread_local struct calls this_calls;

static struct tracedd_site returned = { "", 0, FUNCTION_CATEGORY, "", "", 0, TRACEDD_KIND_END };
static struct tracedd_site unwound = {
	"", 0, FUNCTION_CATEGORY, FUNCTION_UNWOUND, "", 0, TRACEDD_KIND_END,
};

static size_t depth_limit = SIZE_MAX;
static pthread_key_t exit_key;

/* All of these sites have one category, and so one switch. */
static inline void emit(struct tracedd_site *site, size_t depth)
{
	if (likely(depth < depth_limit) && likely(TRACEDD_SWITCH_(&returned) != TRACEDD_SWITCH_OFF))
		(void)tracedd_emit_plain_(site);
}

static void end_above(size_t depth, struct tracedd_site *end)
{
	while (this_calls.depth > depth)
		emit(end, --this_calls.depth);
}

void calls_unwind(size_t depth)
{
	end_above(depth, &unwound);
}

/* The functions that called exit() or pthread_exit() last until here. */
static void end_thread(void *unused)
{
	(void)unused;
	if (!calls_enter())
		return;

	end_above(0, &returned);
	if (this_calls.room)
		(void)munmap(this_calls.stack, this_calls.room * sizeof(struct call));
	this_calls.room = 0;
	calls_leave();
}

[[gnu::destructor]] static void end_process(void)
{
	end_thread(nullptr);
}

/* Other libraries make calls before any constructor of ours has run. */
static void start(void)
{
	const char *depth = getenv(FUNCTIONS_DEPTH);

	if (depth)
		depth_limit = strtoul(depth, nullptr, 10);
	if (pthread_key_create(&exit_key, end_thread) != 0)
		exit_key = (pthread_key_t)-1;
	sites_start();
}

/* It needs calls_enter(): getenv() may be the program's own, and instrumented. */
static void start_once(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	(void)pthread_once(&once, start);
}

/* Programs may clear their environment, and a thread's first call may be in a signal handler. */
[[gnu::constructor]] static void start_process(void)
{
	if (!calls_enter())
		return;

	start_once();
	calls_leave();
}

bool calls_reserve(size_t depth)
{
	size_t size = this_calls.room * sizeof(struct call);
	size_t room = depth < FIRST_ROOM / 2 ? FIRST_ROOM : 2 * depth;
	int saved_errno = errno;
	void *stack;

	if (depth <= this_calls.room)
		return true;

	start_once();
	stack = size ? mremap(this_calls.stack, size, room * sizeof(struct call), MREMAP_MAYMOVE)
		     : mmap(nullptr, room * sizeof(struct call), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (stack != MAP_FAILED) {
		this_calls.stack = stack;
		this_calls.room = room;
		(void)pthread_setspecific(exit_key, stack);
	}
	errno = saved_errno;
	return stack != MAP_FAILED;
}

static inline void push(struct tracedd_site *site, uintptr_t function, uintptr_t sp, uintptr_t pc)
{
	this_calls.stack[this_calls.depth] = (struct call){ function, sp, pc };
	emit(site, this_calls.depth++);
}

[[gnu::noinline]] static void begin_slowly(uintptr_t function, uintptr_t sp, uintptr_t pc)
{
	/* Until libc has started, as in an ifunc resolver, there is no environment to go by. */
	if (environ && calls_reserve(this_calls.depth + 1)) {
		struct tracedd_site *site = sites_learn(function);

		if (site != SITE_LEFT_OUT)
			push(site, function, sp, pc);
	}
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler's names */
EXPORT void __cyg_profile_func_enter(void *function, void *caller);
EXPORT void __cyg_profile_func_exit(void *function, void *caller);

void __cyg_profile_func_enter(void *function, void *caller)
{
	struct tracedd_site *site = sites_find((uintptr_t)function);
	uintptr_t sp = (uintptr_t)__builtin_dwarf_cfa();
	uintptr_t pc = (uintptr_t)__builtin_return_address(0);

	(void)caller;
	if (site == SITE_LEFT_OUT || !calls_enter())
		return;

	if (likely(site && this_calls.depth < this_calls.room))
		push(site, (uintptr_t)function, sp, pc);
	else
		begin_slowly((uintptr_t)function, sp, pc);
	calls_leave();
}

/* Whatever is above the call was left in a way that jumps.c does not see. */
[[gnu::noinline]] static void end_slowly(uintptr_t function)
{
	size_t depth = this_calls.depth;

	while (depth > 0 && this_calls.stack[depth - 1].function != function)
		depth--;
	if (depth > 0) {
		calls_unwind(depth);
		end_above(depth - 1, &returned);
	}
}

void __cyg_profile_func_exit(void *function, void *caller)
{
	size_t depth;

	(void)caller;
	/* Even to look at the stack: a signal handler's calls may move it. */
	if (!calls_enter())
		return;

	depth = this_calls.depth;
	if (likely(depth > 0 && this_calls.stack[depth - 1].function == (uintptr_t)function))
		emit(&returned, --this_calls.depth);
	else if (sites_find((uintptr_t)function) != SITE_LEFT_OUT)
		end_slowly((uintptr_t)function);
	calls_leave();
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
