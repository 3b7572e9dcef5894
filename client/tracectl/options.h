/* The table of options: their spellings, their help and where their values go. */
#pragma once

#include "client/tracectl/arguments.h"

struct option_info {
	char letter; /* or 0 */
	const char *name;
	const char *value; /* as --help shows it; nullptr for a switch */
	const char *help;
	/* Returns what is wrong with the value, or nullptr. */
	const char *(*take)(struct arguments *arguments, char *value);
};

extern const struct option_info option_table[OPTION_COUNT];
extern const char *const sort_key_names[SORT_KEY_COUNT];

/* As --mode takes it and `status` shows it. */
const char *mode_name(Control__Options__Mode mode);
