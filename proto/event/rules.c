#include "proto/event/rules.h"

#include "proto/event/relay.h"
#include "proto/event/text.h"

#define SITE_KNOWN (UINT32_C(1) << RULES_MAX)

struct rules {
	struct relay relay;
	rule_matched *matched;
	void *context;
	unsigned count;
	struct rule list[RULES_MAX];
	GPatternSpec *names[RULES_MAX];
	GString *full_name;                /* of the event in hand: "CATEGORY/NAME" */
	uint32_t with_slash, named_so_far; /* a bit for each rule */
};

/* A bit for each rule with that name. */
static uint32_t rules_named(struct rules *rules, const struct event *event)
{
	GString *full_name = g_string_assign(rules->full_name, event->site->category->name);
	size_t name_at = g_string_append_c(full_name, '/')->len;
	const char *name = text_append_valid(full_name, event_name(event))->str + name_at;
	uint32_t named = 0;

	for (unsigned i = 0; i < rules->count; i++) {
		GPatternSpec *pattern = rules->names[i];

		if (pattern && (g_pattern_spec_match_string(pattern, name) ||
				(rules->with_slash >> i & 1 &&
				 g_pattern_spec_match_string(pattern, full_name->str))))
			named |= UINT32_C(1) << i;
	}
	rules->named_so_far |= named;
	return named;
}

G_GNUC_NO_INLINE static void check(struct rules *rules, const struct event *event)
{
	uint32_t *known =
		relay_site_word(relay_track(&rules->relay, event->thread, nullptr), event->site);
	bool is_span = event->kind == EVENT_END || event->kind == EVENT_COMPLETE;
	uint32_t named;

	if (G_UNLIKELY(event->name.bytes || event->site->id == 0)) {
		named = rules_named(rules, event);
	} else {
		if (G_UNLIKELY(*known == 0))
			*known = rules_named(rules, event) | SITE_KNOWN;
		named = *known & ~SITE_KNOWN;
	}

	for (; named; named &= named - 1) {
		unsigned i = (unsigned)__builtin_ctz(named);

		if (!rules->list[i].has_limit ||
		    (is_span && event->time - event->start > rules->list[i].limit_ns))
			rules->matched(rules->context, i, event);
	}
	relay_send(&rules->relay, event);
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct rules *rules = (struct rules *)sink;
	const struct relay_track *track;

	if (event->kind == EVENT_BEGIN ||
	    (!event->name.bytes && (track = relay_known_track(&rules->relay, event->thread)) &&
	     relay_known_word(track, event->site) == SITE_KNOWN))
		relay_send(&rules->relay, event);
	else
		check(rules, event);
}

static bool on_leaf(struct sink *sink, const struct thread *thread, const struct site *site,
		    uint64_t start, uint64_t end)
{
	const struct relay *relay = (struct relay *)sink;
	const struct relay_track *track = relay_known_track(relay, thread);

	return track && relay_known_word(track, site) == SITE_KNOWN &&
	       (!relay->next ||
		(relay->next->leaf && relay->next->leaf(relay->next, thread, site, start, end)));
}

struct rules *rules_new(const struct rule *list, unsigned count, rule_matched *matched,
			void *context, struct sink *next)
{
	struct rules *rules = g_new(struct rules, 1);

	*rules = (struct rules){
		.relay = { .sink = { .event = on_event, .leaf = on_leaf },
			   .next = next,
			   .track_size = sizeof(struct relay_track) },
		.matched = matched,
		.context = context,
		.count = count,
		.full_name = g_string_new(nullptr),
	};
	for (unsigned i = 0; i < count; i++) {
		rules->list[i] = (struct rule){ nullptr, list[i].has_limit, list[i].limit_ns };
		rules->names[i] = list[i].name ? g_pattern_spec_new(list[i].name) : nullptr;
		rules->with_slash |= (uint32_t)(list[i].name && strchr(list[i].name, '/')) << i;
	}
	relay_init(&rules->relay);
	return rules;
}

void rules_free(struct rules *rules)
{
	if (!rules)
		return;

	for (unsigned i = 0; i < rules->count; i++)
		g_clear_pointer(&rules->names[i], g_pattern_spec_free);
	relay_free(&rules->relay);
	g_string_free(rules->full_name, true);
	g_free(rules);
}

struct sink *rules_sink(struct rules *rules)
{
	return &rules->relay.sink;
}

uint32_t rules_named_so_far(const struct rules *rules)
{
	return rules ? rules->named_so_far : 0;
}
