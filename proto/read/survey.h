/* A stage that learns when one of tracedd's files ends, and whether it can follow others. */
#pragma once

#include "proto/read/item.h"

struct survey {
	struct stage stage;
	uint64_t end_time;
	GHashTable *threads; /* by pid and tid */
	GPtrArray *by_index;
};

void survey_init(struct survey *survey);
void survey_free(struct survey *survey);
/* Whether some thread has spans of the same time in both, beyond begins that are repeated. */
bool survey_overlaps(const struct survey *earlier, const struct survey *later);
