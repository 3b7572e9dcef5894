#include "daemon/decode.h"

#include <errno.h>

/* In stamps, so about a millisecond. Past it a stamp is not from this machine's present. */
enum {
	FUTURE_SLACK = 1000 * 1000
};

void decoder_init(struct decoder *decoder, struct thread *thread)
{
	*decoder = (struct decoder){ .thread = thread };
}

static void drop_parts(struct decoder *decoder, struct catalog *catalog)
{
	if (G_UNLIKELY(decoder->parts)) {
		catalog->part_bytes -= decoder->parts->len;
		g_byte_array_unref(g_steal_pointer(&decoder->parts));
	}
}

void decoder_free(struct decoder *decoder, struct catalog *catalog)
{
	drop_parts(decoder, catalog);
	g_clear_pointer(&decoder->thread, thread_unref);
}

static bool is_for_later(const struct decode_context *context, enum clock_kind clock,
			 uint64_t stamp)
{
	return stamp > timebase_cut_stamp(context->timebase, clock) && !context->final &&
	       stamp <= clock_stamp(clock) + FUTURE_SLACK;
}

/* Never later than the cut, and never earlier than the thread's last. */
static uint64_t advance(struct decoder *decoder, const struct timebase *timebase,
			enum clock_kind clock, uint64_t stamp)
{
	struct segment segment;

	stamp = MIN(stamp, timebase_cut_stamp(timebase, clock));
	segment = timebase_segment(timebase, clock, stamp);
	return decoder->last = MAX(decoder->last, segment_ns(&segment, stamp));
}

static bool gap_is_valid(struct catalog *catalog, const struct gap *gap)
{
	if (gap->clock > CLOCK_KIND_COUNTER || gap->flags > (GAP_ANY_OWN | GAP_ANY_SHARED) ||
	    gap->n_counts > GAP_COUNTS || gap->n_spans > GAP_SPANS || gap->unsorted >> 48)
		return false;

	for (unsigned i = 0; i < gap->n_counts; i++)
		if (!catalog_has_category(catalog, (uint16_t)gap->counts[i]))
			return false;
	for (unsigned i = 0; i < gap->n_spans; i++)
		if (!catalog_has_category(catalog, gap->spans[i].category) ||
		    gap->spans[i].category == 0 || gap->spans[i].track > GAP_ASYNC)
			return false;
	return true;
}

int decode_gap(struct decoder *decoder, const struct decode_context *context, struct gap *gap)
{
	const struct timebase *timebase = context->timebase;
	uint64_t cut, beyond;

	/* A thread that was killed while it moved its gap into a block leaves it in both places. */
	if (gap->number == decoder->gap_number)
		return 0;
	if (!gap_is_valid(context->catalog, gap))
		return -EBADMSG;

	gap->first = catalog_our_stamp(context->catalog, gap->clock, gap->first);
	gap->last = catalog_our_stamp(context->catalog, gap->clock, gap->last);
	/* An end past the cut must be merged after what other threads did until then. */
	cut = timebase_cut_stamp(timebase, gap->clock);
	beyond = is_for_later(context, gap->clock, gap->last)
			 ? timebase_scale(gap->last - cut,
					  timebase_segment(timebase, gap->clock, cut).slope)
			 : 0;
	gap->first = advance(decoder, timebase, gap->clock, gap->first);
	gap->last = advance(decoder, timebase, gap->clock, gap->last) + beyond;

	decoder->gap_number = gap->number;
	drop_parts(decoder, context->catalog);
	packer_put_gap(context->packer, gap);
	packer_flush(context->packer);
	return 0;
}

/*
 * Checks each extra, and notes in the tag those that readers must look for. A site's keys come into
 * the catalog with it.
 */
G_ALWAYS_INLINE static inline bool check_extras(const struct catalog *catalog,
						struct record *record, uint32_t n_ids)
{
	const uint8_t *at = record->payload;

	record->tag &= ~(uint32_t)(TAG_NAMED | TAG_TIMED);
	for (size_t left = record->size, size, count = 0; left > 0; at += size, left -= size) {
		uint32_t head, type, key;

		/* The smallest extra is an empty text. */
		if (left < 6 || count++ > EVENT_EXTRAS_MAX)
			return false;

		head = load32(at);
		type = head & 0xff;
		key = head >> EXTRA_KEY_SHIFT;
		if (!extra_type_valid(type) || key >= n_ids)
			return false;

		size = key == 0 && extra_is_argument(type) ? 5u + at[4] : 4;
		if (!extra_is_text(type))
			size += sizeof(uint64_t);
		else if (size + sizeof(uint16_t) <= left)
			size += sizeof(uint16_t) + load16(at + size);
		else
			return false;
		if (size > left)
			return false;

		/* The payload is our own copy. */
		if (G_UNLIKELY(catalog->clock_offset) && (type == EXTRA_AT || type == EXTRA_START))
			store64((uint8_t *)at + sizeof(head),
				catalog_our_stamp(catalog, CLOCK_KIND_BOOTTIME,
						  load64(at + sizeof(head))));
		record->tag |=
			(type == EXTRA_NAME ? TAG_NAMED : 0) | (type == EXTRA_AT ? TAG_TIMED : 0);
	}
	return true;
}

static bool add_part(struct decoder *decoder, struct catalog *catalog, const struct record *record)
{
	if (!decoder->parts)
		decoder->parts = g_byte_array_new();
	g_byte_array_append(decoder->parts, record->payload, record->size);
	catalog->part_bytes += record->size;
	return decoder->parts->len <= EVENT_PAYLOAD_MAX;
}

static bool take_event(struct decoder *decoder, const struct decode_context *context,
		       struct record *record)
{
	uint32_t id = record->tag >> TAG_SITE_SHIFT;
	const struct category *category;

	if (!catalog_has_id(context->catalog, id))
		return false;

	if (G_UNLIKELY(decoder->parts) && record->size > 0) {
		if (!add_part(decoder, context->catalog, record))
			return false;
		record->payload = decoder->parts->data;
		record->size = decoder->parts->len;
	}

	category = process_site(context->catalog->process, id)->category;
	if (category && check_extras(context->catalog, record, context->catalog->bits->len))
		packer_put(context->packer, record, category);
	else if (!decoder->may_lack_parts || record->size == 0)
		return false;

	decoder->may_lack_parts = false;
	drop_parts(decoder, context->catalog);
	return true;
}

/* For the records that have no time of their own. */
static bool take_state(struct decoder *decoder, const struct decode_context *context,
		       const struct record *record)
{
	struct gap gap;

	switch (record_kind(record)) {
	case RECORD_TIME:
		if (record->size != sizeof(decoder->base))
			return false;
		memcpy(&decoder->base, record->payload, sizeof(decoder->base));
		decoder->base.stamp = catalog_our_stamp(context->catalog, decoder->base.clock,
							decoder->base.stamp);
		return decoder->base.clock <= CLOCK_KIND_COUNTER;
	case RECORD_LABEL:
		if (record->size < offsetof(struct label, fiber_name) ||
		    record->size >= sizeof(struct label))
			return false;
		label_load(&decoder->label, record->payload, record->size);
		packer_set_label(context->packer, &decoder->label);
		return true;
	case RECORD_PART:
		return record->size > 0 && add_part(decoder, context->catalog, record);
	case RECORD_GAP:
		if (record->size != sizeof(gap))
			return false;
		gap = record_gap(record);
		return decode_gap(decoder, context, &gap) == 0;
	default:
		return false;
	}
}

/* Returns the end of the record at `at`, or nullptr if it is cut short. */
static inline const uint8_t *frame(const uint8_t *at, const uint8_t *end, struct record *ret)
{
	if (end - at < RECORD_HEAD)
		return nullptr;

	*ret = (struct record){ .tag = load32(at + 4) };
	if (!(ret->tag & TAG_PAYLOAD))
		return at + RECORD_HEAD;
	if (end - at < RECORD_PAYLOAD_HEAD)
		return nullptr;

	ret->size = load16(at + RECORD_HEAD);
	ret->payload = at + RECORD_PAYLOAD_HEAD;
	return ret->size <= (size_t)(end - ret->payload) ? ret->payload + ret->size : nullptr;
}

/* Whether it is an event with one extra that is a word, and check_extras() would change nothing. */
static inline bool has_one_word(const uint8_t *at, const uint8_t *end, uint32_t n_ids)
{
	uint32_t head, type, key;

	if (end - at < RECORD_PAYLOAD_HEAD + EXTRA_WORD_SIZE ||
	    !record_is_event((load32(at + 4) & 0xff) ^ TAG_PAYLOAD) ||
	    load16(at + RECORD_HEAD) != EXTRA_WORD_SIZE)
		return false;

	head = load32(at + RECORD_PAYLOAD_HEAD);
	type = head & 0xff;
	key = head >> EXTRA_KEY_SHIFT;
	return type >= EXTRA_INT && type <= EXTRA_CPU_TIME && type != EXTRA_AT && key < n_ids &&
	       (key != 0 || type > EXTRA_POINTER);
}

/*
 * Nearly all of the daemon's time in a ring session goes here: events at known sites, for as long
 * as they stay in one segment and one chunk. They keep their size, so it rewrites their heads in
 * place and copies them all at once. Returns where that ends.
 */
static const uint8_t *take_run(struct decoder *decoder, const struct decode_context *context,
			       const struct segment *segment, const uint8_t *start,
			       const uint8_t *end)
{
	struct chunk *chunk = context->packer->open;
	const uint64_t *bits = (const uint64_t *)(void *)context->catalog->bits->data;
	const uint32_t n_ids = context->catalog->bits->len;
	const uint64_t origin = decoder->base.stamp - segment->start, span = segment->span;
	const uint64_t slope = segment->slope, shift = segment->ns - chunk->first;
	const uint64_t latest = MIN(context->until - MIN(chunk->first, context->until), UINT32_MAX);
	uint64_t last = decoder->last - chunk->first, categories = 0;
	const uint8_t *at = start, *next;
	uint32_t events = 0;
	bool has_async = false;

	for (; end - at >= RECORD_HEAD; at = next, events++) {
		uint32_t tag = load32(at + 4), id = tag >> TAG_SITE_SHIFT;
		uint64_t ticks = origin + load32(at), time = shift + timebase_scale(ticks, slope);

		if (id >= n_ids || !bits[id] || ticks > span || time > latest)
			break;

		next = at + RECORD_HEAD;
		if (G_UNLIKELY((tag & 0xff) - RECORD_BEGIN > RECORD_INSTANT - RECORD_BEGIN)) {
			struct record record;

			if (has_one_word(at, end, n_ids)) {
				next = at + RECORD_PAYLOAD_HEAD + EXTRA_WORD_SIZE;
			} else {
				next = frame(at, end, &record);
				if (!next || !record_is_event(record_kind(&record)) ||
				    !check_extras(context->catalog, &record, n_ids))
					break;
				store32((uint8_t *)at + 4, record.tag);
			}
			has_async |= (tag & TAG_KIND) >= RECORD_ASYNC_BEGIN;
		}

		categories |= bits[id];
		last = MAX(last, time);
		store32((uint8_t *)at, (uint32_t)last);
	}

	memcpy(chunk->bytes + chunk->size, start, (size_t)(at - start));
	chunk->size += (uint32_t)(at - start);
	chunk->events += events;
	chunk->flags |= has_async ? CHUNK_SHARED : 0;
	chunk->categories |= categories;
	chunk->last = decoder->last = chunk->first + last;
	return at;
}

ssize_t decode_records(struct decoder *decoder, const struct decode_context *context,
		       uint8_t *bytes, size_t size)
{
	const uint8_t *at = bytes, *end = bytes + size, *next;
	struct segment segment = {};
	bool has_segment = false;

	for (; at < end; at = next) {
		enum clock_kind clock = (enum clock_kind)decoder->base.clock;
		struct record record;
		uint64_t stamp;
		unsigned kind;

		next = frame(at, end, &record);
		if (!next)
			return -EBADMSG;

		kind = record_kind(&record);
		if (!record_is_event(kind) && kind != RECORD_WAIT_BEGIN &&
		    kind != RECORD_WAIT_END) {
			if (!take_state(decoder, context, &record))
				return -EBADMSG;
			has_segment = false;
			continue;
		}

		stamp = decoder->base.stamp + load32(at);
		if (!has_segment || stamp - segment.start > segment.span) {
			if (is_for_later(context, clock, stamp))
				break;
			stamp = MIN(stamp, timebase_cut_stamp(context->timebase, clock));
			segment = timebase_segment(context->timebase, clock, stamp);
			has_segment = true;
		}
		record.time = segment_ns(&segment, stamp);
		if (record.time > context->until)
			break;
		record.time = decoder->last = MAX(decoder->last, record.time);

		if (!record_is_event(kind))
			packer_put(context->packer,
				   &(struct record){ .time = record.time, .tag = kind }, nullptr);
		else if (!take_event(decoder, context, &record))
			return -EBADMSG;
		else if (!context->catalog->clock_offset)
			next = take_run(decoder, context, &segment, next, end);
	}
	return at - bytes;
}
