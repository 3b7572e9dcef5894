/* Splits a Perfetto file into packets, and hands each to the part that reads it. */
#include "proto/read/perfetto.h"

#include <isa-l/igzip_lib.h>

#include "proto/perfetto/heap_batch.h"
#include "proto/perfetto/switches.h"

enum {
	PACKET_PROCESS_TREE = SIZED_FIELD(2),
	PACKET_SNAPSHOT = SIZED_FIELD(6),
	PACKET_INTERNED = SIZED_FIELD(12),
	PACKET_FLAGS = VARINT_FIELD(13),
	PACKET_CONFIG = SIZED_FIELD(33),
	PACKET_STATS = SIZED_FIELD(35),
	PACKET_SYNC_MARKER = SIZED_FIELD(36),
	PACKET_HEAP_PROFILE = SIZED_FIELD(37),
	PACKET_STATE_CLEARED = VARINT_FIELD(41),
	PACKET_AFTER_LOSS = VARINT_FIELD(42),
	PACKET_PROCESS = SIZED_FIELD(43),
	PACKET_THREAD = SIZED_FIELD(44),
	PACKET_COMPRESSED = SIZED_FIELD(50),
	PACKET_HEAP_GRAPH = SIZED_FIELD(56),
	PACKET_DEFAULTS = SIZED_FIELD(59),
	PACKET_TRACK = SIZED_FIELD(60),
	PACKET_PERF_SAMPLE = SIZED_FIELD(66),
	PACKET_SERVICE_EVENT = SIZED_FIELD(69),
	PACKET_UUID = SIZED_FIELD(89),
	PACKET_MACHINE = VARINT_FIELD(98),
	PACKET_ZSTD = SIZED_FIELD(133),
	PACKET_NOTE = SIZED_FIELD(1987),
	PACKET_HEAP_BATCH = SIZED_FIELD(HEAP_BATCH_FIELD),

	FLAG_STATE_CLEARED = 1,
	FLAG_NEEDS_STATE = 2,

	NOTE_BOOT_ID = SIZED_FIELD(1),
	NOTE_HOST = SIZED_FIELD(2),
	NOTE_CPU_TIME = VARINT_FIELD(3),
	NOTE_GONE = VARINT_FIELD(5),

	STATS_BUFFER = SIZED_FIELD(1),
	BUFFER_OVERWRITTEN = VARINT_FIELD(3),
	BUFFER_LOST = VARINT_FIELD(19),

	SHORTCUT_BITS = 14,
	SHORTCUT_SIZE = sizeof(((struct shortcut *)0)->words),
	/* A packet's framing and timestamp, and what a shortcut reads whatever the packet's size.
	 */
	SHORTCUT_REACH = 3 + 10 + SHORTCUT_SIZE,
};

struct packet {
	struct wire_field payload;
	struct text defaults, note;
	uint64_t timestamp, sequence_id, flags, machine;
	uint32_t clock_id;
	bool has_timestamp, has_interned, after_loss;
};

static ssize_t take_packets(struct perfetto_decoder *perfetto, const uint8_t *bytes, size_t size,
			    bool is_inflated);

static void parse_packet(struct perfetto_decoder *perfetto, struct text message, struct packet *ret)
{
	struct wire_field field;

	PERFETTO_FOREACH(&field, message) {
		switch (field.tag) {
		case PACKET_TIMESTAMP:
			ret->timestamp = field.value;
			ret->has_timestamp = true;
			break;
		case PACKET_SEQUENCE_ID:
			ret->sequence_id = field.value;
			break;
		case PACKET_CLOCK_ID:
			ret->clock_id = (uint32_t)field.value;
			break;
		case PACKET_FLAGS:
			ret->flags |= field.value;
			break;
		case PACKET_STATE_CLEARED:
			ret->flags |= field.value ? FLAG_STATE_CLEARED : 0;
			break;
		case PACKET_AFTER_LOSS:
			ret->after_loss = field.value;
			break;
		case PACKET_MACHINE:
			ret->machine = field.value;
			break;
		case PACKET_INTERNED:
			ret->has_interned = true;
			break;
		case PACKET_DEFAULTS:
			ret->defaults = field.text;
			break;
		case PACKET_NOTE:
			ret->note = field.text;
			break;
		default:
			if ((field.tag & 7) == SIZED_FIELD(0) &&
			    ret->payload.tag != PACKET_TRACK_EVENT)
				ret->payload = field;
		}
	}
}

static void take_note(struct perfetto_decoder *perfetto, struct text message)
{
	struct decoder *decoder = &perfetto->decoder;
	struct origin *origin = &decoder->origin;
	struct wire_field field;

	PERFETTO_FOREACH(&field, message) {
		if (field.tag == NOTE_GONE)
			perfetto_take_gone(perfetto, field.value);
		if (decoder->is_trace)
			continue;

		decoder->draft.own = true;
		if (field.tag == NOTE_BOOT_ID)
			decoder_copy_text(origin->boot_id, sizeof(origin->boot_id), field.text);
		else if (field.tag == NOTE_HOST)
			decoder_copy_text(origin->host, sizeof(origin->host), field.text);
		else if (field.tag == NOTE_CPU_TIME)
			decoder->cpu_time = field.value;
	}
}

static void take_stats(struct perfetto_decoder *perfetto, struct text message)
{
	struct decoder *decoder = &perfetto->decoder;
	struct wire_field buffer, field;

	decoder->lost = decoder->overwritten = 0;
	PERFETTO_FOREACH(&buffer, message) {
		while (buffer.tag == STATS_BUFFER &&
		       take_field(&buffer.text, &field, &perfetto->malformed)) {
			decoder->lost += field.tag == BUFFER_LOST ? field.value : 0;
			decoder->overwritten += field.tag == BUFFER_OVERWRITTEN ? field.value : 0;
		}
	}
}

static const char *inflate_packets(struct inflate_state *state, GByteArray *out, struct text packed)
{
	size_t size = 0;
	int r;

	isal_inflate_init(state);
	state->crc_flag = packed.size > 0 && packed.bytes[0] == 0x1f ? ISAL_GZIP : ISAL_ZLIB;
	state->next_in = (uint8_t *)packed.bytes;
	state->avail_in = (uint32_t)packed.size;
	do {
		if (size >= DECODER_PIECE_MAX)
			return "compressed packets unpack to over 64 MiB";
		g_byte_array_set_size(out, (unsigned)MAX(2 * size, 1024 * 1024));
		state->next_out = out->data + size;
		state->avail_out = (uint32_t)(out->len - size);
		r = isal_inflate(state);
		size = out->len - state->avail_out;
	} while (r == ISAL_DECOMP_OK && state->block_state != ISAL_BLOCK_FINISH &&
		 state->avail_out == 0);

	out->len = (unsigned)size;
	return r == ISAL_DECOMP_OK && state->block_state == ISAL_BLOCK_FINISH
		       ? nullptr
		       : "compressed packets are damaged";
}

static void take_compressed(struct perfetto_decoder *perfetto, struct text packed, bool is_inflated)
{
	GByteArray *inflated = perfetto->inflated;
	const char *problem = is_inflated ? "compressed packets hold more of them"
					  : inflate_packets(perfetto->inflate, inflated, packed);

	if (!problem &&
	    take_packets(perfetto, inflated->data, inflated->len, true) != inflated->len)
		problem = "compressed packets end within a packet";
	if (problem)
		decoder_fail(&perfetto->decoder, 0, "%s", problem);
}

/* nullptr for what describes the trace and is no content of it. */
static const char *omitted_kind(uint64_t tag)
{
	switch (tag) {
	case 0:
	case PACKET_SYNC_MARKER:
	case PACKET_SERVICE_EVENT:
	case PACKET_UUID:
	case PACKET_CONFIG:
		return nullptr;
	case PACKET_HEAP_PROFILE:
	case PACKET_HEAP_GRAPH:
		return "heap profile packets";
	case PACKET_PERF_SAMPLE:
		return "profiler samples";
	default:
		return "packets other than track events";
	}
}

static void take_payload(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			 const struct packet *packet, bool is_inflated)
{
	struct decoder *decoder = &perfetto->decoder;
	struct text message = packet->payload.text;

	switch (packet->payload.tag) {
	case PACKET_SNAPSHOT:
		perfetto_take_snapshot(perfetto, sequence, message);
		break;
	case PACKET_TRACK:
		perfetto_take_track(perfetto, message, packet->note);
		break;
	case PACKET_PROCESS:
		perfetto_take_process(perfetto, message, 0);
		break;
	case PACKET_THREAD:
		perfetto_take_thread(perfetto, message, 0, sequence);
		perfetto->generation++;
		break;
	case PACKET_PROCESS_TREE:
		if (!decoder->draft.own)
			perfetto_take_process_tree(perfetto, message);
		break;
	case PACKET_HEAP_BATCH:
		if (!perfetto->is_learning)
			perfetto_take_heap_batch(perfetto, message);
		break;
	case PACKET_FTRACE:
		if (!perfetto->is_learning &&
		    !(decoder->draft.own && perfetto_take_switches(perfetto, sequence, message)))
			decoder_omit(decoder, "bundles of kernel events");
		break;
	case PACKET_STATS:
		take_stats(perfetto, message);
		break;
	case PACKET_COMPRESSED:
		take_compressed(perfetto, message, is_inflated);
		break;
	case PACKET_ZSTD:
		decoder_fail(decoder, 0,
			     "the packets are compressed with zstd; unpack them with "
			     "Perfetto's 'traceconv decompress_packets'");
		break;
	default:
		if (!perfetto->is_learning && omitted_kind(packet->payload.tag))
			decoder_omit(decoder, omitted_kind(packet->payload.tag));
	}
}

static void update_sequence(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			    const struct packet *packet, struct text message)
{
	struct wire_field field;

	if (packet->flags & FLAG_STATE_CLEARED) {
		perfetto_clear_sequence(perfetto, sequence);
	} else if (packet->after_loss) {
		sequence->is_broken = true;
		perfetto->generation++;
	}
	if (packet->defaults.bytes)
		perfetto_take_defaults(perfetto, sequence, packet->defaults);
	if (packet->has_interned && !perfetto->is_learning)
		PERFETTO_FOREACH(&field, message)
			if (field.tag == PACKET_INTERNED)
				perfetto_take_interned(perfetto, sequence, field.text);
}

/* Returns whether `*ret` may stand for the next packet that differs only in its timestamp. */
G_GNUC_NO_INLINE static bool take_packet(struct perfetto_decoder *perfetto, struct text message,
					 bool is_inflated, struct shortcut *ret)
{
	struct decoder *decoder = &perfetto->decoder;
	struct packet packet = { .timestamp = 0 };
	uint64_t generation = perfetto->generation;
	struct event_packet event;
	uint32_t clock_id;

	parse_packet(perfetto, message, &packet);
	if (perfetto->malformed)
		return false;
	if (packet.note.bytes)
		take_note(perfetto, packet.note);
	if (packet.payload.tag != PACKET_COMPRESSED)
		decoder->is_trace = true;
	if (packet.machine) {
		if (!perfetto->is_learning)
			decoder_omit_span(decoder, "packets of remote machines");
		return false;
	}

	event = (struct event_packet){ perfetto_sequence(perfetto, packet.sequence_id),
				       packet.timestamp, packet.has_timestamp };
	update_sequence(perfetto, event.sequence, &packet, message);
	clock_id = packet.clock_id ? packet.clock_id : event.sequence->default_clock;
	ret->clock = perfetto_find_clock(perfetto, event.sequence,
					 clock_id ? clock_id : PERFETTO_BOOTTIME);
	if (ret->clock && packet.has_timestamp && packet.payload.tag != PACKET_SNAPSHOT)
		event.time = perfetto_read_clock(ret->clock, packet.timestamp);

	if (packet.payload.tag != PACKET_TRACK_EVENT) {
		take_payload(perfetto, event.sequence, &packet, is_inflated);
		return false;
	}
	if (perfetto->is_learning)
		return false;
	if (event.sequence->is_broken && packet.flags & FLAG_NEEDS_STATE) {
		decoder_omit_span(decoder, "events whose names were lost by their writer");
		return false;
	}
	return perfetto_take_event(perfetto, &event, packet.payload.text, ret) && ret->clock &&
	       generation == perfetto->generation && !packet.note.bytes;
}

/*
 * Most packets are a timestamp and then a few bytes that have been seen before. Returns the entry
 * for those of this one, with them in `words`, or nullptr if it has another shape.
 */
static inline struct shortcut *find_shortcut(struct perfetto_decoder *perfetto, const uint8_t *at,
					     uint64_t words[3], uint64_t *ret_timestamp)
{
	static const uint8_t ones[2 * SHORTCUT_SIZE] = {
		255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255,
		255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255,
	};
	const uint8_t *rest, *mask;
	uint64_t two = at[3] >> 7;
	size_t size;

	if (at[0] != TRACE_PACKET || at[2] != PACKET_TIMESTAMP)
		return nullptr;

	/* One byte or two, in no order to predict. */
	*ret_timestamp = (at[3] & 0x7fu) | ((uint64_t)at[4] << 7 & -two);
	rest = at + 4 + two;
	if (G_UNLIKELY(*ret_timestamp >> 14))
		rest = get_varint(at + 3, at + 13, ret_timestamp);
	if (G_UNLIKELY(!rest))
		return nullptr;

	/* The last byte is left for the size. */
	size = (size_t)(at + 2 + at[1] - rest);
	if (size >= SHORTCUT_SIZE || *rest != PACKET_SEQUENCE_ID)
		return nullptr;
	mask = ones + SHORTCUT_SIZE - size;
	words[0] = load64(rest) & load64(mask);
	words[1] = load64(rest + 8) & load64(mask + 8);
	words[2] = (load64(rest + 16) & load64(mask + 16)) | GUINT64_TO_LE((uint64_t)size << 56);
	return &perfetto->shortcuts[((words[0] * 0x9e3779b97f4a7c15) ^
				     ((words[1] + words[2]) * 0xbf58476d1ce4e5b9)) >>
				    (64 - SHORTCUT_BITS)];
}

/* Takes packets until one has no shortcut, and leaves what was found of that one in `*ret`. */
static const uint8_t *take_shortcuts(struct perfetto_decoder *perfetto, const uint8_t *at,
				     const uint8_t *end, struct shortcut *ret,
				     struct shortcut **ret_entry)
{
	struct stage *next = perfetto->decoder.setup.next;
	static const struct item empty;

	for (*ret_entry = nullptr; end - at >= SHORTCUT_REACH; at += 2 + at[1]) {
		uint64_t words[3], timestamp;
		struct shortcut *entry = find_shortcut(perfetto, at, words, &timestamp);
		struct item item = empty;

		if (!entry)
			break;
		if (((entry->words[0] ^ words[0]) | (entry->words[1] ^ words[1]) |
		     (entry->words[2] ^ words[2]) | (entry->generation ^ perfetto->generation)) !=
		    0) {
			memcpy(ret->words, words, sizeof(words));
			*ret_entry = entry;
			break;
		}

		item.event.time = perfetto_read_clock(entry->clock, timestamp);
		item.event.thread = entry->thread;
		item.event.site = entry->site;
		item.event.kind = entry->kind;
		if (G_LIKELY(item.event.time <= ITEM_TIME_MAX))
			stage_pass(next, &item);
		else
			perfetto->decoder.timeless++;
	}
	return at;
}

static void copy_until(struct perfetto_decoder *perfetto, const uint8_t *end)
{
	if (!perfetto->copy)
		return;
	g_string_append_len(perfetto->copy->out, (const char *)perfetto->copied,
			    end - perfetto->copied);
	perfetto->copied = end;
}

/* Returns the size of the whole packets, or fails at the offset of a bad one. */
static ssize_t take_packets(struct perfetto_decoder *perfetto, const uint8_t *bytes, size_t size,
			    bool is_inflated)
{
	struct decoder *decoder = &perfetto->decoder;
	const uint8_t *at = bytes, *end = bytes + size;

	for (;;) {
		struct shortcut found, *entry;
		const uint8_t *body;
		uint64_t length = 0;

		at = take_shortcuts(perfetto, at, end, &found, &entry);
		/* A crash may leave zeros where the file had grown. */
		while (at < end && *at == 0)
			at++, entry = nullptr;
		copy_until(perfetto, at);
		if (at == end)
			break;
		if (*at != TRACE_PACKET)
			return decoder_fail(decoder, (size_t)(at - bytes),
					    "no Perfetto packet starts here");

		body = get_varint(at + 1, end, &length);
		if (length > DECODER_PIECE_MAX || (!body && end - at > 10))
			return decoder_fail(decoder, (size_t)(at - bytes),
					    "a packet claims to be over 64 MiB");
		if (!body || length > (size_t)(end - body))
			break;

		if (take_packet(perfetto, (struct text){ (const char *)body, length }, is_inflated,
				&found) &&
		    entry) {
			found.generation = perfetto->generation;
			*entry = found;
		}
		if (perfetto->malformed)
			decoder_fail(decoder, 0, "the packet is damaged");
		if (decoder->problem) {
			decoder->problem_at = (size_t)(at - bytes);
			return -EBADMSG;
		}
		at = body + length;
	}
	return at - bytes;
}

static ssize_t feed(struct decoder *decoder, const uint8_t *bytes, size_t size, bool last)
{
	struct perfetto_decoder *perfetto = (struct perfetto_decoder *)decoder;
	ssize_t used;

	perfetto->copied = bytes;
	used = take_packets(perfetto, bytes, size, false);
	decoder->is_torn = last && used >= 0 && (size_t)used < size;
	return used;
}

/* Descriptors and clock snapshots may come after the events that need them. */
static void learn(struct decoder *decoder, bool on)
{
	struct perfetto_decoder *perfetto = (struct perfetto_decoder *)decoder;

	perfetto->is_learning = on;
	perfetto->has_learned = !on;
	perfetto->generation++;
	id_table_clear(&perfetto->sequences, perfetto_free_sequence);
}

static void destroy(struct decoder *decoder)
{
	struct perfetto_decoder *perfetto = (struct perfetto_decoder *)decoder;

	id_table_clear(&perfetto->sequences, perfetto_free_sequence);
	perfetto_free_tracks(perfetto);
	thread_unref(perfetto->beside.event.thread);
	g_string_free(perfetto->beside_extras, true);
	g_string_free(perfetto->key, true);
	g_string_free(perfetto->value, true);
	g_string_free(perfetto->category, true);
	g_byte_array_unref(perfetto->inflated);
	g_free(perfetto->inflate);
	g_free(perfetto->shortcuts);
	g_free(perfetto->heap);
	g_free(perfetto);
}

struct decoder *perfetto_decoder_new(const struct decoder_setup *setup)
{
	struct perfetto_decoder *perfetto = g_new(struct perfetto_decoder, 1);

	*perfetto = (struct perfetto_decoder){
		.decoder = { .feed = feed, .learn = learn, .free = destroy },
		.shortcuts = g_new0(struct shortcut, 1 << SHORTCUT_BITS),
		.generation = 1,
		.primary_clock = PERFETTO_BOOTTIME,
		.beside_extras = g_string_new(nullptr),
		.key = g_string_new(nullptr),
		.value = g_string_new(nullptr),
		.category = g_string_new(nullptr),
		.inflated = g_byte_array_new(),
		.inflate = g_new(struct inflate_state, 1),
	};
	id_map_init(&perfetto->tracks);
	decoder_prepare(&perfetto->decoder, setup);
	return &perfetto->decoder;
}
