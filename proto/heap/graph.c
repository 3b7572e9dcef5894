#include "proto/heap/graph.h"

#include <inttypes.h>

#include "proto/heap/message.h"

enum {
	PACKET_GRAPH = SIZED_FIELD(56),

	GRAPH_PID = VARINT_FIELD(1),
	GRAPH_OBJECT = SIZED_FIELD(2),
	GRAPH_FIELD_NAME = SIZED_FIELD(4),
	GRAPH_CONTINUED = VARINT_FIELD(5),
	GRAPH_INDEX = VARINT_FIELD(6),
	GRAPH_ROOT = SIZED_FIELD(7),
	GRAPH_TYPE = SIZED_FIELD(9),

	ANY_ID = VARINT_FIELD(1),
	NAME_TEXT = SIZED_FIELD(2),
	TYPE_NAME = SIZED_FIELD(3),
	TYPE_KIND = VARINT_FIELD(7),
	OBJECT_TYPE = VARINT_FIELD(2),
	OBJECT_SIZE = VARINT_FIELD(3),
	OBJECT_FIELDS = SIZED_FIELD(4),
	OBJECT_TARGETS = SIZED_FIELD(5),
	ROOT_OBJECTS = SIZED_FIELD(1),
	ROOT_TYPE = VARINT_FIELD(2),

	KIND_NORMAL = 1,
	ROOT_GLOBAL = 1,
	UNKNOWN_TYPE_ID = 1, /* the classes follow */
	FIRST_SEQUENCE_ID = 0x50000000,
	PACKET_FULL = 128 * 1024,
};

struct writing {
	GString *out, *graph, *item, *fields, *targets;
	const struct census *census;
	uint64_t ns, packets;
	uint32_t sequence_id;
	GHashTable *named_fields;
};

static void end_packet(struct writing *writing, bool continued)
{
	message_add_number(writing->graph, GRAPH_PID, (uint64_t)writing->census->pid);
	message_add_number(writing->graph, GRAPH_CONTINUED, continued);
	message_add_number(writing->graph, GRAPH_INDEX, writing->packets++);
	message_add_number(writing->item, PACKET_TIMESTAMP, writing->ns);
	message_add_number(writing->item, PACKET_SEQUENCE_ID, writing->sequence_id);
	message_move_into(writing->item, PACKET_GRAPH, writing->graph);
	message_move_into(writing->out, TRACE_PACKET, writing->item);
}

static void end_item(struct writing *writing, unsigned field)
{
	message_move_into(writing->graph, field, writing->item);
	if (writing->graph->len >= PACKET_FULL)
		end_packet(writing, true);
}

static void add_type(struct writing *writing, uint64_t id, const char *name)
{
	message_add_number(writing->item, ANY_ID, id);
	message_add_text(writing->item, TYPE_NAME, name);
	message_add_number(writing->item, TYPE_KIND, KIND_NORMAL);
	end_item(writing, GRAPH_TYPE);
}

/* A field has no name but its offset. */
static uint64_t field_id(struct writing *writing, const struct edge *edge)
{
	uint64_t id = edge_offset(edge) + 1;

	if (g_hash_table_add(writing->named_fields, GUINT_TO_POINTER(edge->key))) {
		g_autofree char *name = g_strdup_printf("%+" PRId32, (int32_t)edge_offset(edge));

		message_add_number(writing->item, ANY_ID, id);
		message_add_text(writing->item, NAME_TEXT, name);
		end_item(writing, GRAPH_FIELD_NAME);
	}
	return id;
}

/* Its references are in `fields` and `targets`. */
static void add_object(struct writing *writing, uint64_t id, uint64_t type, uint64_t size)
{
	message_add_number(writing->item, ANY_ID, id);
	message_add_number(writing->item, OBJECT_TYPE, type);
	message_add_number(writing->item, OBJECT_SIZE, size);
	if (writing->targets->len > 0) {
		message_move_into(writing->item, OBJECT_FIELDS, writing->fields);
		message_move_into(writing->item, OBJECT_TARGETS, writing->targets);
	}
	end_item(writing, GRAPH_OBJECT);
}

static void add_root(struct writing *writing, uint64_t id)
{
	message_add_varint(writing->targets, id);
	message_move_into(writing->item, ROOT_OBJECTS, writing->targets);
	message_add_number(writing->item, ROOT_TYPE, ROOT_GLOBAL);
	end_item(writing, GRAPH_ROOT);
}

static void add_reachable(struct writing *writing)
{
	const struct merlin *merlin = &writing->census->merlin;
	bool *seen = g_new0(bool, (size_t)merlin->objects.end + 1);
	struct indexes work = {};

	merlin_list_roots(merlin, &work);
	for (size_t i = 0; i < work.count; i++)
		add_root(writing, work.all[i]);

	while (work.count > 0) {
		uint32_t index = work.all[--work.count];
		struct object *object = merlin_object(merlin, index);

		if (seen[index])
			continue;
		seen[index] = true;
		EDGES_FOREACH(edge, object) {
			message_add_varint(writing->fields, field_id(writing, edge));
			message_add_varint(writing->targets, edge->target);
			indexes_push(&work, edge->target);
		}
		add_object(writing, index,
			   UNKNOWN_TYPE_ID +
				   (object->kind == OBJECT_UNKNOWN ? 0 : object->class_index + 1),
			   object->size);
	}
	g_free(work.all);
	g_free(seen);
}

void heap_graph_append(GString *out, const struct census *census, const struct heap_step *step,
		       uint32_t number)
{
	g_autoptr(GString) graph = g_string_new(nullptr), item = g_string_new(nullptr);
	g_autoptr(GString) fields = g_string_new(nullptr), targets = g_string_new(nullptr);
	g_autoptr(GHashTable) named_fields = g_hash_table_new(nullptr, nullptr);
	struct writing writing = {
		out,          graph,   item,
		fields,       targets, census,
		step->ns,     0,       FIRST_SEQUENCE_ID + number,
		named_fields,
	};
	const struct heap_class *newest =
		g_hash_table_lookup(census->classes_by_id, &step->words[2]);
	uint64_t newest_id = (uint64_t)census->merlin.objects.end + 1;

	add_type(&writing, UNKNOWN_TYPE_ID, "(unknown)");
	for (uint32_t i = 0; i < census->classes->len; i++) {
		g_autofree char *name = heap_class_name(census_class(census, i));

		add_type(&writing, UNKNOWN_TYPE_ID + 1 + (uint64_t)i, name);
	}
	add_reachable(&writing);
	add_root(&writing, newest_id);
	add_object(&writing, newest_id, UNKNOWN_TYPE_ID + 1 + (uint64_t)newest->index,
		   step->words[1]);
	end_packet(&writing, false);
}
