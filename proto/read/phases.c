#include "proto/read/phases.h"

#include "proto/read/json_number.h"

uint8_t phase_kind(char phase)
{
	switch (phase) {
	case 'B':
	case 'b':
	case 'S':
		return EVENT_BEGIN;
	case 'E':
	case 'e':
	case 'F':
		return EVENT_END;
	case 'X':
		return ITEM_SPAN;
	case PHASE_BARRIER:
		return ITEM_TICK;
	default:
		return EVENT_INSTANT;
	}
}

static const char *omitted_kind(char phase)
{
	switch (phase) {
	case 'N':
	case 'O':
	case 'D':
		return "object events";
	case 'P':
		return "profiler samples";
	case 'V':
	case 'v':
		return "memory dumps";
	case 'c':
		return "clock sync markers";
	case '(':
	case ')':
		return "context events";
	default:
		return nullptr;
	}
}

static uint64_t scoped_id(const struct decoder *decoder, const struct phase_event *from,
			  bool with_name)
{
	uint64_t id = hash_text(hash_word(decoder->setup.file_salt, from->id), from->site.category);

	if (from->id_kind == PHASE_ID_LOCAL)
		id = hash_word(id, from->actor->id);
	return with_name ? hash_text(id, from->site.name) : id;
}

static void emit_flow(struct decoder *decoder, struct event place, uint64_t id, uint8_t options)
{
	draft_start(&decoder->draft);
	decoder->draft.item = (struct item){
		.event = { .kind = ITEM_FLOW, .time = place.time, .thread = place.thread },
		.id = id,
		.options = options,
	};
	decoder_emit(decoder);
}

static uint8_t flow_options(const struct phase_event *from)
{
	if (from->phase == 's')
		return ITEM_FLOW_OUT;
	if (from->phase == 't')
		return ITEM_FLOW_IN | ITEM_FLOW_OUT;
	return ITEM_FLOW_IN | ITEM_FLOW_LAST | (from->binds_to_enclosing ? 0 : ITEM_FLOW_NEXT);
}

static void emit_on_thread(struct decoder *decoder, const struct phase_event *from)
{
	struct item *item = &decoder->draft.item;
	struct event place = item->event;

	if (item->event.kind == ITEM_SPAN && from->duration < 0) {
		item->event.kind = EVENT_BEGIN; /* it had not ended when the trace was written */
	} else if (item->event.kind == ITEM_SPAN) {
		item->event.start = (uint64_t)MIN(from->duration, ITEM_TIME_MAX);
		item->id = (uint64_t)MAX(from->cpu_end, 0);
	} else if (item->event.kind == EVENT_INSTANT &&
		   (from->scope == 'p' || from->scope == 'g')) {
		item->event.thread = from->actor->whole;
	}
	decoder_emit(decoder);

	if (from->has_bind_id && (from->flow_in || from->flow_out))
		emit_flow(decoder, place, hash_word(decoder->setup.file_salt, from->bind_id),
			  (from->flow_in ? ITEM_FLOW_IN : 0) |
				  (from->flow_out ? ITEM_FLOW_OUT : 0));
}

static void emit_async(struct decoder *decoder, const struct phase_event *from, bool is_old)
{
	struct item *item = &decoder->draft.item;

	item->track_kind = TRACK_ASYNC;
	item->track_name = *item->event.site->name ? item->event.site->name : "async";
	item->id = scoped_id(decoder, from, is_old);
	if (from->id_kind == PHASE_ID_GLOBAL)
		item->options |= ITEM_ANYWHERE;
	if (!decoder->draft.own && *item->event.site->name)
		item->options |= ITEM_BY_NAME;
	if (from->has_bind_id)
		decoder_omit(decoder, "flows of async events");
	decoder_emit(decoder);
}

void phase_emit(struct decoder *decoder, const struct phase_event *from)
{
	struct event *event = &decoder->draft.item.event;

	event->kind = phase_kind(from->phase);
	switch (from->phase) {
	case 'B':
	case 'E':
	case 'X':
	case 'i':
	case 'I':
	case 'R':
	case PHASE_BARRIER:
		emit_on_thread(decoder, from);
		break;
	case 'b':
	case 'e':
	case 'n':
		emit_async(decoder, from, false);
		break;
	case 'S':
	case 'T':
	case 'p':
	case 'F':
		emit_async(decoder, from, true);
		break;
	case 's':
	case 't':
	case 'f':
		emit_flow(decoder, *event, scoped_id(decoder, from, true), flow_options(from));
		break;
	default:
		if (omitted_kind(from->phase))
			decoder_omit(decoder, omitted_kind(from->phase));
		else
			decoder_omit_span(decoder, "events of unknown phase");
	}
}

/* Some writers quote their numbers. */
static bool make_numeric(struct extra *extra)
{
	if (extra->type != EXTRA_STRING)
		return extra->type <= EXTRA_DOUBLE;

	extra->type = EXTRA_DOUBLE;
	return json_parse_real(extra->text, &extra->real);
}

void phase_emit_counters(struct decoder *decoder, const struct phase_event *from, struct text id)
{
	GString *extras = decoder->draft.extras;
	g_autofree uint8_t *saved = g_memdup2(extras->str, extras->len + 1);
	const uint8_t *end = saved + extras->len;
	g_autoptr(GString) name = g_string_new(nullptr);
	struct event place = decoder->draft.item.event;
	struct site_key site = from->site;
	struct extra extra;

	for (const uint8_t *at = saved; at < end;) {
		at = extra_read(from->actor->process, at, &extra);
		if (!extra_is_argument(extra.type))
			continue;
		if (!make_numeric(&extra)) {
			decoder_omit(decoder, "counter values that are no numbers");
			continue;
		}

		g_string_append_len(g_string_truncate(name, 0), from->site.name.bytes,
				    (gssize)from->site.name.size);
		if (id.bytes)
			g_string_append_len(g_string_append(name, " id: "), id.bytes,
					    (gssize)id.size);
		if (!TEXT_IS(extra.key, "value"))
			g_string_append_len(g_string_append_c(name, ' '), extra.key.bytes,
					    (gssize)extra.key.size);
		site.name = (struct text){ name->str, name->len };
		draft_start_counter(&decoder->draft, &place, extra.type, extra.word);
		draft_name(&decoder->draft, decoder->setup.cast, from->actor, site);
		decoder_emit(decoder);
	}
}
