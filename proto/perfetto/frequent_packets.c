/* The packets for each new site, fiber and counter. protobuf-c takes ten times as long for one. */
#include "proto/perfetto/packets.h"
#include "proto/perfetto/wire.h"

enum {
	PACKET_INTERNED = SIZED_FIELD(12),
	PACKET_TRACK = SIZED_FIELD(60),
	PACKET_NOTE = SIZED_FIELD(1987),

	INTERNED_CATEGORY = SIZED_FIELD(1),
	INTERNED_NAME = SIZED_FIELD(2),
	INTERNED_KEY = SIZED_FIELD(3),
	INTERNED_LOCATION = SIZED_FIELD(4),

	ENTRY_IID = VARINT_FIELD(1),
	ENTRY_TEXT = SIZED_FIELD(2),
	ENTRY_LINE = VARINT_FIELD(4),

	TRACK_UUID = VARINT_FIELD(1),
	TRACK_NAME = SIZED_FIELD(2),
	TRACK_PARENT = VARINT_FIELD(5),
	TRACK_COUNTER = SIZED_FIELD(8),

	NOTE_GONE = VARINT_FIELD(5),
};

enum {
	ROOM_BESIDE_TEXT = 128
};

/* A packet with one message in it. */
struct draft {
	uint8_t *packet, *message;
};

/* `time` may be nullptr. */
static inline struct draft start(GString *out, uint32_t sequence_id, const uint64_t *time,
				 unsigned field, size_t text_size)
{
	uint8_t *packet = message_open((uint8_t *)string_reserve(out, ROOM_BESIDE_TEXT + text_size),
				       TRACE_PACKET);
	uint8_t *at = time ? put_wide_number(packet, PACKET_TIMESTAMP, *time) : packet;

	return (struct draft){ packet, message_open(put_number(at, PACKET_SEQUENCE_ID, sequence_id),
						    field) };
}

static inline void finish(GString *out, struct draft draft, uint8_t *end)
{
	string_commit(out, (char *)message_close(draft.packet, message_close(draft.message, end)));
}

void packet_gone(GString *out, uint64_t uuid)
{
	struct draft draft = start(out, DESCRIPTOR_SEQUENCE_ID, nullptr, PACKET_NOTE, 0);

	finish(out, draft, put_wide_number(draft.message, NOTE_GONE, uuid));
}

static void append_track(GString *out, struct placement place, struct text name, bool is_counter)
{
	struct draft draft =
		start(out, DESCRIPTOR_SEQUENCE_ID, &place.time, PACKET_TRACK, name.size);
	uint8_t *at = put_wide_number(draft.message, TRACK_UUID, place.uuid);

	at = put_wide_number(put_bytes(at, TRACK_NAME, name), TRACK_PARENT, place.parent);
	finish(out, draft, is_counter ? put_number(at, TRACK_COUNTER, 0) : at);
}

void packet_track(GString *out, struct placement place, const char *name)
{
	append_track(out, place, text_of(name), false);
}

void packet_counter_track(GString *out, struct placement place, struct text name)
{
	append_track(out, place, name, true);
}

/* `line` is nullptr unless it is a source location. */
static uint8_t *put_entry(uint8_t *at, unsigned field, uint32_t iid, struct text text,
			  const uint32_t *line)
{
	uint8_t *entry = message_open(at, field);

	at = put_bytes(put_number(entry, ENTRY_IID, iid), ENTRY_TEXT, text);
	return message_close(entry, line ? put_number(at, ENTRY_LINE, *line) : at);
}

void packet_intern_site(GString *out, uint32_t sequence_id, uint32_t iid, const struct site *site)
{
	struct text name = text_of(site->name), file = text_of(site->file);
	struct draft draft =
		start(out, sequence_id, nullptr, PACKET_INTERNED, name.size + file.size);
	uint8_t *at = put_entry(draft.message, INTERNED_NAME, iid, name, nullptr);

	finish(out, draft,
	       file.size ? put_entry(at, INTERNED_LOCATION, iid, file, &site->line) : at);
}

static void intern(GString *out, uint32_t sequence_id, unsigned field, uint32_t iid,
		   struct text text)
{
	struct draft draft = start(out, sequence_id, nullptr, PACKET_INTERNED, text.size);

	finish(out, draft, put_entry(draft.message, field, iid, text, nullptr));
}

void packet_intern_category(GString *out, uint32_t sequence_id, uint32_t iid, const char *name)
{
	intern(out, sequence_id, INTERNED_CATEGORY, iid, text_of(name));
}

void packet_intern_key(GString *out, uint32_t sequence_id, uint32_t iid, const char *key)
{
	intern(out, sequence_id, INTERNED_KEY, iid, text_of(key));
}
