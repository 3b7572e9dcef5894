/*
 * The result of the statistics: a row of sums for each category and name.
 *
 * Every row hangs under a group, such as one thread; without grouping there is one group for all.
 * In a call tree, the rows of a span's children hang under its row.
 */
#pragma once

#include "proto/event/event.h"
#include "proto/stats/histogram.h"
#include "proto/stats/split.h"

/* Of two numbers, as strcmp() gives it. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

enum grouping {
	GROUP_BY_PROCESS = 1,
	GROUP_BY_THREAD = 2, /* needs the process too */
	GROUP_BY_CONTEXT = 4,
};

/* A category and a name, kept once for all rows that have them. Both are valid UTF-8. */
struct span_name {
	struct text category, name; /* here with a NUL after them */
	unsigned hash;
	bool own;              /* one of tracedd's */
	bool wanted;           /* not that, and in the categories that were asked for */
	struct row *first_row; /* most names have no other */
};

struct row {
	const struct span_name *name; /* nullptr in a group's root */
	struct row *parent;
	struct group *group;
	unsigned depth;      /* 0 in a root */
	bool is_above_count; /* for profile_outline() */
	uint64_t count, self_ns;

	/* Set by profile_outline(). */
	uint64_t subtree_ns; /* its self time and that of all under it */
	struct row *first_child, *next_sibling;

	/* These cover only the spans that were not folded; see row_is_timed(). */
	uint64_t total_ns, min_ns, max_ns, max_at;
	struct histogram durations;
	struct splits *splits; /* nullptr if no thread state is known in any of them */
};

/* What is not grouped by is 0. */
struct group {
	struct row root;
	int32_t pid, tid;
	uint64_t context;
	struct thread
		*thread; /* the latest to join, for the names; nullptr if they do not matter */
};

struct profile;

/* `categories` are patterns that outlive it, or nullptr for all. */
struct profile *profile_new(const char *categories);
void profile_free(struct profile *profile);

/* Each of these finds what it is asked for, or adds it. */
struct span_name *profile_name(struct profile *profile, struct text category, struct text name);
struct group *profile_group(struct profile *profile, unsigned grouping, struct thread *thread,
			    uint64_t context);
struct row *profile_row(struct profile *profile, struct row *parent, struct span_name *name);

/* The rows that count a span, in no order. The caller frees this array and those below. */
GPtrArray *profile_rows(const struct profile *profile);
/*
 * Those and all that they hang under, roots included. Each comes before what is under it, and
 * before its siblings with less time. Call it once, when the profile is complete.
 */
GPtrArray *profile_outline(struct profile *profile);
/* The categories of all spans seen but tracedd's, wanted or not, in order. */
GPtrArray *profile_categories(const struct profile *profile);

typedef uint64_t row_value(const struct row *row, const void *context);

/* Puts the greatest value first, and equal ones in the order of their names or groups. */
void rows_sort(GPtrArray *rows, row_value *value, const void *context);
/* By category, then by name. */
int span_name_compare(const struct span_name *a, const struct span_name *b);

/* Whether it has a total, percentiles and a maximum, which folded spans do not give. */
static inline bool row_is_timed(const struct row *row)
{
	return row->count > 0 && row->count == row->durations.count;
}

/* The least duration that `percent` of a timed row's spans do not exceed, within 1%. */
uint64_t row_percentile(const struct row *row, unsigned percent);
