#include "proto/json/flows.h"

#include "proto/json/write.h"
#include "shm/hash.h"

#define NEVER UINT64_MAX

/*
 * Readers sort by time, but uses may come here in any order. One that is earlier than all that were
 * written starts a lead-in: a flow of its own that ends where the known uses begin.
 */
struct flow {
	uint64_t id; /* first, for hash_id() */
	uint64_t number, lead_in_number;
	uint64_t started, ended; /* times, or NEVER */
	struct place earliest;
	bool earliest_is_end;
};

static GHashTable *flow_set_new(void)
{
	return g_hash_table_new_full(hash_id, g_int64_equal, g_free, nullptr);
}

void flows_init(struct flows *flows)
{
	*flows = (struct flows){ .recent = flow_set_new(), .older = flow_set_new() };
}

void flows_clear(struct flows *flows)
{
	g_hash_table_unref(flows->recent);
	g_hash_table_unref(flows->older);
}

bool event_has_flows(const struct event *event)
{
	struct extra extra;

	EXTRAS_FOREACH(&extra, event)
		if (extra_is_flow(&extra))
			return true;
	return false;
}

/* A flow that is not known comes back as one that ended long ago. */
static struct flow *find_flow(struct flows *flows, uint64_t id)
{
	void *flow = g_hash_table_lookup(flows->recent, &id);

	if (flow)
		return flow;
	if (!g_hash_table_steal_extended(flows->older, &id, &flow, nullptr))
		flow = g_memdup2(&(struct flow){ .id = id }, sizeof(struct flow));

	if (g_hash_table_size(flows->recent) == FLOWS_REMEMBERED) {
		g_hash_table_unref(flows->older);
		flows->older = flows->recent;
		flows->recent = flow_set_new();
	}
	g_hash_table_add(flows->recent, flow);
	return flow;
}

/* For tracedd's reader, `of` is the flow that a lead-in is part of, or 0 at the lead-in's end. */
static void append_point(GString *out, char phase, struct place place, uint64_t number, uint64_t of)
{
	line_start(out, phase, place);
	APPEND_LITERAL(out, ",\"cat\":\"flow\",\"name\":\"flow\",\"bp\":\"e\",\"id\":");
	json_append_uint(out, number);
	if (of != number) {
		APPEND_LITERAL(out, ",\"of\":");
		json_append_uint(out, of);
	}
	line_end(out);
}

/* An end with no start is an import error. But a lead-in may come, and then our reader needs it. */
static void append_lone_end(GString *out, struct place place, uint64_t number)
{
	line_start(out, 'M', place);
	APPEND_LITERAL(out, ",\"name\":\"tracedd_flow_end\",\"id\":");
	json_append_uint(out, number);
	line_end(out);
}

/*
 * Perfetto takes an instant for the innermost slice until the next begin or end on its row. This is
 * an end that matches no span; other readers ignore it, as they look at the whole of the phase.
 */
void flows_skip_instant(GString *out, struct place place)
{
	char *at = PUT_LITERAL(string_reserve(out, LINE_HEAD_MAX), "{\"ph\":\"E-\",\"ts\":");

	string_commit(out, line_put_row(put_microseconds(at, place.time), place.pid, place.tid));
	APPEND_LITERAL(out, ",\"cat\":\"tracedd\",\"name\":\"tracedd: no span\"");
	line_end(out);
}

static void lead_in(struct flows *flows, struct flow *flow, GString *out, struct place from)
{
	struct place to = flow->earliest;

	/* These lines sort after the others of their time, when an end has closed its span. */
	if (flow->earliest_is_end)
		to.time--;

	flow->lead_in_number = ++flows->last_number;
	append_point(out, 's', from, flow->lead_in_number, flow->number);
	if (flow->earliest_is_end)
		flows_skip_instant(out, to);
	append_point(out, 'f', to, flow->lead_in_number, 0);
}

static void use_flow(struct flows *flows, struct flow *flow, GString *out, struct place place,
		     bool on_end, bool last)
{
	if (place.time >= flow->ended) {
		flow->started = last ? NEVER : place.time;
		flow->ended = last ? place.time : NEVER;
		flow->number = ++flows->last_number;
		if (last)
			append_lone_end(out, place, flow->number);
		else
			append_point(out, 's', place, flow->number, flow->number);
	} else if (place.time >= flow->earliest.time) {
		append_point(out, last ? 'f' : 't', place,
			     place.time >= flow->started ? flow->number : flow->lead_in_number,
			     flow->number);
		if (last)
			flow->ended = place.time;
		return;
	} else if (last) {
		return;
	} else {
		lead_in(flows, flow, out, place);
	}
	flow->earliest = place;
	flow->earliest_is_end = on_end;
}

void flows_append(struct flows *flows, GString *out, const struct event *event, struct place place)
{
	bool on_end = event->kind == EVENT_END && event->start < event->time;
	struct extra extra;

	EXTRAS_FOREACH(&extra, event)
		if (extra_is_flow(&extra))
			use_flow(flows, find_flow(flows, event_flow_id(event, &extra)), out, place,
				 on_end, extra_ends_flow(&extra));
}
