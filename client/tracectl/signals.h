/* Signals as something to poll for, so that every way out completes or removes its files. */
#pragma once

#include <sys/signalfd.h>

/* From now on SIGINT, SIGQUIT, SIGTERM, SIGHUP and SIGCHLD wait to be taken. May be repeated. */
int signals_catch(void);
/* Readable when there is one to take; -1, which poll() skips, before signals_catch(). */
int signals_fd(void);
/* The next signal other than SIGCHLD, which only wakes poll(). `ssi_signo` is 0 if none waits. */
struct signalfd_siginfo signals_take(void);
/* Gives a forked child the mask and dispositions that tracectl was started with. */
void signals_restore(void);
