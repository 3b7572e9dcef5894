#include "daemon/narrow.h"

#include "daemon/session.h"

enum {
	SHORT_SPANS_DEPTH = 64
};

/* The begins at the very end of the open chunk, which a quick end takes back out. */
struct trailing_begins {
	struct {
		const struct category *category;
		uint64_t time;
		uint32_t offset;
	} begins[SHORT_SPANS_DEPTH];
	unsigned depth;
};

/*
 * Most short spans never take up room: see nesting for the rest, which have something inside them
 * or reach over two chunks. Returns whether the record is dealt with.
 */
static bool cancel_short_span(struct packer *packer, struct trailing_begins *trailing,
			      const struct record *record, const struct category *category,
			      uint64_t min_duration)
{
	struct chunk *open = packer->open;
	uint32_t size = open->size;

	if (record_kind(record) == RECORD_END && trailing->depth > 0 && !packer->label_due &&
	    trailing->begins[trailing->depth - 1].category == category &&
	    record->time - trailing->begins[trailing->depth - 1].time < min_duration) {
		open->size = trailing->begins[--trailing->depth].offset;
		open->events--;
		return true;
	}

	packer_prepare(packer, record->time);
	if (record_kind(record) != RECORD_BEGIN || open->size != size ||
	    trailing->depth == SHORT_SPANS_DEPTH)
		trailing->depth = 0;
	if (record_kind(record) == RECORD_BEGIN) {
		trailing->begins[trailing->depth].category = category;
		trailing->begins[trailing->depth].time = record->time;
		trailing->begins[trailing->depth++].offset = open->size;
	}
	return false;
}

/* Returns whether anything is left of it. */
static bool narrow_gap(const struct subscription *subscription, struct gap *gap)
{
	selection_narrow_gap(&subscription->selection, gap);
	return gap->last >= subscription->session->since &&
	       (gap_total(gap) > 0 || gap->n_spans > 0 || gap->flags);
}

/* Moves the record onto a copy of its payload in `room`, which has only what is no argument. */
static void strip_arguments(struct record *record, const struct process *process, uint8_t *room)
{
	const uint8_t *at = record->payload, *end = at + record->size;
	uint8_t *kept = room;

	while (at < end) {
		struct extra extra;
		const uint8_t *next = extra_read(process, at, &extra);
		bool is_value = at == record->payload && record_kind(record) == RECORD_COUNTER;

		if (is_value || !extra_is_argument(extra.type))
			kept = mempcpy(kept, at, (size_t)(next - at));
		at = next;
	}
	record->payload = room;
	record->size = (uint32_t)(kept - room);
}

void narrow_chunk(const struct subscription *subscription, const struct chunk *chunk,
		  struct packer *packer)
{
	const struct session *session = subscription->session;
	struct trailing_begins trailing = { .depth = 0 };
	const uint8_t *previous_end = chunk->bytes;
	struct cursor cursor;
	struct record record;
	struct gap gap;
	uint8_t stripped[EVENT_PAYLOAD_MAX];

	for (cursor_start(&cursor, chunk); cursor_next(&cursor, UINT64_MAX, &record);
	     previous_end = cursor.at) {
		const struct category *category = nullptr;

		if ((load32(previous_end + 4) & TAG_KIND) == RECORD_LABEL)
			packer_set_label(packer, &cursor.label);

		if (record_is_event(record_kind(&record))) {
			category = record_site(&record, subscription->producer->process)->category;
			if (record.time < session->since ||
			    !selection_has(&subscription->selection, category->index))
				continue;
			if (record.size > 0 && session->options->without_arguments)
				strip_arguments(&record, subscription->producer->process, stripped);
		} else if (record_kind(&record) == RECORD_GAP) {
			gap = record_gap(&record);
			record.payload = (const uint8_t *)&gap;
			if (!narrow_gap(subscription, &gap))
				continue;
			packer->open->flags |= chunk->flags & CHUNK_SHARED;
		} else if (record.time < session->since && record_kind(&record) != RECORD_EXIT) {
			continue;
		}

		if (!session->filter.min_duration ||
		    !cancel_short_span(packer, &trailing, &record, category,
				       session->filter.min_duration))
			packer_put(packer, &record, category);
	}
	packer_flush(packer);
}

bool narrow_keeps_all(const struct subscription *subscription, const struct chunk *chunk)
{
	const struct session *session = subscription->session;
	bool has_payloads = chunk->size > chunk->events * RECORD_HEAD;

	return chunk->first >= session->since && !(chunk->flags & CHUNK_HAS_GAP) &&
	       !(chunk->categories & subscription->selection.off_bits) &&
	       !session->filter.min_duration &&
	       !(has_payloads && session->options->without_arguments);
}
