/* Starting a program. GLib's way is not used because it resets signal dispositions. */
#pragma once

#include <sys/types.h>

/*
 * Runs `argv`, looked up in PATH, with the signal mask and dispositions that tracectl was started
 * with. `prepare` runs in the child before that. Returns the pid once the program has been
 * executed, or a negative errno, silently. signals_catch() comes first.
 */
pid_t spawn(char *const *argv, void (*prepare)(const void *data), const void *data);
