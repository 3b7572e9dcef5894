/* What the command line asks for, once it has been checked. */
#pragma once

#include <glib.h>

#include "proto/control/control.pb-c.h"

enum {
	EXIT_USAGE = 2
};

/* In the order of --help. */
enum option_id {
	OPTION_SESSION,
	OPTION_OUTPUT,
	OPTION_FORMAT,
	OPTION_COMPRESS,
	OPTION_JSON,
	OPTION_CSV,
	OPTION_CATEGORIES,
	OPTION_PID,
	OPTION_PROCESS,
	OPTION_MIN_DURATION,
	OPTION_MODE,
	OPTION_BUFFER,
	OPTION_DURATION,
	OPTION_CPU_TIME,
	OPTION_SCHED,
	OPTION_FOLD,
	OPTION_ROTATE,
	OPTION_SAVE_ON,
	OPTION_KEEP,
	OPTION_LOSSY,
	OPTION_SYSTRACE,
	OPTION_HEAP,
	OPTION_FUNCTIONS,
	OPTION_ONLY,
	OPTION_DEPTH,
	OPTION_LAST,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_CONTEXT,
	OPTION_CONTEXT_GROUP,
	OPTION_BY,
	OPTION_TREE,
	OPTION_STACKS,
	OPTION_BASELINE,
	OPTION_FAIL_ABOVE,
	OPTION_INTERVAL,
	OPTION_SNAPSHOTS,
	OPTION_SORT,
	OPTION_LEAKS,
	OPTION_TEMPORARY,
	OPTION_SPANS,
	OPTION_OBJECTS,
	OPTION_COLLECTIONS,
	OPTION_TIMELINE,
	OPTION_AT,
	OPTION_HELP,
	OPTION_VERSION,
	OPTION_COUNT,
};

#define OPTION_BIT(name) (UINT64_C(1) << OPTION_##name)

#define FILE_OPTIONS (OPTION_BIT(OUTPUT) | OPTION_BIT(FORMAT) | OPTION_BIT(COMPRESS))
#define SELECTION_OPTIONS \
	(OPTION_BIT(CATEGORIES) | OPTION_BIT(PID) | OPTION_BIT(PROCESS) | OPTION_BIT(MIN_DURATION))
#define SESSION_OPTIONS                                                                        \
	(OPTION_BIT(SESSION) | SELECTION_OPTIONS | OPTION_BIT(BUFFER) | OPTION_BIT(DURATION) | \
	 OPTION_BIT(CPU_TIME))
#define FILTER_OPTIONS                                                                  \
	(SELECTION_OPTIONS | OPTION_BIT(LAST) | OPTION_BIT(SINCE) | OPTION_BIT(UNTIL) | \
	 OPTION_BIT(CONTEXT) | OPTION_BIT(CONTEXT_GROUP))
#define HEAP_TABLE_OPTIONS (OPTION_BIT(OBJECTS) | OPTION_BIT(COLLECTIONS) | OPTION_BIT(TIMELINE))

enum sort_key {
	SORT_SELF,
	SORT_TOTAL,
	SORT_RATE,
	SORT_P99,
	SORT_MAX,
	SORT_NAME,
	SORT_KEY_COUNT,
};

struct arguments;

struct command {
	const char *name;
	int (*run)(const struct arguments *arguments); /* returns the exit status */
	uint64_t options;                              /* OPTION_BIT() of each that applies */
	const char *operands;                          /* as --help shows them; nullptr for none */
	const char *summary;
	const char *description;
	/* Optional. What makes no sense for this command in particular, or nullptr. */
	const char *(*problem)(const struct arguments *arguments);
};

struct arguments {
	const struct command *command; /* nullptr only with --help or --version */
	uint64_t given;                /* OPTION_BIT() of each */
	char **operands;               /* nullptr if there are none */

	char *session;
	char *output;
	Control__Output__Format format;
	bool gzip;
	Control__Options__Mode mode;
	uint64_t buffer_size;
	uint64_t duration_ns;
	char *fold;
	char *only;
	uint64_t depth;
	uint64_t rotate_size, keep;
	GPtrArray *rules; /* of Control__Rule */
	/* Its categories, process and least duration also choose what a session records. */
	Control__Filter filter;
	const char *since_text, *until_text; /* a file has a clock of its own to read them by */

	unsigned grouping; /* enum grouping */
	char *baseline;
	double fail_above; /* percent */
	uint64_t interval_ns, snapshots;
	enum sort_key sort;
	uint64_t at_ns;
	char *at_text;
};

#define GIVEN(arguments, name) (((arguments)->given & OPTION_BIT(name)) != 0)

/*
 * `commands` ends with one that has no name. Returns nullptr, or a message about the bad usage for
 * the caller to free. Either way `*ret` needs clearing, and points into `argv`.
 */
char *arguments_parse(const struct command *commands, int argc, char **argv, struct arguments *ret);
void arguments_clear(struct arguments *arguments);

/* The settings of a session that records into memory, or as a stream. Borrows from `arguments`. */
Control__Options arguments_session_options(const struct arguments *arguments, bool streamed);
