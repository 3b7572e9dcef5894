/* What `tracectl report` prints. Each profile has at least one span. */
#pragma once

#include "client/tracectl/arguments.h"
#include "proto/stats/profile.h"

void report_print(const struct arguments *arguments, struct profile *profile);
/* Fails if a span does not pass --fail-above. */
int report_changes(const struct arguments *arguments, const struct profile *old,
		   const struct profile *new);
