/* The wording of quantities. Those that fill tables of a million rows do without printf. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Returned by value, so that it lasts to the end of the call that prints it. */
struct phrase {
	char text[96];
};

struct phrase phrase_new(const char *format, ...) G_GNUC_PRINTF(1, 2);
struct phrase phrase_count(uint64_t count);
struct phrase phrase_size(uint64_t bytes);
/* For a sentence: "1.5ms", "2m05s". */
struct phrase phrase_duration(uint64_t ns);
/* For a table, in six columns at most: "87ns", "1.50ms". */
struct phrase phrase_time(double ns);
/* Likewise: "700", "1.40k". */
struct phrase phrase_rate(uint64_t count, uint64_t ns);
/* "12.5%" */
struct phrase phrase_share(uint64_t part, uint64_t whole);
struct phrase phrase_processes(uint64_t count);
/* " -s NAME" for a command that the user may paste; nothing for the default session. */
struct phrase phrase_session_option(const char *name);
