/* The sessions of `tracectl record`: one for the file, and with --systrace one for the kernel. */
#pragma once

#include <sys/signalfd.h>

#include "client/tracectl/attached.h"
#include "client/tracectl/watcher.h"

struct recording {
	const struct arguments *arguments;
	struct attached file, systrace;
	bool failed;
	struct series series;
	struct watcher watcher;
	struct malloc_tap *tap; /* with --heap */
};

/* Opens the outputs. Clearing is needed whatever the result. */
int recording_open(struct recording *recording, const struct arguments *arguments);
int recording_start(struct recording *recording, const char *folder, bool lossless);
bool recording_is_running(const struct recording *recording);
/*
 * Sleeps until a signal comes, a child exits, a session ends by itself or the time is up. Deals
 * with the session, and returns the signal as signals_take() does.
 */
struct signalfd_siginfo recording_wait(struct recording *recording, int timeout_ms);
/* Completes the file, unless that has happened, and says what it holds. */
void recording_finish(struct recording *recording);
/* Without recording_finish(), this gives the recording up and leaves no file. */
void recording_clear(struct recording *recording);
