/* Debug annotations. A dictionary's entries get dotted keys, and an array becomes a JSON value. */
#include "proto/json/write.h"
#include "proto/read/perfetto.h"

enum {
	ANNOTATION_POINTER = VARINT_FIELD(7),
	ANNOTATION_NESTED = SIZED_FIELD(8),
	ANNOTATION_ELEMENT = SIZED_FIELD(12),
	ANNOTATION_PROTO = SIZED_FIELD(14),
	ANNOTATION_STRING_IID = VARINT_FIELD(17),

	NESTED_TYPE = VARINT_FIELD(1),
	NESTED_KEY = SIZED_FIELD(2),
	NESTED_ENTRY = SIZED_FIELD(3),
	NESTED_ELEMENT = SIZED_FIELD(4),
	NESTED_INT = VARINT_FIELD(5),
	NESTED_DOUBLE = FIXED64_FIELD(6),
	NESTED_BOOL = VARINT_FIELD(7),
	NESTED_STRING = SIZED_FIELD(8),
	NESTED_TYPE_DICTIONARY = 1,
	NESTED_TYPE_ARRAY = 2,
};

struct annotation {
	struct text message, name;
	struct interned *interned_name;
	struct extra value; /* of type 0 unless it is a plain one */
	uint64_t shape;     /* otherwise the tag of what it holds */
	struct text nested;
};

static void parse(struct perfetto_decoder *perfetto, const struct packet_sequence *sequence,
		  struct text message, struct annotation *ret)
{
	const struct interned *string;
	struct wire_field field;

	ret->name = (struct text){ "", 0 };
	ret->interned_name = nullptr;
	ret->value.type = 0;
	ret->shape = 0;
	ret->message = message;
	PERFETTO_FOREACH(&field, message) {
		switch (field.tag) {
		case ANNOTATION_NAME_IID:
			ret->interned_name =
				id_table_find(&sequence->interned[INTERNED_KEY], field.value);
			if (ret->interned_name)
				ret->name = ret->interned_name->text;
			break;
		case ANNOTATION_NAME:
			ret->interned_name = nullptr;
			ret->name = field.text;
			break;
		case ANNOTATION_BOOL:
		case ANNOTATION_UINT:
		case ANNOTATION_INT:
		case ANNOTATION_DOUBLE:
		case ANNOTATION_POINTER:
			ret->value.word = field.value;
			ret->value.type = field.tag == ANNOTATION_INT      ? EXTRA_INT
					  : field.tag == ANNOTATION_UINT   ? EXTRA_UINT
					  : field.tag == ANNOTATION_DOUBLE ? EXTRA_DOUBLE
					  : field.tag == ANNOTATION_BOOL   ? EXTRA_BOOL
									   : EXTRA_POINTER;
			break;
		case ANNOTATION_STRING:
		case ANNOTATION_JSON:
			ret->value.type = field.tag == ANNOTATION_JSON ? EXTRA_JSON : EXTRA_STRING;
			ret->value.text = field.text;
			break;
		case ANNOTATION_STRING_IID:
			string = id_table_find(&sequence->interned[INTERNED_STRING], field.value);
			ret->value.type = EXTRA_STRING;
			ret->value.text = string ? string->text : text_of("");
			break;
		case ANNOTATION_NESTED:
		case ANNOTATION_ENTRY:
		case ANNOTATION_ELEMENT:
		case ANNOTATION_PROTO:
			ret->shape = field.tag;
			ret->nested = field.text;
			break;
		default:
			break;
		}
	}
}

/* Whether to go on with a value, whose text would otherwise be too deep or be cut anyway. */
static bool has_room(struct perfetto_decoder *perfetto, unsigned depth)
{
	if (depth < DRAFT_VALUE_DEPTH_MAX && perfetto->value->len <= UINT16_MAX)
		return true;
	perfetto->decoder.draft.item.event.flags |= EVENT_CUT;
	return false;
}

static void append_scalar(GString *out, struct extra value)
{
	if (value.type)
		json_append_argument_value(out, &value, JSON_FOR_PERFETTO);
	else
		g_string_append(out, "null");
}

static struct extra nested_scalar(const struct wire_field *field)
{
	switch (field->tag) {
	case NESTED_INT:
		return (struct extra){ .type = EXTRA_INT, .word = field->value };
	case NESTED_DOUBLE:
		return (struct extra){ .type = EXTRA_DOUBLE, .word = field->value };
	case NESTED_BOOL:
		return (struct extra){ .type = EXTRA_BOOL, .word = field->value };
	case NESTED_STRING:
		return (struct extra){ .type = EXTRA_STRING, .text = field->text };
	default:
		return (struct extra){ .word = 0 };
	}
}

/* The older form of a structured value, whose keys and values are two lists. */
static void append_nested(struct perfetto_decoder *perfetto, struct text message, unsigned depth)
{
	GString *out = perfetto->value;
	struct extra scalar = { .word = 0 };
	struct wire_field field, key;
	struct text keys = message;
	uint64_t type = 0;

	PERFETTO_FOREACH(&field, message) {
		if (field.tag == NESTED_TYPE)
			type = field.value;
		else if (nested_scalar(&field).type)
			scalar = nested_scalar(&field);
	}
	if (type != NESTED_TYPE_DICTIONARY && type != NESTED_TYPE_ARRAY) {
		append_scalar(out, scalar);
		return;
	}

	g_string_append_c(out, type == NESTED_TYPE_ARRAY ? '[' : '{');
	PERFETTO_FOREACH(&field, message) {
		if (field.tag != (type == NESTED_TYPE_ARRAY ? NESTED_ELEMENT : NESTED_ENTRY) ||
		    !has_room(perfetto, depth))
			continue;
		if (type == NESTED_TYPE_DICTIONARY) {
			struct text name = text_of("");

			while (take_field(&keys, &key, &perfetto->malformed))
				if (key.tag == NESTED_KEY) {
					name = key.text;
					break;
				}
			json_append_text(out, name);
			g_string_append_c(out, ':');
		}
		append_nested(perfetto, field.text, depth + 1);
		g_string_append_c(out, ',');
	}
	json_close(out, type == NESTED_TYPE_ARRAY ? ']' : '}');
}

static void append_value(struct perfetto_decoder *perfetto, const struct packet_sequence *sequence,
			 const struct annotation *from, unsigned depth)
{
	GString *out = perfetto->value;
	bool is_array = from->shape == ANNOTATION_ELEMENT;
	struct wire_field field;

	if (from->shape == ANNOTATION_NESTED) {
		append_nested(perfetto, from->nested, depth);
		return;
	}
	if (!is_array && from->shape != ANNOTATION_ENTRY) {
		append_scalar(out, from->value);
		return;
	}

	g_string_append_c(out, is_array ? '[' : '{');
	PERFETTO_FOREACH(&field, from->message) {
		struct annotation child;

		if (field.tag != from->shape || !has_room(perfetto, depth))
			continue;
		parse(perfetto, sequence, field.text, &child);
		if (!is_array) {
			json_append_text(out, child.name);
			g_string_append_c(out, ':');
		}
		append_value(perfetto, sequence, &child, depth + 1);
		g_string_append_c(out, ',');
	}
	json_close(out, is_array ? ']' : '}');
}

static struct draft_key key_of(struct perfetto_decoder *perfetto, struct actor *actor,
			       const struct annotation *from, unsigned depth)
{
	struct interned *name = from->interned_name;

	if (depth > 0)
		return (struct draft_key){ .text = { perfetto->key->str, perfetto->key->len } };
	if (!name)
		return (struct draft_key){ .text = from->name };

	if (name->last.generation != perfetto->generation || name->last.actor != actor) {
		name->last.generation = perfetto->generation;
		name->last.actor = actor;
		name->key = cast_key(actor, name->text);
	}
	return (struct draft_key){ name->key, name->text };
}

static void add(struct perfetto_decoder *perfetto, const struct packet_sequence *sequence,
		struct actor *actor, struct text message, unsigned depth)
{
	struct draft *draft = &perfetto->decoder.draft;
	GString *key = perfetto->key, *value = perfetto->value;
	size_t prefix = key->len;
	struct annotation found;
	struct wire_field field;

	parse(perfetto, sequence, message, &found);
	/* Keys are cut at this length anyway. */
	if (depth > 0 || found.shape == ANNOTATION_ENTRY)
		g_string_append_len(key, found.name.bytes,
				    (gssize)MIN(found.name.size, UINT8_MAX + 1));

	if (extra_is_text(found.value.type)) {
		draft_add_text(draft, found.value.type, key_of(perfetto, actor, &found, depth),
			       found.value.text);
	} else if (found.value.type) {
		draft_add_number(draft, found.value.type, key_of(perfetto, actor, &found, depth),
				 found.value.word);
	} else if (found.shape == ANNOTATION_PROTO) {
		decoder_omit(&perfetto->decoder, "arguments in the writer's own schema");
	} else if (found.shape == ANNOTATION_ENTRY && depth < DRAFT_VALUE_DEPTH_MAX) {
		g_string_append_c(key, '.');
		PERFETTO_FOREACH(&field, message)
			if (field.tag == ANNOTATION_ENTRY)
				add(perfetto, sequence, actor, field.text, depth + 1);
	} else if (found.shape) {
		g_string_truncate(value, 0);
		append_value(perfetto, sequence, &found, 0);
		draft_add_text(draft, EXTRA_JSON, key_of(perfetto, actor, &found, depth),
			       (struct text){ value->str, value->len });
	}
	key->len = prefix;
}

/* tracedd puts the key first. The reader itself needs the arguments of tracedd's notices. */
static bool is_unwanted(struct perfetto_decoder *perfetto, const struct packet_sequence *sequence,
			struct text message)
{
	const struct site *site = perfetto->decoder.draft.item.event.site;
	const struct interned *key;
	struct wire_field first;

	if (!perfetto->decoder.setup.wants_argument || (site && site->category->index == 0) ||
	    !take_field(&message, &first, &perfetto->malformed) || first.tag != ANNOTATION_NAME_IID)
		return false;
	key = id_table_find(&sequence->interned[INTERNED_KEY], first.value);
	return key && key->is_unwanted;
}

void perfetto_add_argument(struct perfetto_decoder *perfetto, struct packet_sequence *sequence,
			   struct actor *actor, struct text message)
{
	if (!is_unwanted(perfetto, sequence, message))
		add(perfetto, sequence, actor, message, 0);
}
