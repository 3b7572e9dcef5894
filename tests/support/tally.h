/* For tests that run tests/e2e/programs/busy.c. */
#pragma once

#include "tests/support/test.h"

/* Its threads' sums. They differ by the events that were under way when it was killed. */
struct tally {
	uint64_t started, finished;
};

void tally_add(struct tally *tally, const char *path);
/* Kept, lost and overwritten together. */
uint64_t summary_total(const char *summary);
/* Fails unless the summary accounts for what was emitted. */
#define assert_accounted(summary, tally)                    \
	do {                                                \
		uint64_t total = summary_total(summary);    \
		ck_assert_uint_ge(total, (tally).finished); \
		ck_assert_uint_le(total, (tally).started);  \
	} while (0)
