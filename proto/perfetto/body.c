#include "proto/perfetto/body.h"

#include "proto/event/text.h"
#include "proto/json/value.h"

enum {
	SIZE_AT_FIRST = 1024
};

void body_init(struct body *body)
{
	body->start = body->at = g_malloc(SIZE_AT_FIRST);
	body->end = body->start + SIZE_AT_FIRST;
	body->scratch = g_string_new(nullptr);
}

void body_destroy(struct body *body)
{
	g_free(body->start);
	g_string_free(body->scratch, true);
}

/* Room for text of `size` bytes with a few small fields, and BODY_ROOM after that. */
static inline void reserve(struct body *body, size_t size)
{
	size_t needed = size + 2 * (size_t)BODY_ROOM, used = (size_t)(body->at - body->start);

	if (G_LIKELY((size_t)(body->end - body->at) >= needed))
		return;

	body->start = g_realloc(body->start, 2 * (used + needed));
	body->at = body->start + used;
	body->end = body->start + 2 * (used + needed);
}

static void add_bytes(struct body *body, enum field field, struct text text)
{
	reserve(body, text.size);
	body->at = put_bytes(body->at, field, text);
}

static void add_string(struct body *body, enum field field, const char *string)
{
	add_bytes(body, field, text_of(string));
}

static void add_text(struct body *body, enum field field, struct text text)
{
	if (text_is_valid(text)) {
		add_bytes(body, field, text);
	} else {
		g_autofree char *valid = text_make_valid(text);

		add_string(body, field, valid);
	}
}

void body_add_names(struct body *body, const struct event *event)
{
	const struct snippet *template =
		sequence_find(body->sequence, key_of_site(event->site, role_of(event)));
	size_t from = body->sequence->envelope.size + 1u;

	if (!template)
		template = sequence_intern_site(body->sequence, body->out, event->site,
						role_of(event));
	if (event->name.bytes)
		add_text(body, TRACK_EVENT_NAME, event->name);
	body->at = mempcpy(body->at, template->bytes + from, template->size - 1u - from);
}

/*
 * Perfetto's integers are signed, and its database has no NaN. The spellings are those of the JSON
 * formats.
 */
static void add_number_as_text(struct body *body, const struct extra *argument)
{
	char digits[DIGITS_MAX + 4];

	if (argument->type == EXTRA_UINT)
		add_bytes(body, ANNOTATION_STRING,
			  (struct text){ digits,
					 (size_t)(put_uint(digits, argument->word) - digits) });
	else if (isnan(argument->real))
		add_string(body, ANNOTATION_STRING, "NaN");
	else
		add_string(body, ANNOTATION_STRING, argument->real > 0 ? "Infinity" : "-Infinity");
}

static void add_json(struct body *body, struct text text)
{
	GString *json = g_string_truncate(body->scratch, 0);

	if (json_value_append(json, text))
		add_bytes(body, ANNOTATION_JSON, (struct text){ json->str, json->len });
	else
		add_text(body, ANNOTATION_STRING, text);
}

static void add_value(struct body *body, const struct extra *argument)
{
	uint8_t *end = put_argument_word(body->at, argument);

	if (end)
		body->at = end;
	else if (argument->type == EXTRA_JSON)
		add_json(body, argument->text);
	else if (argument->type == EXTRA_STRING)
		add_text(body, ANNOTATION_STRING, argument->text);
	else
		add_number_as_text(body, argument);
}

/*
 * Perfetto would turn the key "http.status" into "http_status", but it shows the entry "status" of
 * a dictionary "http" as the former. `key_site` is nullptr unless `key` is all of its name.
 */
static void add_annotation(struct body *body, enum field field, const struct site *key_site,
			   struct text key, const struct extra *argument)
{
	const struct snippet *interned =
		key_site ? sequence_find(body->sequence, key_of_site(key_site, ROLE_KEY)) : nullptr;
	const char *dot = interned ? nullptr : memchr(key.bytes, '.', key.size);
	ptrdiff_t start; /* an offset, because the body may move */

	body->at = message_open(body->at, field);
	start = body->at - body->start;

	if (dot) {
		size_t size = (size_t)(dot - key.bytes);

		add_text(body, ANNOTATION_NAME, (struct text){ key.bytes, size });
		add_annotation(body, ANNOTATION_ENTRY, nullptr,
			       (struct text){ dot + 1, key.size - size - 1 }, argument);
	} else {
		if (key_site && !interned)
			interned = sequence_intern_key(body->sequence, body->out, key_site);
		if (interned)
			body->at = put_snippet(body->at, interned);
		else
			add_text(body, ANNOTATION_NAME, key);
		add_value(body, argument);
	}

	body->at = message_close(body->start + start, body->at);
	reserve(body, 0);
}

void body_add_extra(struct body *body, const struct event *event, const struct extra *extra)
{
	if (!extra_is_flow(extra)) {
		add_annotation(body, TRACK_EVENT_ANNOTATION, extra->key_site, extra->key, extra);
		return;
	}

	body->at = put_flow(body->at, event, extra);
	reserve(body, 0);
}
