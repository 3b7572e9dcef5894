/* A stage that learns when one of tracedd's files ends, and whether it can follow others. */
#pragma once

#include "proto/read/item.h"

struct survey {
	struct stage stage;
	uint64_t end_time;
	uint64_t first_state, last_state; /* of any thread; 0 if there are none */
	GHashTable *threads;              /* by pid and tid */
	GPtrArray *by_index;
	GHashTable *marks;
	bool has_marked; /* an event of a file that was surveyed before */
};

/* `marks` is a set that all surveys share, of the first and last events of each one's threads. */
void survey_init(struct survey *survey, GHashTable *marks);
void survey_finish(struct survey *survey);
void survey_free(struct survey *survey);
/* Whether they may share events, beyond begins that are repeated. `later` does not end first. */
bool survey_overlaps(const struct survey *earlier, const struct survey *later);
