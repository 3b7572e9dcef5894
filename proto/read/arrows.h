/*
 * Ties Chrome's flow events to the spans that they lie in. An arrow starts on a span's begin, which
 * has passed when the flow event comes; so one pass over the items draws arrows for a second.
 */
#pragma once

#include "proto/read/draft.h"

struct arrows {
	GHashTable *flows;
	GArray *tips;
	uint64_t count;
	unsigned next_tip;
};

void arrows_init(struct arrows *arrows);
void arrows_free(struct arrows *arrows);
/* An ITEM_FLOW belongs to the item at `position`. Returns false if it continues no flow. */
bool arrows_draw(struct arrows *arrows, uint64_t id, uint8_t options, uint64_t position);
void arrows_seal(struct arrows *arrows);

/* Where the tips of the item at `position` start. Positions must rise. */
unsigned arrows_find(struct arrows *arrows, uint64_t position);
/* Adds the flows that are for its begin, for its end, or both. */
void arrows_apply(const struct arrows *arrows, unsigned first, uint64_t position, bool on_begin,
		  bool on_end, struct draft *draft);
