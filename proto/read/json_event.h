/* One object of a Chrome JSON file: its members are gathered in any order, and then take effect. */
#pragma once

#include "proto/read/decoder.h"

enum json_member {
	MEMBER_OTHER,
	MEMBER_PHASE,
	MEMBER_TIME,
	MEMBER_DURATION,
	MEMBER_CPU_TIME,
	MEMBER_CPU_DURATION,
	MEMBER_PID,
	MEMBER_TID,
	MEMBER_CATEGORY,
	MEMBER_NAME,
	MEMBER_INSTANT_SCOPE,
	MEMBER_ID,
	MEMBER_LOCAL_ID,
	MEMBER_ID_SCOPE,
	MEMBER_BINDING_POINT,
	MEMBER_BIND_ID,
	MEMBER_FLOW_IN,
	MEMBER_FLOW_OUT,
	MEMBER_OF,
	MEMBER_COUNT,
	/* These are not kept as they are. */
	MEMBER_BEGINNING_OF_TIME,
	MEMBER_ARGS,
	MEMBER_LABELS,
	MEMBER_ID2,
	MEMBER_EVENTS,
	MEMBER_SAMPLES,
	MEMBER_SYSTEM_EVENTS,
};

enum json_type {
	JSON_STRING,
	JSON_NUMBER,
	JSON_BOOL,
	JSON_OTHER, /* null, an object or an array, as its text */
};

/* A place in `bytes`, which may move. */
struct json_slice {
	uint32_t at, size;
};

struct json_argument {
	struct json_slice key, value;
	enum json_type type;
};

struct json_event {
	GString *bytes;
	uint32_t present; /* a bit for each member */
	struct json_slice members[MEMBER_COUNT];
	struct json_argument *arguments;
	size_t n_arguments, room;
	bool is_cut;
	bool has_seen_any; /* with a phase; stays from event to event */

	/* Most events have the thread of the one before. */
	struct member *latest;
};

enum json_member json_member_of(struct text key);
void json_event_start(struct json_event *event);
void json_event_set(struct json_event *event, enum json_member member, struct text value);
void json_event_add_argument(struct json_event *event, struct text key, enum json_type type,
			     struct text value);
/* Whether it had a phase. */
bool json_event_finish(struct json_event *event, struct decoder *decoder);
