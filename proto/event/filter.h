/* Which events are wanted. */
#pragma once

#include "proto/event/source.h"
#include "shm/gap.h"

/* The strings belong to the caller. Zero or nullptr lets everything through, `until` aside. */
struct filter {
	uint64_t since, until; /* both included */
	uint64_t min_duration;
	uint64_t context, group;
	const char *categories;
	int32_t pid; /* and its descendants */
	const char *process_glob;
};

#define FILTER_ALL ((struct filter){ .until = UINT64_MAX })

bool filter_wants_process(const struct filter *filter, const struct process *process);

static inline bool filter_wants_label(const struct filter *filter, uint64_t context, uint64_t group)
{
	return (!filter->context || context == filter->context) &&
	       (!filter->group || group == filter->group);
}

/* What a list of patterns says about each category of one process. */
struct selection {
	GByteArray *on;    /* by index */
	uint64_t off_bits; /* the category_bit() of those that are off */
};

void selection_free(struct selection *selection);
/* Takes in the categories that the process has gained. With nullptr patterns, all are on. */
void selection_update(struct selection *selection, const struct process *process,
		      const char *patterns);

static inline bool selection_has(const struct selection *selection, uint32_t category)
{
	return selection->on->data[category];
}

/* Takes what concerns other categories out of a gap. */
void selection_narrow_gap(const struct selection *selection, struct gap *gap);
