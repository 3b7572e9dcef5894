/* Records on standard output, for programs: CSV with a heading, or a JSON array of objects. */
#pragma once

#include "proto/stats/profile.h"

struct records {
	bool json, to_terminal;
	GString *keys; /* CSV's heading, until the first record is written */
	GString *line;
	uint64_t written;
};

void records_start(struct records *records, bool json);
/* Every record has the same keys in the same order, and there is at least one record. */
void records_text(struct records *records, const char *key, const char *text);
/* `digits` is a JSON number, or NULL for a value that is not known. */
void records_number(struct records *records, const char *key, const char *digits);
void records_count(struct records *records, const char *key, bool known, uint64_t count);
/* The fields that grouping adds; `ids` says whether pid and tid are among them. */
void records_group(struct records *records, const struct group *group, unsigned grouping, bool ids);
void records_next(struct records *records);
void records_finish(struct records *records);
