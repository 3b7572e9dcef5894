/* A stage that learns when one of tracedd's files ends, and whether it can follow others. */
#pragma once

#include "proto/read/item.h"

/* All zero until it is started. */
struct survey {
	struct stage stage;
	uint64_t end_time;
	uint64_t first_state, last_state; /* of any thread; 0 if there are none */
	GArray *extents;                  /* one for each thread */
	bool has_marked;                  /* an event of a file that was surveyed before */

	/* While it runs. The first two lead to an extent's number, from 1. */
	GHashTable *by_key;
	GPtrArray *by_index;
	GHashTable *marks;
};

/* `marks` is a set that all surveys share, of the first and last events of each one's threads. */
void survey_start(struct survey *survey, GHashTable *marks);
void survey_finish(struct survey *survey);
void survey_free(struct survey *survey);

/* The surveys of one host, taken in the order of their ends. All zero is an empty one. */
struct coverage {
	GHashTable *threads; /* the latest extent of each */
	uint64_t last_state;
	bool has_marked;
};

/*
 * Returns whether the file may share events with those before it, beyond begins that are repeated.
 * It borrows the survey.
 */
bool coverage_add(struct coverage *coverage, struct survey *later);
void coverage_free(struct coverage *coverage);
