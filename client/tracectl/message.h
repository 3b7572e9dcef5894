/*
 * Lines on standard error.
 *
 * Throughout tracectl, the function that knows why something failed says so. Its callers only
 * pass the negative errno on.
 */
#pragma once

#include <errno.h>

#include "client/tracectl/phrase.h"

/* Prints "tracectl: " and the text as one line, with whatever could steer a terminal escaped. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Says the text and gives the negative errno `error`, which is read first. */
#define fail(error, ...)                    \
	__extension__({                     \
		int error_ = (error);       \
		say(__VA_ARGS__);           \
		error_ < 0 ? error_ : -EIO; \
	})
