#include "proto/heap/malloc_flames.h"

#include "proto/perfetto/wire.h"

enum {
	/* Clear of the sequences of events. Perfetto keeps running totals for each. */
	FIRST_SEQUENCE_ID = 1 << 30,
	ONLY_MAPPING = 1,
};

/* Perfetto's field numbers. */
enum {
	FIELD_IID = 1,
	FIELD_PACKET = 1,
	FIELD_TIMESTAMP = 8,
	FIELD_SEQUENCE_ID = 10,
	FIELD_INTERNED = 12,
	FIELD_SEQUENCE_FLAGS = 13,
	FIELD_PROFILE = 37,

	INTERNED_FUNCTION = 5,
	INTERNED_FRAME = 6,
	INTERNED_CALLSTACK = 7,
	INTERNED_MAPPING = 19,
	FUNCTION_NAME = 2,
	FRAME_FUNCTION = 2,
	FRAME_MAPPING = 3,
	FRAME_ADDRESS = 4,
	CALLSTACK_FRAME = 2,

	PROFILE_DUMP = 5,
	PROFILE_INDEX = 7,
	DUMP_PID = 1,
	DUMP_SAMPLE = 2,
	DUMP_TIMESTAMP = 9,
	DUMP_HEAP_NAME = 11,
	SAMPLE_ALLOCATED = 2,
	SAMPLE_FREED = 3,
	SAMPLE_ALLOCATIONS = 5,
	SAMPLE_FREES = 6,
};

struct writer {
	GString *out;
	const struct malloc_image *image;
	uint32_t sequence_id, n_dumps;
	GHashTable *functions; /* their iids, which are also those of their frames */
	GString *body, *entry;
};

static void add_varint(GString *out, uint64_t value)
{
	uint8_t bytes[10];

	g_string_append_len(out, (char *)bytes, put_varint(bytes, value) - bytes);
}

static void add_number(GString *out, unsigned field, uint64_t value)
{
	add_varint(out, VARINT_FIELD(field));
	add_varint(out, value);
}

static void add_bytes(GString *out, unsigned field, const char *bytes, size_t size)
{
	add_varint(out, SIZED_FIELD(field));
	add_varint(out, size);
	g_string_append_len(out, bytes, (gssize)size);
}

/* Empties `message`. */
static void add_message(GString *out, unsigned field, GString *message)
{
	add_bytes(out, field, message->str, message->len);
	g_string_truncate(message, 0);
}

static void add_packet(struct writer *writer, uint64_t time, unsigned field, GString *message)
{
	add_number(writer->entry, FIELD_TIMESTAMP, time);
	add_number(writer->entry, FIELD_SEQUENCE_ID, writer->sequence_id);
	add_message(writer->entry, field, message);
	add_message(writer->out, FIELD_PACKET, writer->entry);
}

static uint32_t intern_function(struct writer *writer, const char *name)
{
	uint32_t iid = GPOINTER_TO_UINT(g_hash_table_lookup(writer->functions, name));

	if (iid)
		return iid;
	iid = g_hash_table_size(writer->functions) + 1;
	g_hash_table_insert(writer->functions, (char *)name, GUINT_TO_POINTER(iid));

	add_number(writer->entry, FIELD_IID, iid);
	add_bytes(writer->entry, FUNCTION_NAME, name, strlen(name));
	add_message(writer->body, INTERNED_FUNCTION, writer->entry);

	add_number(writer->entry, FIELD_IID, iid);
	add_number(writer->entry, FRAME_FUNCTION, iid);
	add_number(writer->entry, FRAME_MAPPING, ONLY_MAPPING);
	add_number(writer->entry, FRAME_ADDRESS, iid);
	add_message(writer->body, INTERNED_FRAME, writer->entry);
	return iid;
}

static void intern_stack(struct writer *writer, const struct malloc_stack *stack)
{
	uint32_t frames[MALLOC_DEPTH_MAX];
	size_t depth = 0;

	for (const struct malloc_stack *at = stack; at->parent && depth < MALLOC_DEPTH_MAX;
	     at = at->parent)
		frames[depth++] = intern_function(writer, at->function);

	add_number(writer->entry, FIELD_IID, stack->number);
	while (depth > 0)
		add_number(writer->entry, CALLSTACK_FRAME, frames[--depth]);
	add_message(writer->body, INTERNED_CALLSTACK, writer->entry);
}

static void write_stacks(struct writer *writer)
{
	const struct malloc_image *image = writer->image;

	add_number(writer->entry, FIELD_IID, ONLY_MAPPING);
	add_message(writer->body, INTERNED_MAPPING, writer->entry);
	for (size_t i = 0; i < image->places->len; i++)
		intern_stack(writer, g_array_index(image->places, struct malloc_place, i).stack);

	add_number(writer->entry, FIELD_SEQUENCE_FLAGS, 1); /* starts the sequence */
	add_packet(writer, image->peak_time, FIELD_INTERNED, writer->body);
}

static void write_dump(struct writer *writer, bool of_peak)
{
	const struct malloc_image *image = writer->image;
	uint64_t time = of_peak ? image->peak_time : image->time;
	g_autoptr(GString) profile = g_string_new(NULL);

	add_number(writer->body, DUMP_PID, (uint64_t)image->process->pid);
	add_number(writer->body, DUMP_TIMESTAMP, time);
	add_bytes(writer->body, DUMP_HEAP_NAME, "malloc", strlen("malloc"));
	for (size_t i = 0; i < image->places->len; i++) {
		const struct malloc_place *place =
			&g_array_index(image->places, struct malloc_place, i);
		const struct malloc_balance *balance = of_peak ? &place->at_peak : &place->now;

		if (balance->allocated.count == 0)
			continue;
		add_number(writer->entry, FIELD_IID, place->stack->number);
		add_number(writer->entry, SAMPLE_ALLOCATED, balance->allocated.bytes);
		add_number(writer->entry, SAMPLE_FREED, balance->freed.bytes);
		add_number(writer->entry, SAMPLE_ALLOCATIONS, balance->allocated.count);
		add_number(writer->entry, SAMPLE_FREES, balance->freed.count);
		add_message(writer->body, DUMP_SAMPLE, writer->entry);
	}

	add_number(profile, PROFILE_INDEX, writer->n_dumps++);
	add_message(profile, PROFILE_DUMP, writer->body);
	add_packet(writer, time, FIELD_PROFILE, profile);
}

void malloc_flames_append(GString *out, const struct malloc_image *image, uint32_t number)
{
	g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) body = g_string_new(NULL), entry = g_string_new(NULL);
	struct writer writer = {
		out, image, FIRST_SEQUENCE_ID + number, 0, functions, body, entry
	};

	if (image->peak == 0)
		return;

	write_stacks(&writer);
	if (image->peak_time < image->time)
		write_dump(&writer, true);
	write_dump(&writer, false);
}
