/* Records on standard output, for programs: CSV with a heading, or a JSON array of objects. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct records {
	bool json, to_terminal;
	GString *keys; /* CSV's heading, until the first record is written */
	GString *line;
	uint64_t written;
};

void records_start(struct records *records, bool json);
/* Every record has the same keys in the same order. */
void records_text(struct records *records, const char *key, const char *text);
/* `digits` is a JSON number, or nullptr for a value that is not known. */
void records_number(struct records *records, const char *key, const char *digits);
void records_count(struct records *records, const char *key, bool known, uint64_t count);
/* 0 is none. In JSON, one that JavaScript would round is a string. */
void records_id(struct records *records, const char *key, uint64_t id);
void records_next(struct records *records);
void records_finish(struct records *records);
