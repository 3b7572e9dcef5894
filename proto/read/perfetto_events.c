/* Takes a track event apart, finds its track, and makes an item of it if it is a slice. */
#include "proto/read/perfetto_events.h"

static void add_category(struct perfetto_decoder *perfetto, struct parsed *parsed, struct text name)
{
	GString *joined = perfetto->category;

	if (parsed->categories++ == 0) {
		parsed->category = name;
		return;
	}
	if (parsed->categories == 2)
		g_string_append_len(g_string_truncate(joined, 0), parsed->category.bytes,
				    (gssize)parsed->category.size);
	if (joined->len < UINT16_MAX)
		g_string_append_len(g_string_append_c(joined, ','), name.bytes, (gssize)name.size);
	parsed->category = (struct text){ joined->str, joined->len };
}

static void parse_rare(struct perfetto_decoder *perfetto, struct parsed *parsed,
		       const struct wire_field *field)
{
	struct packet_sequence *sequence = parsed->sequence;

	parsed->is_unusual = true;
	switch (field->tag) {
	case EVENT_DELTA_US:
	case EVENT_ABSOLUTE_US:
		parsed->time = field->value * 1000;
		if (field->tag == EVENT_DELTA_US)
			parsed->time = sequence->legacy_time += parsed->time;
		parsed->has_time = true;
		break;
	case EVENT_CPU_DELTA_US:
	case EVENT_CPU_ABSOLUTE_US:
		parsed->cpu_time = field->value * 1000;
		if (field->tag == EVENT_CPU_DELTA_US)
			parsed->cpu_time = sequence->legacy_cpu_time += parsed->cpu_time;
		parsed->has_cpu_time = true;
		break;
	case EVENT_LEGACY:
		parsed->legacy = field->text;
		break;
	case EVENT_CATEGORY:
		add_category(perfetto, parsed, field->text);
		break;
	case EVENT_LOCATION:
		parsed->location = field->text;
		break;
	case TRACK_EVENT_NAME:
		parsed->name = field->text;
		break;
	case TRACK_EVENT_TRACK_UUID:
		parsed->uuid = field->value;
		parsed->has_uuid = true;
		break;
	case TRACK_EVENT_INT_COUNTER:
	case TRACK_EVENT_DOUBLE_COUNTER:
		parsed->value.type =
			field->tag == TRACK_EVENT_INT_COUNTER ? EXTRA_INT : EXTRA_DOUBLE;
		parsed->value.word = field->value;
		break;
	case TRACK_EVENT_ANNOTATION:
	case TRACK_EVENT_FLOW:
	case TRACK_EVENT_FLOW_END:
	case EVENT_OLD_FLOW:
	case EVENT_OLD_FLOW_END:
		parsed->has_extras = true;
		break;
	case TRACK_EVENT_EXTRA_COUNTER:
	case EVENT_EXTRA_DOUBLE:
	case EVENT_COUNTER_TRACK:
	case EVENT_DOUBLE_COUNTER_TRACK:
		parsed->has_counters = true;
		break;
	default:
		decoder_omit(&perfetto->decoder, "arguments in the writer's own schema");
	}
}

static void parse(struct perfetto_decoder *perfetto, struct parsed *parsed)
{
	struct wire_field field;

	PERFETTO_FOREACH(&field, parsed->message) {
		if (field.tag == TRACK_EVENT_TYPE) {
			parsed->type = field.value;
		} else if (field.tag == TRACK_EVENT_NAME_IID) {
			parsed->interned_name = look_up(parsed, INTERNED_NAME, field.value);
		} else if (field.tag == TRACK_EVENT_CATEGORY_IID) {
			parsed->interned_category = look_up(parsed, INTERNED_CATEGORY, field.value);
			if (parsed->interned_category)
				add_category(perfetto, parsed, parsed->interned_category->text);
		} else if (field.tag == TRACK_EVENT_LOCATION_IID) {
			parsed->interned_location = look_up(parsed, INTERNED_LOCATION, field.value);
		} else {
			parse_rare(perfetto, parsed, &field);
		}
	}
}

static struct perfetto_track *default_track(struct perfetto_decoder *perfetto,
					    struct packet_sequence *sequence)
{
	if (G_UNLIKELY(sequence->generation != perfetto->generation)) {
		sequence->generation = perfetto->generation;
		sequence->track = sequence->default_track || !sequence->has_thread
					  ? perfetto_track(perfetto, sequence->default_track)
					  : nullptr;
		if (sequence->track)
			sequence->track->is_default = true;
	}
	return sequence->track;
}

void parsed_place_on(struct perfetto_decoder *perfetto, struct parsed *parsed, int64_t pid,
		     int64_t tid)
{
	struct cast *cast = perfetto->decoder.setup.cast;

	parsed->track = nullptr;
	parsed->actor = cast_actor(cast, (struct label_id){ .number = pid });
	parsed->thread =
		cast_member(cast, parsed->actor, (struct label_id){ .number = tid })->thread;
}

static void place(struct perfetto_decoder *perfetto, struct parsed *parsed)
{
	struct packet_sequence *sequence = parsed->sequence;
	struct perfetto_track *usual = default_track(perfetto, sequence);
	struct perfetto_track *track =
		parsed->has_uuid ? perfetto_track(perfetto, parsed->uuid) : usual;

	if (!track) {
		parsed_place_on(perfetto, parsed, sequence->pid, sequence->tid);
		return;
	}

	parsed->track = track;
	parsed->actor = track->actor;
	if (track->thread && (track->is_thread || !perfetto->decoder.draft.own))
		parsed->thread = track->thread;
	else if (!track->is_process && usual && usual->is_thread && usual->actor == track->actor)
		parsed->thread = usual->thread;
	else
		parsed->thread = track->actor->whole;
}

struct site_key parsed_site_key(struct perfetto_decoder *perfetto, const struct parsed *parsed)
{
	const struct interned *location = parsed->interned_location;
	struct site_key key = { .category = parsed->category, .name = parsed->name };

	if (!key.name.bytes)
		key.name = parsed->interned_name ? parsed->interned_name->text : text_of("");
	if (location) {
		key.file = location->text;
		key.line = location->line;
	} else if (parsed->location.bytes) {
		perfetto_read_location(perfetto, parsed->location, &key);
	}
	return key;
}

static void add_name(struct perfetto_decoder *perfetto, const struct parsed *parsed)
{
	struct interned *name = parsed->name.bytes ? nullptr : parsed->interned_name;
	struct site_key key;

	if (G_LIKELY(name && recall_site(perfetto, parsed, &name->last, parsed->actor)))
		return;

	key = parsed_site_key(perfetto, parsed);
	key.is_interned = name && has_interned_origin(parsed);
	draft_name(&perfetto->decoder.draft, perfetto->decoder.setup.cast, parsed->actor, key);
	if (name)
		remember_site(perfetto, parsed, &name->last, parsed->actor);
}

void parsed_add_extras(struct perfetto_decoder *perfetto, const struct parsed *parsed)
{
	struct decoder *decoder = &perfetto->decoder;
	struct wire_field field;

	PERFETTO_FOREACH(&field, parsed->message) {
		if (field.tag == TRACK_EVENT_ANNOTATION)
			perfetto_add_argument(perfetto, parsed->sequence, parsed->actor,
					      field.text);
		else if (field.tag == TRACK_EVENT_FLOW || field.tag == EVENT_OLD_FLOW)
			draft_add(&decoder->draft, EXTRA_GLOBAL_FLOW,
				  field.value ^ decoder->setup.host_salt);
		else if (field.tag == TRACK_EVENT_FLOW_END || field.tag == EVENT_OLD_FLOW_END)
			draft_add(&decoder->draft, EXTRA_GLOBAL_FLOW_END,
				  field.value ^ decoder->setup.host_salt);
	}
}

/* tracedd writes a COMPLETE as a begin and an end, with nothing between them. */
static void emit_beside(struct perfetto_decoder *perfetto)
{
	struct draft *draft = &perfetto->decoder.draft;
	struct item *begin = &perfetto->beside;
	struct thread *thread = g_steal_pointer(&begin->event.thread);
	GString *extras = draft->extras;
	uint64_t time = draft->item.event.time;

	if (draft->item.event.kind == EVENT_BEGIN) {
		*begin = draft->item;
		thread_ref(begin->event.thread);
		draft->extras = perfetto->beside_extras;
		perfetto->beside_extras = extras;
	} else if (thread) {
		draft->item = *begin;
		draft->item.event.thread = thread;
		draft->item.event.kind = EVENT_COMPLETE;
		draft->item.event.start = begin->event.time;
		draft->item.event.time = time;
		draft->extras = perfetto->beside_extras;
		perfetto->beside_extras = extras;
		decoder_emit(&perfetto->decoder);
	}
	thread_unref(thread);
}

void perfetto_set_track(struct perfetto_decoder *perfetto, struct perfetto_track *track)
{
	struct decoder *decoder = &perfetto->decoder;
	struct item *item = &decoder->draft.item;
	bool lasts =
		decoder->draft.own ? track->node.id & PERFETTO_HASHED_UUID : track->name != nullptr;

	item->track_kind = lasts ? TRACK_FIBER : TRACK_ASYNC;
	item->id = track->node.id ^ decoder->setup.file_salt;
	/* There may be no end of fibers and their names. */
	if (lasts && decoder->draft.own) {
		item->track_name = track->name ? track->name : "";
		return;
	}

	if (!track->shown_name && track->name)
		track->shown_name = cast_string(track->actor, text_of(track->name));
	item->track_name = track->shown_name                             ? track->shown_name
			   : item->event.site && *item->event.site->name ? item->event.site->name
									 : "async";
}

void parsed_describe(struct perfetto_decoder *perfetto, const struct parsed *parsed, bool named)
{
	struct draft *draft = &perfetto->decoder.draft;

	draft->item.event.thread = parsed->thread;
	if (named)
		add_name(perfetto, parsed);
	if (parsed->has_extras)
		parsed_add_extras(perfetto, parsed);
	if (parsed->has_cpu_time) {
		draft_add(draft, EXTRA_CPU_TIME, parsed->cpu_time);
		perfetto->decoder.cpu_time = true;
	}
}

static bool take_slice(struct perfetto_decoder *perfetto, struct parsed *parsed,
		       struct shortcut *ret)
{
	struct draft *draft = &perfetto->decoder.draft;
	struct event *event = &draft->item.event;
	bool is_plain;

	event->kind = (uint8_t)(parsed->type - 1);
	parsed_describe(perfetto, parsed, event->kind != EVENT_END);
	if (is_child(parsed->track) && parsed->track->is_beside) {
		emit_beside(perfetto);
		return false;
	}
	if (is_child(parsed->track))
		perfetto_set_track(perfetto, parsed->track);

	is_plain = !parsed->is_unusual && !draft->item.track_kind && draft->extras->len == 0;
	ret->thread = event->thread;
	ret->site = event->site;
	ret->kind = event->kind;
	decoder_emit(&perfetto->decoder);
	return is_plain;
}

bool perfetto_take_event(struct perfetto_decoder *perfetto, const struct event_packet *packet,
			 struct text message, struct shortcut *ret)
{
	static const struct parsed empty; /* gcc would clear one with a slow `rep stos` */
	struct draft *draft = &perfetto->decoder.draft;
	struct parsed parsed = empty;

	parsed.sequence = packet->sequence;
	parsed.message = message;
	parsed.category.bytes = "";
	parse(perfetto, &parsed);
	if (perfetto->malformed)
		return false;
	if (!packet->has_time && !parsed.has_time) {
		perfetto->decoder.timeless++;
		return false;
	}

	place(perfetto, &parsed);
	draft_start(draft);
	draft->item.event.time = parsed.has_time ? parsed.time : packet->time;
	draft->item.event.kind = EVENT_COUNTER;
	if (parsed.has_counters) {
		perfetto_take_extra_counters(perfetto, &parsed);
		draft->extras->len = 0;
	}

	if (parsed.legacy.bytes)
		perfetto_take_legacy(perfetto, &parsed);
	else if (parsed.type == TYPE_COUNTER)
		perfetto_take_counter(perfetto, &parsed);
	else if (parsed.type > 0 && parsed.type < TYPE_COUNTER)
		return take_slice(perfetto, &parsed, ret);
	else
		decoder_omit_span(&perfetto->decoder, "events of unknown type");
	return false;
}
