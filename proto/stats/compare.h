/* What changed between two profiles. Runs may differ in length, so spans are judged per call. */
#pragma once

#include "proto/stats/profile.h"

/* The rows of one profile that have the same names: ids differ from run to run. */
struct side {
	uint64_t count, total_ns, self_ns;
	struct split split; /* of the total */
};

struct change {
	const struct row *row; /* any of them, for the names */
	struct side old, new;
	/* By how much the mean has grown. INFINITY if the span vanished, -INFINITY if it is new. */
	double percent;
	bool by_self_time; /* some were folded, and have no total */
};

/*
 * An array of struct change, which points into the profiles: the vanished spans, then from the
 * most slowed to the most sped up, then the new ones. `grouping` is that of both.
 */
GArray *profiles_compare(const struct profile *old, const struct profile *new, unsigned grouping);

/* Nanoseconds per call. The side's count is not 0. */
double change_mean(const struct change *change, const struct side *side);
