/*
 * Folding: spans of some categories are not passed on, but summed into a table of counts and self
 * times, which becomes arguments of the span that encloses them:
 *
 *	folded.CATEGORY/NAME.count, folded.CATEGORY/NAME.self_ns, folded.truncated_ns
 *
 * A table with no end to ride on goes on an instant of site_folded: inside the span that it
 * belongs to, or outside any for a track's own sums. Async spans and COMPLETEs never fold.
 */
#pragma once

#include "proto/event/event.h"

struct fold;

struct fold *fold_new(const char *patterns, struct sink *next);
void fold_free(struct fold *fold);
struct sink *fold_sink(struct fold *fold);
/* How many of the program's events it has taken out so far. */
uint64_t fold_events(const struct fold *fold);

/* Sends the sums of the spans that nothing encloses. */
void fold_flush(struct fold *fold);
/* Shows `sink` every table that is still being added to, for a file that ends here. */
void fold_show(struct fold *fold, struct sink *sink);

struct fold_key {
	enum {
		FOLD_COUNT,
		FOLD_SELF_NS,
		FOLD_TRUNCATED_NS
	} field;
	char category[256]; /* "" for FOLD_TRUNCATED_NS */
	struct text name;   /* points into the key */
};

/* False if the key is not one of a table. */
bool fold_key_parse(struct text key, struct fold_key *ret);
