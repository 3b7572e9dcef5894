/* Gives the heap records of a batch back as the events that they were. */
#include "proto/perfetto/heap_batch.h"
#include "proto/read/perfetto.h"

struct heap_reading {
	struct heap_batch_reader reader;
	/* Who wrote each lane's last record, as of `generation`. */
	struct heap_lane {
		uint64_t generation;
		uint32_t sequence_id;
		struct thread *thread;
		const struct site *site;
	} lanes[HEAP_BATCH_LANES];
	uint8_t extras[HEAP_EXTRA_MAX];
};

static const struct heap_lane *find_lane(struct perfetto_decoder *perfetto, uint32_t sequence_id)
{
	struct heap_lane *lane = &perfetto->heap->lanes[sequence_id % HEAP_BATCH_LANES];
	struct site_key key = { .category = text_of(HEAP_CATEGORY), .name = text_of("") };
	struct perfetto_track *track;

	if (G_LIKELY(lane->generation == perfetto->generation && lane->sequence_id == sequence_id))
		return lane;

	track = perfetto_track(perfetto, perfetto_sequence(perfetto, sequence_id)->default_track);
	lane->sequence_id = sequence_id;
	lane->thread = track->is_thread && track->thread ? track->thread : track->actor->whole;
	lane->site = cast_site(perfetto->decoder.setup.cast, track->actor, &key);
	lane->generation = perfetto->generation;
	return lane;
}

void perfetto_add_tail(struct perfetto_decoder *perfetto, struct text tail)
{
	heap_batch_copy(&perfetto->heap->reader, perfetto->copy->out, tail);
}

void perfetto_take_heap_batch(struct perfetto_decoder *perfetto, struct text batch)
{
	struct heap_reading *heap;
	struct heap_batch_reader *reader;
	struct heap_record record;
	int r;

	if (!perfetto->heap)
		perfetto->heap = g_new0(struct heap_reading, 1);
	heap = perfetto->heap;
	reader = &heap->reader;

	heap_batch_open(reader, batch);
	while ((r = heap_batch_read(reader, &record)) > 0) {
		const struct heap_lane *lane = find_lane(perfetto, reader->history.sequence_id);
		static const struct item empty;
		struct item item = empty;

		item.event.time = reader->history.time;
		item.event.thread = lane->thread;
		item.event.site = lane->site;
		item.event.kind = EVENT_INSTANT;
		item.event.extras = heap->extras;
		item.event.extras_size = heap_record_write(heap->extras, &record);
		if (G_LIKELY(item.event.time <= ITEM_TIME_MAX))
			stage_pass(perfetto->decoder.setup.next, &item);
		else
			perfetto->decoder.timeless++;
	}
	perfetto->malformed |= r < 0;

	/* A batch is all that its packet holds. */
	if (perfetto->copy && r == 0) {
		heap_batch_copy(reader, perfetto->copy->out, (struct text){ nullptr, 0 });
		perfetto->copied = reader->end;
	}
}
