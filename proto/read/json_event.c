#include "proto/read/json_event.h"

#include <math.h>

#include "proto/read/json_number.h"
#include "proto/read/phases.h"
#include "proto/text/append.h"

static enum json_member rare_member_of(struct text key)
{
	static const struct {
		const char *key;
		enum json_member member;
	} members[] = {
		{ "tdur", MEMBER_CPU_DURATION },
		{ "s", MEMBER_INSTANT_SCOPE },
		{ "id", MEMBER_ID },
		{ "id2", MEMBER_ID2 },
		{ "bp", MEMBER_BINDING_POINT },
		{ "scope", MEMBER_ID_SCOPE },
		{ "bind_id", MEMBER_BIND_ID },
		{ "flow_in", MEMBER_FLOW_IN },
		{ "flow_out", MEMBER_FLOW_OUT },
		{ "labels", MEMBER_LABELS },
		{ "of", MEMBER_OF },
		{ "traceEvents", MEMBER_EVENTS },
		{ "beginningOfTime", MEMBER_BEGINNING_OF_TIME },
		{ "samples", MEMBER_SAMPLES },
		{ "systemTraceEvents", MEMBER_SYSTEM_EVENTS },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(members) && key.size > 0; i++)
		if (members[i].key[0] == key.bytes[0] && text_equal(key, text_of(members[i].key)))
			return members[i].member;
	return MEMBER_OTHER;
}

enum json_member json_member_of(struct text key)
{
	return TEXT_IS(key, "ph")     ? MEMBER_PHASE
	       : TEXT_IS(key, "ts")   ? MEMBER_TIME
	       : TEXT_IS(key, "pid")  ? MEMBER_PID
	       : TEXT_IS(key, "tid")  ? MEMBER_TID
	       : TEXT_IS(key, "cat")  ? MEMBER_CATEGORY
	       : TEXT_IS(key, "dur")  ? MEMBER_DURATION
	       : TEXT_IS(key, "tts")  ? MEMBER_CPU_TIME
	       : TEXT_IS(key, "name") ? MEMBER_NAME
	       : TEXT_IS(key, "args") ? MEMBER_ARGS
				      : rare_member_of(key);
}

void json_event_start(struct json_event *event)
{
	event->bytes->len = 0;
	event->present = 0;
	event->n_arguments = 0;
	event->is_cut = false;
}

/* One byte more than an extra takes, so that the draft sees that it is too long. */
static struct json_slice keep(struct json_event *event, struct text text)
{
	struct json_slice slice = { (uint32_t)event->bytes->len,
				    (uint32_t)MIN(text.size, UINT16_MAX + 1) };

	append_bytes(event->bytes, text.bytes, slice.size);
	return slice;
}

void json_event_set(struct json_event *event, enum json_member member, struct text value)
{
	/* Only a member that comes again and again gets this far. */
	if (event->bytes->len > 4 * (size_t)DRAFT_EXTRAS_MAX)
		return;
	event->members[member] = keep(event, value);
	event->present |= 1u << member;
}

void json_event_add_argument(struct json_event *event, struct text key, enum json_type type,
			     struct text value)
{
	struct json_argument *argument;

	if (event->bytes->len + event->n_arguments * EXTRA_WORD_SIZE > DRAFT_EXTRAS_MAX) {
		event->is_cut = true;
		return;
	}
	if (event->n_arguments == event->room) {
		event->room = MAX(16, 2 * event->room);
		event->arguments = g_renew(struct json_argument, event->arguments, event->room);
	}
	argument = &event->arguments[event->n_arguments++];
	argument->key = keep(event, key);
	argument->value = keep(event, value);
	argument->type = type;
}

static struct text text_at(const struct json_event *event, struct json_slice slice)
{
	return (struct text){ event->bytes->str + slice.at, slice.size };
}

static bool has(const struct json_event *event, enum json_member member)
{
	return event->present >> member & 1;
}

static struct text member_text(const struct json_event *event, enum json_member member)
{
	return has(event, member) ? text_at(event, event->members[member]) : text_of("");
}

static struct text argument_text(const struct json_event *event, const char *key)
{
	for (size_t i = event->n_arguments; i-- > 0;)
		if (event->arguments[i].type != JSON_OTHER &&
		    text_equal(text_at(event, event->arguments[i].key), text_of(key)))
			return text_at(event, event->arguments[i].value);
	return text_of("");
}

static int64_t optional_time(const struct json_event *event, enum json_member member)
{
	int64_t time;

	return has(event, member) && json_parse_time(member_text(event, member), &time) ? time : -1;
}

static struct label_id label_of(struct text text)
{
	struct label_id id = { .number = 0 };
	double real;

	if (text.size == 0 || json_parse_signed(text, &id.number))
		return id;
	/* A spreadsheet or a data frame has been through it. */
	if (json_parse_real(text, &real) && real >= 0 && real <= INT32_MAX && real == trunc(real))
		id.number = (int64_t)real;
	else
		id.text = text;
	return id;
}

static struct member *member_of(struct json_event *event, struct cast *cast)
{
	struct label_id pid = label_of(member_text(event, MEMBER_PID));
	struct label_id tid = label_of(member_text(event, MEMBER_TID));
	struct member *member;

	if (pid.text.bytes || tid.text.bytes)
		return cast_member(cast, cast_actor(cast, pid), tid);

	member = event->latest;
	if (!member || member->key != tid.number || member->actor->key != pid.number)
		member = event->latest = cast_member(cast, cast_actor(cast, pid), tid);
	return member;
}

static uint64_t argument_count(const struct json_event *event, const char *key)
{
	uint64_t count;

	return json_parse_unsigned(argument_text(event, key), &count) ? count : 0;
}

static void take_header(const struct json_event *event, struct decoder *decoder)
{
	struct origin *origin = &decoder->origin;

	decoder->draft.own = true;
	decoder->cpu_time = TEXT_IS(argument_text(event, "cpu_time"), "true");
	origin->time = argument_count(event, "time_ns");
	origin->wall = argument_count(event, "wall_ns");
	decoder_copy_text(origin->boot_id, sizeof(origin->boot_id),
			  argument_text(event, "boot_id"));
	decoder_copy_text(origin->host, sizeof(origin->host), argument_text(event, "host"));
}

static void take_gone(struct json_event *event, struct decoder *decoder)
{
	const struct decoder_setup *setup = &decoder->setup;
	struct label_id pid = label_of(member_text(event, MEMBER_PID));
	struct label_id tid = label_of(member_text(event, MEMBER_TID));
	struct actor *actor = cast_find_actor(setup->cast, pid);
	struct member *member;

	if (!actor || !decoder->draft.own)
		return;

	event->latest = nullptr;
	member = tid.number ? cast_member(setup->cast, actor, tid) : nullptr;
	if (member && (member->is_lane || !setup->is_continued))
		cast_remove_member(member, setup->next);
	else if (!member && !setup->is_continued)
		cast_remove_actor(setup->cast, actor, setup->next);
}

static void take_metadata(struct json_event *event, struct decoder *decoder)
{
	struct text what = member_text(event, MEMBER_NAME), name = argument_text(event, "name");
	struct cast *cast = decoder->setup.cast;

	if (TEXT_IS(what, "tracedd")) {
		if (!event->has_seen_any)
			take_header(event, decoder);
	} else if (TEXT_IS(what, "tracedd_totals")) {
		decoder->lost = argument_count(event, "lost");
		decoder->overwritten = argument_count(event, "overwritten");
	} else if (TEXT_IS(what, "process_name")) {
		cast_rename_process(cast_actor(cast, label_of(member_text(event, MEMBER_PID))),
				    name);
	} else if (TEXT_IS(what, "thread_name")) {
		cast_rename_thread(member_of(event, cast), name);
	} else if (TEXT_IS(what, "tracedd_gone")) {
		take_gone(event, decoder);
	} else if (TEXT_IS(what, "tracedd_lane")) {
		member_of(event, cast)->is_lane = decoder->draft.own;
	} else if (TEXT_IS(what, "tracedd_ancestor")) {
		cast_add_ancestor(member_of(event, cast)->actor,
				  (int32_t)json_parse_id(member_text(event, MEMBER_ID)));
	} else if (!TEXT_IS(what, "tracedd_flow_end")) {
		decoder_omit(decoder, "metadata events other than names");
	}
}

static void add_number(struct draft *draft, struct draft_key key, struct text text)
{
	struct extra number;

	if (json_parse_unsigned(text, &number.word))
		draft_add_number(draft, EXTRA_UINT, key, number.word);
	else if (json_parse_signed(text, &number.integer))
		draft_add_number(draft, EXTRA_INT, key, number.word);
	else if (json_parse_real(text, &number.real))
		draft_add_number(draft, EXTRA_DOUBLE, key, number.word);
	else
		draft_add_text(draft, EXTRA_STRING, key, text);
}

static void add_arguments(const struct json_event *event, struct draft *draft,
			  struct site_key *site)
{
	bool has_site = draft->item.event.kind != EVENT_END;

	for (size_t i = 0; i < event->n_arguments; i++) {
		const struct json_argument *argument = &event->arguments[i];
		struct draft_key key = { .text = text_at(event, argument->key) };
		struct text value = text_at(event, argument->value);
		uint64_t line;

		if (has_site && draft->own && TEXT_IS(key.text, "source.file_name"))
			site->file = value;
		else if (has_site && draft->own && TEXT_IS(key.text, "source.line_number") &&
			 json_parse_unsigned(value, &line))
			site->line = (uint32_t)line;
		else if (argument->type == JSON_NUMBER)
			add_number(draft, key, value);
		else if (argument->type == JSON_BOOL)
			draft_add_number(draft, EXTRA_BOOL, key, TEXT_IS(value, "true"));
		else
			draft_add_text(draft,
				       argument->type == JSON_STRING ? EXTRA_STRING : EXTRA_JSON,
				       key, value);
	}
	if (event->is_cut)
		draft->item.event.flags |= EVENT_CUT;
}

static void read_ids(const struct json_event *event, struct phase_event *phase)
{
	bool is_local = has(event, MEMBER_LOCAL_ID);

	if (is_local || has(event, MEMBER_ID)) {
		phase->id_kind = is_local ? PHASE_ID_LOCAL : PHASE_ID_GLOBAL;
		phase->id =
			json_parse_id(member_text(event, is_local ? MEMBER_LOCAL_ID : MEMBER_ID));
	}
	if (has(event, MEMBER_OF))
		phase->id = json_parse_id(member_text(event, MEMBER_OF));
	if (has(event, MEMBER_ID_SCOPE))
		phase->id = hash_text(phase->id, member_text(event, MEMBER_ID_SCOPE));
	if (has(event, MEMBER_BIND_ID)) {
		phase->has_bind_id = true;
		phase->bind_id = json_parse_id(member_text(event, MEMBER_BIND_ID));
		phase->flow_in = TEXT_IS(member_text(event, MEMBER_FLOW_IN), "true");
		phase->flow_out = TEXT_IS(member_text(event, MEMBER_FLOW_OUT), "true");
	}
	phase->binds_to_enclosing = TEXT_IS(member_text(event, MEMBER_BINDING_POINT), "e");
}

static void add_times(const struct json_event *event, struct decoder *decoder,
		      struct phase_event *phase)
{
	int64_t cpu_time = optional_time(event, MEMBER_CPU_TIME);
	int64_t cpu_duration = optional_time(event, MEMBER_CPU_DURATION);

	if (cpu_time >= 0) {
		draft_add(&decoder->draft, EXTRA_CPU_TIME, (uint64_t)cpu_time);
		decoder->cpu_time = true;
		phase->cpu_end = cpu_duration >= 0 ? cpu_time + cpu_duration : -1;
	}
}

static void take_event(struct json_event *event, struct decoder *decoder, struct phase_event *phase)
{
	struct cast *cast = decoder->setup.cast;
	struct member *member = member_of(event, cast);
	struct draft *draft = &decoder->draft;
	struct item *item = &draft->item;
	int64_t time;

	if (!json_parse_time(member_text(event, MEMBER_TIME), &time) ||
	    (phase->phase == 'X' && has(event, MEMBER_DURATION) &&
	     !json_parse_time(member_text(event, MEMBER_DURATION), &phase->duration))) {
		decoder->timeless++;
		return;
	}

	draft_start(draft);
	item->event.time = (uint64_t)time;
	item->event.thread = member->thread;
	item->event.kind = phase_kind(phase->phase);
	if (member->is_lane) {
		item->track_kind = TRACK_FIBER;
		item->id = (uint64_t)member->key ^ decoder->setup.file_salt;
	}

	phase->actor = member->actor;
	add_arguments(event, draft, &phase->site);
	if (phase->phase == 'C') {
		phase_emit_counters(decoder, phase,
				    has(event, MEMBER_ID) ? member_text(event, MEMBER_ID)
							  : (struct text){ nullptr, 0 });
		return;
	}

	if (phase->phase != 'E')
		draft_name(draft, cast, member->actor, phase->site);
	add_times(event, decoder, phase);
	read_ids(event, phase);
	phase_emit(decoder, phase);
}

/* The lines that flows.c writes for other readers' sake, or for this one's. */
static void adapt_own(const struct json_event *event, struct text name, struct phase_event *phase)
{
	if (TEXT_IS(name, "E-")) {
		phase->phase = PHASE_BARRIER;
	} else if (TEXT_IS(member_text(event, MEMBER_OF), "0")) {
		phase->phase = '\0';
	} else if (phase->phase == 'M' && TEXT_IS(phase->site.name, "tracedd_flow_end")) {
		phase->phase = 'f';
		phase->site.category = phase->site.name = text_of("flow");
	}
}

bool json_event_finish(struct json_event *event, struct decoder *decoder)
{
	struct text name = member_text(event, MEMBER_PHASE);
	struct text scope = member_text(event, MEMBER_INSTANT_SCOPE);
	struct phase_event phase = {
		.phase = name.size == 1 && g_ascii_isprint(name.bytes[0]) ? name.bytes[0] : '?',
		.scope = scope.size > 0 ? scope.bytes[0] : 't',
		.site = { .category = member_text(event, MEMBER_CATEGORY),
			  .name = member_text(event, MEMBER_NAME) },
		.duration = -1,
		.cpu_end = -1,
	};

	if (!has(event, MEMBER_PHASE))
		return false;

	if (decoder->draft.own)
		adapt_own(event, name, &phase);
	if (phase.phase == 'M')
		take_metadata(event, decoder);
	else if (phase.phase)
		take_event(event, decoder, &phase);
	event->has_seen_any = true;
	return true;
}
