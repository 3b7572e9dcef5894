/*
 * A stage that joins files which follow one another. Each repeats the begins of the spans that the
 * one before left open; those are dropped, so that their ends close the originals.
 */
#pragma once

#include "proto/read/item.h"

struct joiner {
	struct stage stage;
	struct stage *next;
	unsigned file;
	GPtrArray *threads;  /* by index */
	GHashTable *tracks;  /* shared ones with open spans, by this file's id */
	GHashTable *orphans; /* those of earlier files, by their outermost span */
};

void joiner_init(struct joiner *joiner, struct stage *next);
void joiner_next_file(struct joiner *joiner);
void joiner_free(struct joiner *joiner);
