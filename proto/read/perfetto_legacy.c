/* Track events that carry one of Chrome's phases. */
#include "proto/read/perfetto_events.h"
#include "proto/read/phases.h"

enum {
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
};

static void parse_legacy(struct perfetto_decoder *perfetto, struct parsed *parsed,
			 struct phase_event *ret)
{
	int64_t pid = parsed->actor->key, tid = parsed->thread->tid;
	struct text scope = { nullptr, 0 };
	struct wire_field field;
	bool is_elsewhere = false;

	PERFETTO_FOREACH(&field, parsed->legacy) {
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
		parsed_place_on(perfetto, parsed, pid, tid);
}

void perfetto_take_legacy(struct perfetto_decoder *perfetto, struct parsed *parsed)
{
	struct decoder *decoder = &perfetto->decoder;
	struct phase_event phase = { .duration = -1, .cpu_end = -1 };

	parse_legacy(perfetto, parsed, &phase);
	if (!phase.phase && parsed->type > 0 && parsed->type < TYPE_COUNTER)
		phase.phase = "BEi"[parsed->type - 1];
	decoder->draft.item.event.kind = phase_kind(phase.phase);
	parsed_describe(perfetto, parsed, true);
	phase.actor = parsed->actor;
	phase.site = parsed_site_key(perfetto, parsed);

	if (phase.phase == 'C') {
		phase_emit_counters(decoder, &phase, (struct text){ nullptr, 0 });
	} else if (phase.phase == 'M') {
		decoder_omit(decoder, "metadata events");
	} else {
		if (is_child(parsed->track) && parsed->has_uuid && parsed->uuid &&
		    phase.phase != 'X')
			perfetto_set_track(perfetto, parsed->track);
		phase_emit(decoder, &phase);
	}
}
