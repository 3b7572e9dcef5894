#include "proto/perfetto/sequence.h"

#include "proto/perfetto/packets.h"

enum {
	ENTRIES_AT_FIRST = 16,
	/* A table that grows past its share while the pool is over budget starts afresh. */
	ENTRIES_SHARE = 1024,
	ENTRIES_BUDGET = 1 << 21, /* also keeps iids to three bytes, for which a snippet has room */
	TIMES_BEHIND_MAX = 16,
};

void sequence_pool_init(struct sequence_pool *pool)
{
	*pool = (struct sequence_pool){ .ids_in_use = g_byte_array_new() };
	g_byte_array_set_size(pool->ids_in_use, DESCRIPTOR_SEQUENCE_ID + 1);
	memset(pool->ids_in_use->data, true, pool->ids_in_use->len);
}

void sequence_pool_destroy(struct sequence_pool *pool)
{
	g_byte_array_unref(pool->ids_in_use);
}

static uint32_t take_id(GByteArray *in_use)
{
	const uint8_t *unused = memchr(in_use->data, false, in_use->len);
	uint32_t id = unused ? (uint32_t)(unused - in_use->data) : in_use->len;

	if (!unused)
		g_byte_array_set_size(in_use, id + 1);
	in_use->data[id] = true;
	return id;
}

static void snippet_end_at(struct snippet *snippet, const uint8_t *end)
{
	snippet->size = (uint8_t)(end - snippet->bytes);
}

/* Wraps the fields from `fields` to `end` as sequence_intern_site() describes. */
static struct snippet make_template(const struct sequence *sequence, const uint8_t *fields,
				    const uint8_t *end)
{
	struct snippet template = sequence->envelope;
	size_t size = (size_t)(end - fields);
	uint8_t *at = put_varint(template.bytes + template.size, size + 2);

	snippet_end_at(&template, put_varint(mempcpy(at, fields, size), TRACK_EVENT_TYPE));
	return template;
}

static void allocate_table(struct sequence *sequence, size_t size)
{
	sequence->entries = g_new0(struct entry, size);
	sequence->mask = size - 1;
	sequence->shift = 64 - g_bit_storage(sequence->mask);
	sequence->pool->entries += size;
}

static void free_table(const struct sequence *sequence)
{
	sequence->pool->entries -= sequence->mask + 1;
	g_free(sequence->entries);
}

static void grow(struct sequence *sequence)
{
	struct sequence old = *sequence;

	allocate_table(sequence, 2 * (old.mask + 1));
	for (size_t i = 0; i <= old.mask; i++)
		if (old.entries[i].key)
			*sequence_slot(sequence, old.entries[i].key) = old.entries[i];
	free_table(&old);
	sequence->oversized =
		sequence->mask >= ENTRIES_SHARE && sequence->pool->entries > ENTRIES_BUDGET;
}

static const struct snippet *add(struct sequence *sequence, uint64_t key,
				 const struct snippet *snippet)
{
	struct entry *entry;

	if (++sequence->used > sequence->mask / 2)
		grow(sequence);
	entry = sequence_slot(sequence, key);
	*entry = (struct entry){ key, *snippet };
	return &entry->snippet;
}

static void start(struct sequence *sequence, GString *out)
{
	const uint8_t *nothing = sequence->envelope.bytes;
	struct snippet end = make_template(sequence, nothing, nothing);

	allocate_table(sequence, ENTRIES_AT_FIRST);
	sequence->used = 0;
	add(sequence, key_of_id(END_ID, ROLE_EVENT), &end);
	sequence->last_site_iid = sequence->last_category_iid = sequence->last_key_iid = 0;
	sequence->oversized = false;
	sequence->clock = 0;
	packet_sequence_start(out, sequence->id, sequence->track, sequence->cpu_time_track);
	packet_clock_reset(out, sequence->id);
}

void sequence_init(struct sequence *sequence, struct sequence_pool *pool, GString *out,
		   uint64_t track, uint64_t cpu_time_track)
{
	uint8_t *at;

	*sequence = (struct sequence){
		.id = take_id(pool->ids_in_use),
		.track = track,
		.cpu_time_track = cpu_time_track,
		.pool = pool,
	};
	at = put_number(sequence->envelope.bytes, PACKET_SEQUENCE_ID, sequence->id);
	snippet_end_at(&sequence->envelope, put_varint(at, PACKET_TRACK_EVENT));
	start(sequence, out);
}

void sequence_destroy(struct sequence *sequence)
{
	sequence->pool->ids_in_use->data[sequence->id] = false;
	free_table(sequence);
}

void sequence_restart(struct sequence *sequence, GString *out)
{
	free_table(sequence);
	start(sequence, out);
}

void sequence_fell_behind(struct sequence *sequence, GString *out)
{
	if (sequence->clock_when_behind != sequence->clock) {
		sequence->clock_when_behind = sequence->clock;
		sequence->times_behind = 0;
	}
	if (++sequence->times_behind >= TIMES_BEHIND_MAX) {
		packet_clock_reset(out, sequence->id);
		sequence->clock = 0;
	}
}

const struct snippet *sequence_add_number(struct sequence *sequence, uint64_t key, enum field field,
					  uint64_t value)
{
	struct snippet snippet = {};

	snippet_end_at(&snippet, put_number(snippet.bytes, field, value));
	return add(sequence, key, &snippet);
}

static const struct snippet *category_snippet(struct sequence *sequence, GString *out,
					      const struct category *category)
{
	uint64_t key = key_of_id((uintptr_t)category, ROLE_CATEGORY);
	const struct snippet *known = sequence_find(sequence, key);

	if (known)
		return known;

	packet_intern_category(out, sequence->id, ++sequence->last_category_iid, category->name);
	return sequence_add_number(sequence, key, TRACK_EVENT_CATEGORY_IID,
				   sequence->last_category_iid);
}

const struct snippet *sequence_intern_site(struct sequence *sequence, GString *out,
					   const struct site *site, enum role role)
{
	const struct snippet *category = category_snippet(sequence, out, site->category);
	uint32_t iid = ++sequence->last_site_iid;
	uint8_t fields[2 * sizeof(struct snippet)], *at;
	struct snippet template;

	packet_intern_site(out, sequence->id, iid, site);
	at = role == ROLE_EVENT ? put_number(fields, TRACK_EVENT_NAME_IID, iid) : fields;
	at = put_snippet(at, category);
	if (site->file[0])
		at = put_number(at, TRACK_EVENT_LOCATION_IID, iid);
	template = make_template(sequence, fields, at);
	return add(sequence, key_of_site(site, role), &template);
}

const struct snippet *sequence_intern_key(struct sequence *sequence, GString *out,
					  const struct site *key)
{
	packet_intern_key(out, sequence->id, ++sequence->last_key_iid, key->name);
	return sequence_add_number(sequence, key_of_site(key, ROLE_KEY), ANNOTATION_NAME_IID,
				   sequence->last_key_iid);
}
