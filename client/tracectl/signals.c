#include "client/tracectl/signals.h"

#include <signal.h>
#include <unistd.h>

#include "client/tracectl/message.h"

static int caught_fd = -1;
static sigset_t original_mask;
static sighandler_t original_on_child;

int signals_catch(void)
{
	struct sigaction on_hangup;
	sigset_t set;

	if (caught_fd >= 0)
		return 0;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGQUIT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGCHLD);
	/* A blocked signal arrives even if it is ignored, which would defeat nohup. */
	if (sigaction(SIGHUP, nullptr, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);

	caught_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (caught_fd < 0)
		return fail(-errno, "cannot watch for signals: %s", g_strerror(errno));

	/* A message that cannot be written must not end tracectl halfway. */
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, &original_mask);
	/* While it is ignored, the kernel discards exit statuses. */
	original_on_child = signal(SIGCHLD, SIG_DFL);
	return 0;
}

int signals_fd(void)
{
	return caught_fd;
}

struct signalfd_siginfo signals_take(void)
{
	struct signalfd_siginfo info;

	while (caught_fd >= 0 && read(caught_fd, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo != SIGCHLD)
			return info;
	return (struct signalfd_siginfo){ .ssi_signo = 0 };
}

void signals_restore(void)
{
	(void)signal(SIGCHLD, original_on_child);
	sigprocmask(SIG_SETMASK, &original_mask, nullptr);
}
