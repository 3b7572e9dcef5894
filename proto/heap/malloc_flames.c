#include "proto/heap/malloc_flames.h"

#include "proto/heap/message.h"

enum {
	/* Clear of the sequences of events. Perfetto keeps running totals for each. */
	FIRST_SEQUENCE_ID = 1 << 30,
	ONLY_MAPPING = 1,
};

enum {
	PACKET_INTERNED = SIZED_FIELD(12),
	PACKET_FLAGS = VARINT_FIELD(13),
	PACKET_PROFILE = SIZED_FIELD(37),

	ANY_IID = VARINT_FIELD(1),
	INTERNED_FUNCTION = SIZED_FIELD(5),
	INTERNED_FRAME = SIZED_FIELD(6),
	INTERNED_CALLSTACK = SIZED_FIELD(7),
	INTERNED_MAPPING = SIZED_FIELD(19),
	FUNCTION_NAME = SIZED_FIELD(2),
	FRAME_FUNCTION = VARINT_FIELD(2),
	FRAME_MAPPING = VARINT_FIELD(3),
	FRAME_ADDRESS = VARINT_FIELD(4),
	CALLSTACK_FRAME = VARINT_FIELD(2),

	PROFILE_DUMP = SIZED_FIELD(5),
	PROFILE_INDEX = VARINT_FIELD(7),
	DUMP_PID = VARINT_FIELD(1),
	DUMP_SAMPLE = SIZED_FIELD(2),
	DUMP_TIMESTAMP = VARINT_FIELD(9),
	DUMP_HEAP_NAME = SIZED_FIELD(11),
	SAMPLE_ALLOCATED = VARINT_FIELD(2),
	SAMPLE_FREED = VARINT_FIELD(3),
	SAMPLE_ALLOCATIONS = VARINT_FIELD(5),
	SAMPLE_FREES = VARINT_FIELD(6),
};

struct writer {
	GString *out;
	const struct malloc_image *image;
	uint32_t sequence_id, n_dumps;
	GHashTable *functions; /* their iids, which are also those of their frames */
	GString *body, *entry;
};

static void add_packet(struct writer *writer, uint64_t time, unsigned field, GString *message)
{
	message_add_number(writer->entry, PACKET_TIMESTAMP, time);
	message_add_number(writer->entry, PACKET_SEQUENCE_ID, writer->sequence_id);
	message_move_into(writer->entry, field, message);
	message_move_into(writer->out, TRACE_PACKET, writer->entry);
}

static uint32_t intern_function(struct writer *writer, const char *name)
{
	uint32_t iid = GPOINTER_TO_UINT(g_hash_table_lookup(writer->functions, name));

	if (iid)
		return iid;
	iid = g_hash_table_size(writer->functions) + 1;
	g_hash_table_insert(writer->functions, (char *)name, GUINT_TO_POINTER(iid));

	message_add_number(writer->entry, ANY_IID, iid);
	message_add_text(writer->entry, FUNCTION_NAME, name);
	message_move_into(writer->body, INTERNED_FUNCTION, writer->entry);

	message_add_number(writer->entry, ANY_IID, iid);
	message_add_number(writer->entry, FRAME_FUNCTION, iid);
	message_add_number(writer->entry, FRAME_MAPPING, ONLY_MAPPING);
	message_add_number(writer->entry, FRAME_ADDRESS, iid);
	message_move_into(writer->body, INTERNED_FRAME, writer->entry);
	return iid;
}

static void intern_stack(struct writer *writer, const struct malloc_stack *stack)
{
	uint32_t frames[MALLOC_DEPTH_MAX];
	size_t depth = 0;

	for (const struct malloc_stack *at = stack; at->parent && depth < MALLOC_DEPTH_MAX;
	     at = at->parent)
		frames[depth++] = intern_function(writer, at->function);

	message_add_number(writer->entry, ANY_IID, stack->number);
	while (depth > 0)
		message_add_number(writer->entry, CALLSTACK_FRAME, frames[--depth]);
	message_move_into(writer->body, INTERNED_CALLSTACK, writer->entry);
}

static void write_stacks(struct writer *writer)
{
	const struct malloc_image *image = writer->image;

	message_add_number(writer->entry, ANY_IID, ONLY_MAPPING);
	message_move_into(writer->body, INTERNED_MAPPING, writer->entry);
	for (size_t i = 0; i < image->places->len; i++)
		intern_stack(writer, g_array_index(image->places, struct malloc_place, i).stack);

	message_add_number(writer->entry, PACKET_FLAGS, 1); /* starts the sequence */
	add_packet(writer, image->peak_time, PACKET_INTERNED, writer->body);
}

static void write_dump(struct writer *writer, bool of_peak)
{
	const struct malloc_image *image = writer->image;
	uint64_t time = of_peak ? image->peak_time : image->time;
	g_autoptr(GString) profile = g_string_new(nullptr);

	message_add_number(writer->body, DUMP_PID, (uint64_t)image->process->pid);
	message_add_number(writer->body, DUMP_TIMESTAMP, time);
	message_add_text(writer->body, DUMP_HEAP_NAME, "malloc");
	for (size_t i = 0; i < image->places->len; i++) {
		const struct malloc_place *place =
			&g_array_index(image->places, struct malloc_place, i);
		const struct malloc_balance *balance = of_peak ? &place->at_peak : &place->now;

		if (balance->allocated.count == 0)
			continue;
		message_add_number(writer->entry, ANY_IID, place->stack->number);
		message_add_number(writer->entry, SAMPLE_ALLOCATED, balance->allocated.bytes);
		message_add_number(writer->entry, SAMPLE_FREED, balance->freed.bytes);
		message_add_number(writer->entry, SAMPLE_ALLOCATIONS, balance->allocated.count);
		message_add_number(writer->entry, SAMPLE_FREES, balance->freed.count);
		message_move_into(writer->body, DUMP_SAMPLE, writer->entry);
	}

	message_add_number(profile, PROFILE_INDEX, writer->n_dumps++);
	message_move_into(profile, PROFILE_DUMP, writer->body);
	add_packet(writer, time, PACKET_PROFILE, profile);
}

void malloc_flames_append(struct malloc_observer *observer, struct malloc_image *image)
{
	struct malloc_flames *flames = (struct malloc_flames *)observer;
	g_autoptr(GHashTable) functions = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GString) body = g_string_new(nullptr), entry = g_string_new(nullptr);
	struct writer writer = { flames->file->out,
				 image,
				 FIRST_SEQUENCE_ID + flames->count++,
				 0,
				 functions,
				 body,
				 entry };

	if (image->peak == 0)
		return;

	write_stacks(&writer);
	if (image->peak_time < image->time)
		write_dump(&writer, true);
	write_dump(&writer, false);
}
