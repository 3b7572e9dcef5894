/* Each clock is kept as its distance from the trace's own, as of the latest snapshot. */
#include "proto/read/perfetto.h"

enum {
	SNAPSHOT_CLOCK = SIZED_FIELD(1),
	SNAPSHOT_PRIMARY = VARINT_FIELD(2),

	CLOCK_ID = VARINT_FIELD(1),
	CLOCK_TIMESTAMP = VARINT_FIELD(2),
	CLOCK_IS_INCREMENTAL = VARINT_FIELD(3),
	CLOCK_UNIT = VARINT_FIELD(4),

	FIRST_SHARED_AGAIN = 128,
};

static bool is_private(uint32_t id)
{
	return id >= PERFETTO_SEQUENCE_CLOCK && id < FIRST_SHARED_AGAIN;
}

/* The clock's entry; else an unused one, or the last. */
static struct perfetto_clock_state *slot_for(struct perfetto_decoder *perfetto,
					     struct packet_sequence *sequence, uint32_t id)
{
	struct perfetto_clock_state *clock = is_private(id) ? sequence->clocks : perfetto->clocks;
	size_t count = is_private(id) ? SEQUENCE_CLOCKS_MAX : GLOBAL_CLOCKS_MAX;

	while (--count > 0 && clock->id && clock->id != id)
		clock++;
	return clock;
}

struct perfetto_clock_state *perfetto_find_clock(struct perfetto_decoder *perfetto,
						 struct packet_sequence *sequence, uint32_t id)
{
	struct perfetto_clock_state *clock = slot_for(perfetto, sequence, id);

	return id && clock->id == id ? clock : nullptr;
}

static struct perfetto_clock_state parse_clock(struct perfetto_decoder *perfetto,
					       struct text message)
{
	struct perfetto_clock_state clock = { .unit = 1 };
	struct wire_field field;

	PERFETTO_FOREACH(&field, message) {
		if (field.tag == CLOCK_ID)
			clock.id = (uint32_t)field.value;
		else if (field.tag == CLOCK_TIMESTAMP)
			clock.value = field.value;
		else if (field.tag == CLOCK_IS_INCREMENTAL)
			clock.is_incremental = field.value;
		else if (field.tag == CLOCK_UNIT && field.value)
			clock.unit = field.value;
	}
	return clock;
}

/* The snapshot's moment on the trace's clock. Returns false if that is only a guess. */
static bool find_moment(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			struct text message, uint64_t *ret)
{
	struct wire_field field;
	bool is_known = false;

	PERFETTO_FOREACH(&field, message) {
		const struct perfetto_clock_state *known;
		struct perfetto_clock_state clock;

		if (field.tag != SNAPSHOT_CLOCK)
			continue;
		clock = parse_clock(perfetto, field.text);
		if (is_private(clock.id))
			continue;
		if (clock.id == perfetto->primary_clock) {
			*ret = clock.value * clock.unit;
			return true;
		}

		known = perfetto_find_clock(perfetto, sequence, clock.id);
		if (!is_known)
			*ret = clock.value * clock.unit + (known ? known->to_trace : 0);
		is_known |= known != nullptr;
	}
	return is_known;
}

void perfetto_take_snapshot(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			    struct text message)
{
	struct origin *origin = &perfetto->decoder.origin;
	struct wire_field field;
	uint64_t moment = 0;
	bool is_sure;

	PERFETTO_FOREACH(&field, message)
		if (field.tag == SNAPSHOT_PRIMARY && field.value != perfetto->primary_clock &&
		    !perfetto->has_learned) {
			perfetto->primary_clock = (uint32_t)field.value;
			memset(perfetto->clocks, 0, sizeof(perfetto->clocks));
			origin->wall = 0;
		}

	is_sure = find_moment(perfetto, sequence, message, &moment);
	perfetto->generation++;
	PERFETTO_FOREACH(&field, message) {
		struct perfetto_clock_state clock;

		if (field.tag != SNAPSHOT_CLOCK)
			continue;
		clock = parse_clock(perfetto, field.text);
		clock.to_trace = moment - clock.value * clock.unit;
		if (clock.id == PERFETTO_REALTIME && is_sure && !origin->wall) {
			origin->time = moment;
			origin->wall = clock.value * clock.unit;
		}

		/* While learning, the first stays: it is for the events that come before it. */
		if (is_private(clock.id) ||
		    (is_sure &&
		     !(perfetto->is_learning && perfetto_find_clock(perfetto, sequence, clock.id))))
			*slot_for(perfetto, sequence, clock.id) = clock;
	}
}
