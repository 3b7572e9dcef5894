/* A track event that has been taken apart, for the files that make items of each kind. */
#pragma once

#include "proto/read/perfetto.h"

enum {
	EVENT_DELTA_US = VARINT_FIELD(1),
	EVENT_CPU_DELTA_US = VARINT_FIELD(2),
	EVENT_LEGACY = SIZED_FIELD(6),
	EVENT_ABSOLUTE_US = VARINT_FIELD(16),
	EVENT_CPU_ABSOLUTE_US = VARINT_FIELD(17),
	EVENT_CATEGORY = SIZED_FIELD(22),
	EVENT_COUNTER_TRACK = VARINT_FIELD(31),
	EVENT_LOCATION = SIZED_FIELD(33),
	EVENT_OLD_FLOW = VARINT_FIELD(36),
	EVENT_OLD_FLOW_END = VARINT_FIELD(42),
	EVENT_DOUBLE_COUNTER_TRACK = VARINT_FIELD(45),
	EVENT_EXTRA_DOUBLE = FIXED64_FIELD(46),
};

/* One event's fields, but for the repeated ones that become extras. */
struct parsed {
	struct packet_sequence *sequence;
	struct text message, legacy, location;
	struct text name, category;
	struct interned *interned_name, *interned_category, *interned_location;
	uint64_t type, uuid;
	unsigned categories;
	struct extra value;
	uint64_t time, cpu_time;
	bool has_time, has_uuid, has_cpu_time;
	bool has_extras, has_counters, is_unusual;

	struct perfetto_track *track; /* nullptr for the sequence's thread, if it has no track */
	struct actor *actor;
	struct thread *thread;
};

static inline struct interned *look_up(struct parsed *parsed, enum interned_kind kind, uint64_t iid)
{
	struct interned *found = id_table_find(&parsed->sequence->interned[kind], iid);

	parsed->is_unusual |= !found;
	return found;
}

/* Whether nothing but its name and interned data decide the event's site. */
static inline bool has_interned_origin(const struct parsed *parsed)
{
	return !parsed->location.bytes &&
	       parsed->categories == (parsed->interned_category != nullptr);
}

/* Gives the draft the site that its name had last, if that still holds. */
static inline bool recall_site(struct perfetto_decoder *perfetto, const struct parsed *parsed,
			       const struct named_site *last, const struct actor *actor)
{
	if (G_UNLIKELY(last->generation != perfetto->generation || last->actor != actor ||
		       last->category != parsed->interned_category ||
		       last->location != parsed->interned_location || !has_interned_origin(parsed)))
		return false;
	perfetto->decoder.draft.item.event.site = last->site;
	return true;
}

static inline void remember_site(struct perfetto_decoder *perfetto, const struct parsed *parsed,
				 struct named_site *last, const struct actor *actor)
{
	const struct event *event = &perfetto->decoder.draft.item.event;

	if (has_interned_origin(parsed) && !event->name.bytes)
		*last = (struct named_site){ perfetto->generation, actor, parsed->interned_category,
					     parsed->interned_location, event->site };
}

static inline bool is_child(const struct perfetto_track *track)
{
	return track && !track->is_thread && !track->is_process;
}

/* perfetto_events.c */
void parsed_place_on(struct perfetto_decoder *perfetto, struct parsed *parsed, int64_t pid,
		     int64_t tid);
struct site_key parsed_site_key(struct perfetto_decoder *perfetto, const struct parsed *parsed);
void parsed_add_extras(struct perfetto_decoder *perfetto, const struct parsed *parsed);
/* Fills the draft, which has only its time and kind. */
void parsed_describe(struct perfetto_decoder *perfetto, const struct parsed *parsed, bool named);
void perfetto_set_track(struct perfetto_decoder *perfetto, struct perfetto_track *track);

/* perfetto_counters.c */
void perfetto_take_counter(struct perfetto_decoder *perfetto, struct parsed *parsed);
/* Those that ride on another event. One of CPU time goes into `parsed`. */
void perfetto_take_extra_counters(struct perfetto_decoder *perfetto, struct parsed *parsed);

/* perfetto_legacy.c */
void perfetto_take_legacy(struct perfetto_decoder *perfetto, struct parsed *parsed);
