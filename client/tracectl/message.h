/*
 * Lines on standard error, and the wording of quantities.
 *
 * Throughout tracectl, the function that knows why something failed says so. Its callers only
 * pass the negative errno on.
 */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdint.h>

/* Prints "tracectl: " and the text as one line, with whatever could steer a terminal escaped. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Says the text and gives the negative errno `error`, which is read first. */
#define fail(error, ...)                    \
	__extension__({                     \
		int error_ = (error);       \
		say(__VA_ARGS__);           \
		error_ < 0 ? error_ : -EIO; \
	})

/* Returned by value, so that it lasts to the end of the call that prints it. */
struct phrase {
	char text[96];
};

struct phrase phrase_new(const char *format, ...) G_GNUC_PRINTF(1, 2);
struct phrase phrase_size(uint64_t bytes);
struct phrase phrase_duration(uint64_t ns);
struct phrase phrase_processes(uint64_t count);
/* " -s NAME" for a command that the user may paste; nothing for the default session. */
struct phrase phrase_session_option(const char *name);
