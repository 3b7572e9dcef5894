/* Watches events go by for those that a rule names. */
#pragma once

#include "proto/event/event.h"

enum {
	RULES_MAX = 31
};

struct rule {
	const char *name; /* or CATEGORY/NAME, with * and ? as wildcards; nullptr matches nothing */
	bool has_limit;   /* then only a span that is longer matches */
	uint64_t limit_ns;
};

struct rules;
/* For a span, `event` is its end. */
typedef void rule_matched(void *context, unsigned rule, const struct event *event);

/* Copies the rules. `next` may be nullptr. */
struct rules *rules_new(const struct rule *list, unsigned count, rule_matched *matched,
			void *context, struct sink *next);
void rules_free(struct rules *rules);
struct sink *rules_sink(struct rules *rules);
/* A bit for each rule whose name some event has had, whatever its duration. */
uint32_t rules_named_so_far(const struct rules *rules);
