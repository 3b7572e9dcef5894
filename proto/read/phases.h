/* Chrome's kinds of event, which its JSON and Perfetto's legacy events share. */
#pragma once

#include "proto/read/decoder.h"

/* Not Chrome's: flows that follow are not for the instant before. It makes an ITEM_TICK. */
#define PHASE_BARRIER '\n'

enum phase_id {
	PHASE_ID_NONE,
	PHASE_ID_LOCAL,
	PHASE_ID_GLOBAL,
};

struct phase_event {
	char phase;
	char scope; /* of an instant: 't', 'p' or 'g' */
	struct actor *actor;
	struct site_key site;      /* its category and name */
	int64_t duration, cpu_end; /* negative if there is none */
	uint64_t id, bind_id;
	enum phase_id id_kind;
	bool has_bind_id, flow_in, flow_out, binds_to_enclosing;
};

/* Completes and emits the decoder's draft, which has its time, thread, site and extras. */
void phase_emit(struct decoder *decoder, const struct phase_event *from);
/* The kind of item that a phase makes, for the sake of draft_add_number(). */
uint8_t phase_kind(char phase);
/* Emits a counter for each numeric argument of the draft. `id` may have no bytes. */
void phase_emit_counters(struct decoder *decoder, const struct phase_event *from, struct text id);
