/* What reading has to say besides events: warnings, omissions and the first error. */
#pragma once

#include "proto/read/read.h"

void remarks_init(struct read_result *remarks);
void remarks_warn(struct read_result *remarks, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* `what` is a literal. */
void remarks_omit(struct read_result *remarks, const char *what);
void remarks_omit_span(struct read_result *remarks, const char *what);
/* Returns `error`. */
int remarks_fail(struct read_result *remarks, int error, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
