#include "client/preload/functions/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "client/preload/functions/calls.h"
#include "client/preload/module.h"
#include "client/preload/next.h"

/* A handler of one parameter takes no harm from being given three. */
typedef void handler_function(int, siginfo_t *, void *);

/* What the program has asked for, where the kernel has on_signal(). */
static struct {
	handler_function *_Atomic handler;
	atomic_bool wants_info;
} wanted[NSIG];

DEFINE_NEXT(sigaction)

static void on_signal(int number, siginfo_t *info, void *context);

/* It would only happen again. */
static bool is_fault(int number, const siginfo_t *info)
{
	return info->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGILL ||
				     number == SIGFPE || number == SIGTRAP || number == SIGSYS);
}

static bool put_off(int number, siginfo_t *info, ucontext_t *interrupted)
{
	int saved_errno = errno;
	struct sigaction action;
	sigset_t just_this;
	bool sent;

	/* Under SA_NODEFER it is not blocked yet. */
	sigemptyset(&just_this);
	sigaddset(&just_this, number);
	pthread_sigmask(SIG_BLOCK, &just_this, nullptr);

	sent = syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info) == 0;
	if (sent) {
		sigaddset(&interrupted->uc_sigmask, number);
		atomic_fetch_or(&this_calls.waiting_signals, UINT64_C(1) << (number - 1));
	}
	/* This delivery must not use up a handler that runs only once. */
	if (sent && next_sigaction()(number, nullptr, &action) == 0 &&
	    action.sa_handler == SIG_DFL && (unsigned)action.sa_flags & SA_RESETHAND) {
		action.sa_sigaction = on_signal;
		(void)next_sigaction()(number, &action, nullptr);
	}
	errno = saved_errno;
	return sent;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	/* If its hooks released the others, this handler's return would block them for good. */
	bool must_wait = this_calls.busy || atomic_load(&this_calls.waiting_signals);

	if (!must_wait || is_fault(number, info) || !put_off(number, info, context))
		atomic_load (&wanted[number].handler)(number, info, context);
}

void signals_release(void)
{
	sigset_t waiting;
	uint64_t bits;

	sigemptyset(&waiting);
	bits = atomic_exchange(&this_calls.waiting_signals, 0);
	for (; bits; bits &= bits - 1)
		sigaddset(&waiting, __builtin_ctzll(bits) + 1);
	pthread_sigmask(SIG_UNBLOCK, &waiting, nullptr);
}

static int change_action(int number, const struct sigaction *action, struct sigaction *ret_old)
{
	handler_function *old_handler;
	struct sigaction ours;
	bool old_wants_info;

	if (number < 1 || number >= NSIG)
		return next_sigaction()(number, action, ret_old);

	old_handler = wanted[number].handler;
	old_wants_info = wanted[number].wants_info;
	if (action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN) {
		/* The program may have got ours from a call that has no stand-in. */
		if (action->sa_sigaction != on_signal) {
			wanted[number].handler = action->sa_sigaction;
			wanted[number].wants_info = action->sa_flags & SA_SIGINFO;
		}
		ours = *action;
		ours.sa_sigaction = on_signal;
		ours.sa_flags |= SA_SIGINFO;
		action = &ours;
	}
	if (next_sigaction()(number, action, ret_old) < 0)
		return -1;

	if (ret_old && ret_old->sa_sigaction == on_signal) {
		ret_old->sa_sigaction = old_handler;
		if (!old_wants_info)
			ret_old->sa_flags &= ~SA_SIGINFO;
	}
	return 0;
}

EXPORT int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
	return change_action(sig, act, oact);
}

/* libc knows the flags that each of these stands for, but does not set them through sigaction(). */
static sighandler_t change_handler(int number, sighandler_t handler,
				   sighandler_t (*change)(int, sighandler_t))
{
	struct sigaction old, now;

	if (change_action(number, nullptr, &old) < 0 || change(number, handler) == SIG_ERR)
		return SIG_ERR;
	if (handler != SIG_DFL && handler != SIG_IGN &&
	    next_sigaction()(number, nullptr, &now) == 0)
		(void)change_action(number, &now, nullptr);
	return old.sa_handler;
}

#define DEFINE_STAND_IN(name)                                       \
	DEFINE_NEXT(name)                                           \
	EXPORT sighandler_t name(int sig, sighandler_t handler)     \
	{                                                           \
		return change_handler(sig, handler, next_##name()); \
	}

DEFINE_STAND_IN(signal)
DEFINE_STAND_IN(sysv_signal)
DEFINE_STAND_IN(__sysv_signal) /* what signal() is in strict ISO C */
