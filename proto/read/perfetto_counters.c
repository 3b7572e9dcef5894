/* The values of counter tracks. */
#include "proto/read/perfetto_events.h"

/* Applies what the track says about its values. */
static struct extra counter_value(const struct packet_sequence *sequence,
				  struct perfetto_track *track, struct extra value)
{
	struct extra total = { .word = track->total_epoch == sequence->epoch ? track->total : 0 };

	if (value.type == EXTRA_DOUBLE)
		value.real = value.real * (double)track->multiplier +
			     (track->is_incremental ? total.real : 0);
	else
		value.word =
			value.word * track->multiplier + (track->is_incremental ? total.word : 0);
	track->total = value.word;
	track->total_epoch = sequence->epoch;
	return value;
}

static void name_counter(struct perfetto_decoder *perfetto, const struct parsed *parsed,
			 struct perfetto_track *track)
{
	struct site_key site = parsed_site_key(perfetto, parsed);
	const char *name = track->name ? track->name : "counter";
	/* Counters belong to processes, so the names of two threads' must differ. */
	g_autofree char *of_thread =
		track->thread ? g_strdup_printf("%s (thread %d)", name, track->thread->tid)
			      : nullptr;

	site.name = text_of(of_thread ? of_thread : name);
	draft_name(&perfetto->decoder.draft, perfetto->decoder.setup.cast, track->actor, site);
	remember_site(perfetto, parsed, &track->last, track->actor);
}

/* The draft has the time, and any context. */
static void emit_counter(struct perfetto_decoder *perfetto, const struct parsed *parsed,
			 struct perfetto_track *track, struct extra value)
{
	struct draft *draft = &perfetto->decoder.draft;
	struct event place = draft->item.event;

	place.thread = track->actor == parsed->actor ? parsed->thread : track->actor->whole;
	draft_start_counter(draft, &place, value.type, value.word);
	if (!recall_site(perfetto, parsed, &track->last, track->actor))
		name_counter(perfetto, parsed, track);
	decoder_emit(&perfetto->decoder);
	draft->item.event = place;
}

static void take_counter_list(struct perfetto_decoder *perfetto, struct parsed *parsed,
			      enum extra_type type)
{
	bool is_double = type == EXTRA_DOUBLE;
	struct counter_list values = { .count = 0 }, named = { .count = 0 };
	const struct counter_list *uuids = is_double ? &parsed->sequence->default_double_counters
						     : &parsed->sequence->default_counters;
	struct wire_field field;

	PERFETTO_FOREACH(&field, parsed->message) {
		if (field.tag == (is_double ? EVENT_EXTRA_DOUBLE : (int)TRACK_EVENT_EXTRA_COUNTER))
			counter_list_add(&values, field.value);
		else if (field.tag ==
			 (is_double ? EVENT_DOUBLE_COUNTER_TRACK : EVENT_COUNTER_TRACK))
			counter_list_add(&named, field.value);
	}
	if (named.count > 0)
		uuids = &named;

	for (unsigned i = 0; i < MIN(values.count, uuids->count); i++) {
		struct perfetto_track *track = perfetto_track(perfetto, uuids->items[i]);
		struct extra value =
			counter_value(parsed->sequence, track,
				      (struct extra){ .type = type, .word = values.items[i] });

		if (track->is_cpu_time && !is_double) {
			parsed->cpu_time = value.word;
			parsed->has_cpu_time = true;
		} else {
			emit_counter(perfetto, parsed, track, value);
		}
	}
}

void perfetto_take_counter(struct perfetto_decoder *perfetto, struct parsed *parsed)
{
	if (!parsed->track || !parsed->track->is_counter) {
		decoder_omit(&perfetto->decoder, "counter values without a track");
		return;
	}
	if (parsed->has_extras)
		parsed_add_extras(perfetto, parsed);
	if (!parsed->value.type)
		parsed->value.type = EXTRA_INT;
	emit_counter(perfetto, parsed, parsed->track,
		     counter_value(parsed->sequence, parsed->track, parsed->value));
}

void perfetto_take_extra_counters(struct perfetto_decoder *perfetto, struct parsed *parsed)
{
	take_counter_list(perfetto, parsed, EXTRA_INT);
	take_counter_list(perfetto, parsed, EXTRA_DOUBLE);
}
