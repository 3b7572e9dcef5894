/* What a sequence's packets leave for later ones: interned text, and defaults. */
#include "proto/read/perfetto.h"

enum {
	DEFAULTS_TRACK_EVENT = SIZED_FIELD(11),
	DEFAULTS_COUNTER = VARINT_FIELD(31),
	DEFAULTS_DOUBLE_COUNTER = VARINT_FIELD(45),

	ENTRY_IID = VARINT_FIELD(1),
	ENTRY_TEXT = SIZED_FIELD(2), /* of a source location, its file */
	ENTRY_FUNCTION = SIZED_FIELD(3),
	ENTRY_LINE = VARINT_FIELD(4),
};

static const uint64_t interned_tags[INTERNED_KINDS] = {
	[INTERNED_CATEGORY] = SIZED_FIELD(1), [INTERNED_NAME] = SIZED_FIELD(2),
	[INTERNED_KEY] = SIZED_FIELD(3),      [INTERNED_LOCATION] = SIZED_FIELD(4),
	[INTERNED_STRING] = SIZED_FIELD(29),
};

struct packet_sequence *perfetto_sequence(struct perfetto_decoder *perfetto, uint64_t id)
{
	struct packet_sequence *sequence = id_table_find(&perfetto->sequences, id);

	if (G_UNLIKELY(!sequence)) {
		sequence = g_new0(struct packet_sequence, 1);
		sequence->epoch = ++perfetto->generation;
		id_table_add(&perfetto->sequences, id, sequence);
	}
	return sequence;
}

static void forget_interned(struct packet_sequence *sequence)
{
	for (unsigned kind = 0; kind < INTERNED_KINDS; kind++)
		id_table_clear(&sequence->interned[kind], g_free);
}

void perfetto_clear_sequence(struct perfetto_decoder *perfetto, struct packet_sequence *sequence)
{
	forget_interned(sequence);
	perfetto_take_defaults(perfetto, sequence, (struct text){ nullptr, 0 });
	sequence->epoch = perfetto->generation;
	sequence->is_broken = false;
}

void perfetto_free_sequence(void *sequence)
{
	forget_interned(sequence);
	g_free(sequence);
}

static void take_event_defaults(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
				struct text message)
{
	struct wire_field field;

	PERFETTO_FOREACH(&field, message) {
		if (field.tag == TRACK_EVENT_TRACK_UUID)
			sequence->default_track = field.value;
		else if (field.tag == DEFAULTS_COUNTER)
			counter_list_add(&sequence->default_counters, field.value);
		else if (field.tag == DEFAULTS_DOUBLE_COUNTER)
			counter_list_add(&sequence->default_double_counters, field.value);
	}
}

void perfetto_take_defaults(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			    struct text message)
{
	struct wire_field field;

	perfetto->generation++;
	sequence->default_clock = 0;
	sequence->default_track = 0;
	sequence->default_counters.count = sequence->default_double_counters.count = 0;
	PERFETTO_FOREACH(&field, message) {
		if (field.tag == PACKET_CLOCK_ID)
			sequence->default_clock = (uint32_t)field.value;
		else if (field.tag == DEFAULTS_TRACK_EVENT)
			take_event_defaults(perfetto, sequence, field.text);
	}
}

/* Returns the iid. Every kind of entry has the fields of a source location, or some of them. */
static uint64_t read_entry(struct perfetto_decoder *perfetto, struct text message,
			   struct site_key *ret)
{
	struct wire_field field;
	uint64_t iid = 0;

	ret->file = text_of("");
	ret->line = 0;
	PERFETTO_FOREACH(&field, message) {
		if (field.tag == ENTRY_IID)
			iid = field.value;
		else if (field.tag == ENTRY_TEXT)
			ret->file = field.text;
		else if (field.tag == ENTRY_LINE)
			ret->line = (uint32_t)field.value;
		else if (field.tag == ENTRY_FUNCTION && field.text.size > 0)
			decoder_omit(&perfetto->decoder, "function names of source locations");
	}
	return iid;
}

void perfetto_read_location(struct perfetto_decoder *perfetto, struct text message,
			    struct site_key *ret)
{
	read_entry(perfetto, message, ret);
}

/* In other writers' files an argument may be a counter. */
static bool is_unwanted(const struct decoder *decoder, struct text key)
{
	return decoder->draft.own && decoder->setup.wants_argument && !draft_key_is_implied(key) &&
	       !decoder->setup.wants_argument(key);
}

static void intern(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
		   enum interned_kind kind, struct text message)
{
	struct id_table *table = &sequence->interned[kind];
	struct site_key entry;
	uint64_t iid = read_entry(perfetto, message, &entry);
	struct interned *interned;

	if (id_table_find(table, iid))
		return; /* as Perfetto does */

	interned = g_malloc0(sizeof(*interned) + entry.file.size);
	interned->text = (struct text){ memcpy(interned->bytes, entry.file.bytes, entry.file.size),
					entry.file.size };
	interned->line = entry.line;
	interned->is_unwanted =
		kind == INTERNED_KEY && is_unwanted(&perfetto->decoder, interned->text);
	id_table_add(table, iid, interned);
}

void perfetto_take_interned(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			    struct text message)
{
	struct wire_field field;

	PERFETTO_FOREACH(&field, message)
		for (unsigned kind = 0; kind < INTERNED_KINDS; kind++)
			if (field.tag == interned_tags[kind])
				intern(perfetto, sequence, kind, field.text);
}
