/* What `tracectl report` prints. Each profile has at least one span. */
#pragma once

#include "client/tracectl/arguments.h"
#include "proto/stats/profile.h"

/* With `has_states`, each total is split by what its threads were doing. */
void report_print(const struct arguments *arguments, struct profile *profile, bool has_states);
/* Fails if a span does not pass --fail-above. */
int report_changes(const struct arguments *arguments, const struct profile *old,
		   const struct profile *new, bool has_states);
