/* Track events. */
#include "proto/read/perfetto.h"
#include "proto/read/phases.h"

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

	LEGACY_NAME_IID = VARINT_FIELD(1),
	LEGACY_PHASE = VARINT_FIELD(2),
	LEGACY_DURATION_US = VARINT_FIELD(3),
	LEGACY_CPU_DURATION_US = VARINT_FIELD(4),
	LEGACY_UNSCOPED_ID = VARINT_FIELD(6),
	LEGACY_ID_SCOPE = SIZED_FIELD(7),
	LEGACY_BIND_ID = VARINT_FIELD(8),
	LEGACY_LOCAL_ID = VARINT_FIELD(10),
	LEGACY_GLOBAL_ID = VARINT_FIELD(11),
	LEGACY_BINDS_TO_ENCLOSING = VARINT_FIELD(12),
	LEGACY_FLOW_DIRECTION = VARINT_FIELD(13), /* 1 in, 2 out, 3 both */
	LEGACY_INSTANT_SCOPE = VARINT_FIELD(14),  /* 1 global, 2 process, 3 thread */
	LEGACY_PID = VARINT_FIELD(18),
	LEGACY_TID = VARINT_FIELD(19),

	TYPE_COUNTER = EVENT_COUNTER + 1, /* the others too are one more than their kinds */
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

	struct perfetto_track *track; /* NULL for the sequence's thread, if it has no track */
	struct actor *actor;
	struct thread *thread;
};

static struct interned *look_up(struct parsed *parsed, enum interned_kind kind, uint64_t iid)
{
	struct interned *found = id_table_find(&parsed->sequence->interned[kind], iid);

	parsed->is_unusual |= !found;
	return found;
}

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

	PERFETTO_FOREACH(&field, parsed->message)
	{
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
					  : NULL;
		if (sequence->track)
			sequence->track->is_default = true;
	}
	return sequence->track;
}

static void place_on(struct perfetto_decoder *perfetto, struct parsed *parsed, int64_t pid,
		     int64_t tid)
{
	struct cast *cast = perfetto->decoder.setup.cast;

	parsed->track = NULL;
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
		place_on(perfetto, parsed, sequence->pid, sequence->tid);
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

static struct site_key site_key_of(struct perfetto_decoder *perfetto, const struct parsed *parsed)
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

/* Whether nothing but its name and interned data decide the event's site. */
static bool has_interned_origin(const struct parsed *parsed)
{
	return !parsed->location.bytes && parsed->categories == (parsed->interned_category != NULL);
}

/* Gives the draft the site that its name had last, if that still holds. */
static bool recall_site(struct perfetto_decoder *perfetto, const struct parsed *parsed,
			const struct named_site *last, const struct actor *actor)
{
	if (G_UNLIKELY(last->generation != perfetto->generation || last->actor != actor ||
		       last->category != parsed->interned_category ||
		       last->location != parsed->interned_location || !has_interned_origin(parsed)))
		return false;
	perfetto->decoder.draft.item.event.site = last->site;
	return true;
}

static void remember_site(struct perfetto_decoder *perfetto, const struct parsed *parsed,
			  struct named_site *last, const struct actor *actor)
{
	const struct event *event = &perfetto->decoder.draft.item.event;

	if (has_interned_origin(parsed) && !event->name.bytes)
		*last = (struct named_site){ perfetto->generation, actor, parsed->interned_category,
					     parsed->interned_location, event->site };
}

static void add_name(struct perfetto_decoder *perfetto, const struct parsed *parsed)
{
	struct interned *name = parsed->name.bytes ? NULL : parsed->interned_name;
	struct site_key key;

	if (G_LIKELY(name && recall_site(perfetto, parsed, &name->last, parsed->actor)))
		return;

	key = site_key_of(perfetto, parsed);
	key.is_interned = name && has_interned_origin(parsed);
	draft_name(&perfetto->decoder.draft, perfetto->decoder.setup.cast, parsed->actor, key);
	if (name)
		remember_site(perfetto, parsed, &name->last, parsed->actor);
}

static void add_extras(struct perfetto_decoder *perfetto, const struct parsed *parsed)
{
	struct decoder *decoder = &perfetto->decoder;
	struct wire_field field;

	PERFETTO_FOREACH(&field, parsed->message)
	{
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
	struct site_key site = site_key_of(perfetto, parsed);
	const char *name = track->name ? track->name : "counter";
	/* Counters belong to processes, so the names of two threads' must differ. */
	g_autofree char *of_thread =
		track->thread ? g_strdup_printf("%s (thread %d)", name, track->thread->tid) : NULL;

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

	PERFETTO_FOREACH(&field, parsed->message)
	{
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

static void set_track(struct perfetto_decoder *perfetto, struct perfetto_track *track)
{
	struct decoder *decoder = &perfetto->decoder;
	struct item *item = &decoder->draft.item;
	bool lasts =
		decoder->draft.own ? track->node.id & PERFETTO_HASHED_UUID : track->name != NULL;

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

static bool is_child(const struct perfetto_track *track)
{
	return track && !track->is_thread && !track->is_process;
}

static void parse_legacy(struct perfetto_decoder *perfetto, struct parsed *parsed,
			 struct phase_event *ret)
{
	int64_t pid = parsed->actor->key, tid = parsed->thread->tid;
	struct text scope = { NULL, 0 };
	struct wire_field field;
	bool is_elsewhere = false;

	PERFETTO_FOREACH(&field, parsed->legacy)
	{
		switch (field.tag) {
		case LEGACY_NAME_IID:
			parsed->interned_name = look_up(parsed, INTERNED_NAME, field.value);
			break;
		case LEGACY_PHASE:
			ret->phase = (char)field.value;
			break;
		case LEGACY_DURATION_US:
			ret->duration = (int64_t)(field.value * 1000);
			break;
		case LEGACY_CPU_DURATION_US:
			ret->cpu_end = (int64_t)(parsed->cpu_time + field.value * 1000);
			break;
		case LEGACY_UNSCOPED_ID:
		case LEGACY_LOCAL_ID:
		case LEGACY_GLOBAL_ID:
			ret->id = field.value;
			ret->id_kind =
				field.tag == LEGACY_LOCAL_ID ? PHASE_ID_LOCAL : PHASE_ID_GLOBAL;
			break;
		case LEGACY_ID_SCOPE:
			scope = field.text;
			break;
		case LEGACY_BIND_ID:
			ret->bind_id = field.value;
			ret->has_bind_id = true;
			break;
		case LEGACY_BINDS_TO_ENCLOSING:
			ret->binds_to_enclosing = field.value;
			break;
		case LEGACY_FLOW_DIRECTION:
			ret->flow_in = field.value & 1;
			ret->flow_out = field.value & 2;
			break;
		case LEGACY_INSTANT_SCOPE:
			ret->scope = field.value == 1 || field.value == 2 ? 'p' : 't';
			break;
		case LEGACY_PID:
		case LEGACY_TID:
			*(field.tag == LEGACY_PID ? &pid : &tid) = (int32_t)field.value;
			is_elsewhere = true;
			break;
		default:
			break;
		}
	}

	ret->id = hash_text(ret->id, scope);
	if (is_elsewhere)
		place_on(perfetto, parsed, pid, tid);
}

/* Fills the draft, which has only its time and kind. */
static void describe(struct perfetto_decoder *perfetto, const struct parsed *parsed, bool named)
{
	struct draft *draft = &perfetto->decoder.draft;

	draft->item.event.thread = parsed->thread;
	if (named)
		add_name(perfetto, parsed);
	if (parsed->has_extras)
		add_extras(perfetto, parsed);
	if (parsed->has_cpu_time) {
		draft_add(draft, EXTRA_CPU_TIME, parsed->cpu_time);
		perfetto->decoder.cpu_time = true;
	}
}

static void take_legacy(struct perfetto_decoder *perfetto, struct parsed *parsed)
{
	struct decoder *decoder = &perfetto->decoder;
	struct phase_event phase = { .duration = -1, .cpu_end = -1 };

	parse_legacy(perfetto, parsed, &phase);
	if (!phase.phase && parsed->type > 0 && parsed->type < TYPE_COUNTER)
		phase.phase = "BEi"[parsed->type - 1];
	decoder->draft.item.event.kind = phase_kind(phase.phase);
	describe(perfetto, parsed, true);
	phase.actor = parsed->actor;
	phase.site = site_key_of(perfetto, parsed);

	if (phase.phase == 'C') {
		phase_emit_counters(decoder, &phase, (struct text){ NULL, 0 });
	} else if (phase.phase == 'M') {
		decoder_omit(decoder, "metadata events");
	} else {
		if (is_child(parsed->track) && parsed->has_uuid && parsed->uuid &&
		    phase.phase != 'X')
			set_track(perfetto, parsed->track);
		phase_emit(decoder, &phase);
	}
}

static void take_counter(struct perfetto_decoder *perfetto, struct parsed *parsed)
{
	if (!parsed->track || !parsed->track->is_counter) {
		decoder_omit(&perfetto->decoder, "counter values without a track");
		return;
	}
	if (parsed->has_extras)
		add_extras(perfetto, parsed);
	if (!parsed->value.type)
		parsed->value.type = EXTRA_INT;
	emit_counter(perfetto, parsed, parsed->track,
		     counter_value(parsed->sequence, parsed->track, parsed->value));
}

static bool take_slice(struct perfetto_decoder *perfetto, struct parsed *parsed,
		       struct shortcut *ret)
{
	struct draft *draft = &perfetto->decoder.draft;
	struct event *event = &draft->item.event;
	bool is_plain;

	event->kind = (uint8_t)(parsed->type - 1);
	describe(perfetto, parsed, event->kind != EVENT_END);
	if (is_child(parsed->track) && parsed->track->is_beside) {
		emit_beside(perfetto);
		return false;
	}
	if (is_child(parsed->track))
		set_track(perfetto, parsed->track);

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
		take_counter_list(perfetto, &parsed, EXTRA_INT);
		take_counter_list(perfetto, &parsed, EXTRA_DOUBLE);
		draft->extras->len = 0;
	}

	if (parsed.legacy.bytes)
		take_legacy(perfetto, &parsed);
	else if (parsed.type == TYPE_COUNTER)
		take_counter(perfetto, &parsed);
	else if (parsed.type > 0 && parsed.type < TYPE_COUNTER)
		return take_slice(perfetto, &parsed, ret);
	else
		decoder_omit_span(&perfetto->decoder, "events of unknown type");
	return false;
}
