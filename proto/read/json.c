/* Finds the events in Chrome JSON: in "traceEvents", in an array, or one after another. */
#include "proto/json/tokens.h"
#include "proto/read/json_event.h"
#include "proto/read/json_number.h"
#include "proto/read/json_rows.h"

enum {
	DEPTH_MAX = 256
};

static const char not_an_event[] = "expected a trace event, which is a JSON object";

struct json_decoder {
	struct decoder decoder;
	yajl_handle parser;
	struct json_event event;
	struct json_rows rows;

	/* Each counts open objects and arrays, itself included; 0 if there is none. */
	unsigned depth, list_depth, event_depth;
	enum json_member member; /* of the event, whose value comes or is open */
	bool in_object;          /* that value is one */
	GString *key, *value;    /* of an argument */

	bool has_tokens, has_others, is_padding;
	size_t pending; /* bytes that yajl holds of an unfinished token */
};

static bool in_arguments(const struct json_decoder *json)
{
	return json->in_object && (json->member == MEMBER_ARGS ||
				   (json->member == MEMBER_LABELS && json->decoder.draft.own));
}

/* Keeps a token of an argument that is an object or an array, until that is too long anyway. */
static bool copy(struct json_decoder *json, enum json_token token, struct text text)
{
	if (!in_arguments(json) || json->value->len > UINT16_MAX)
		return false;
	text.size = MIN(text.size, UINT16_MAX);
	json_append_token(json->value, token, text);
	return true;
}

static struct text text_in(const GString *string)
{
	return (struct text){ string->str, string->len };
}

static bool refuse(struct json_decoder *json, const char *problem)
{
	size_t at = yajl_get_bytes_consumed(json->parser);

	decoder_fail(&json->decoder, at > 0 ? at - 1 : 0, "%s", problem);
	return false;
}

static void take_outer_value(struct json_decoder *json, struct text text)
{
	int64_t wall;

	if (json->member == MEMBER_SYSTEM_EVENTS && text.size > 0)
		decoder_omit(&json->decoder, "blocks of kernel events");
	else if (json->member == MEMBER_BEGINNING_OF_TIME && !json->decoder.draft.own &&
		 json_parse_time(text, &wall) && wall > 0)
		json->decoder.origin.wall = (uint64_t)wall;
}

static bool take_value(struct json_decoder *json, enum json_token token, struct text text)
{
	enum json_type type = token == TOKEN_STRING   ? JSON_STRING
			      : token == TOKEN_NUMBER ? JSON_NUMBER
			      : token == TOKEN_BOOL   ? JSON_BOOL
						      : JSON_OTHER;

	if (G_UNLIKELY(!json->event_depth))
		return type == JSON_OTHER || refuse(json, not_an_event);

	if (json->depth == json->event_depth) {
		if (G_UNLIKELY(json->member > MEMBER_COUNT))
			take_outer_value(json, text);
		else if (json->member != MEMBER_OTHER && type != JSON_OTHER)
			json_event_set(&json->event, json->member, text);
	} else if (json->depth > json->event_depth + 1) {
		copy(json, token, text);
	} else if (in_arguments(json)) {
		json_event_add_argument(&json->event, text_in(json->key), type, text);
	} else if (json->member == MEMBER_ID2 && json->in_object) {
		json_event_set(&json->event,
			       TEXT_IS(text_in(json->key), "local") ? MEMBER_LOCAL_ID : MEMBER_ID,
			       text);
	}
	return true;
}

static bool take_key(struct json_decoder *json, struct text key)
{
	if (json->depth == json->event_depth) {
		json->member = json_member_of(key);
	} else if (json->depth == json->event_depth + 1) {
		json->key->len = 0;
		append_bytes(json->key, key.bytes, MIN(key.size, UINT16_MAX));
	} else {
		copy(json, TOKEN_KEY, key);
	}
	return true;
}

static void start_event(struct json_decoder *json)
{
	json->event_depth = json->depth;
	json->member = MEMBER_OTHER;
	json_event_start(&json->event);
}

static bool open_container(struct json_decoder *json, struct text text)
{
	char bracket = text.bytes[0];

	if (++json->depth > DEPTH_MAX)
		return refuse(json, "the JSON is nested over 256 deep");

	if (!json->event_depth) {
		if (bracket == '{')
			start_event(json);
		else if (json->list_depth)
			return refuse(json, not_an_event);
		else
			json->list_depth = json->depth;
	} else if (json->depth == 2 && !json->list_depth && json->member == MEMBER_EVENTS &&
		   bracket == '[') {
		json->list_depth = json->depth;
		json->event_depth = 0;
		json->decoder.is_trace = true;
	} else if (json->depth == json->event_depth + 1) {
		json->in_object = bracket == '{';
	} else if (json->member == MEMBER_SAMPLES && json->depth == 3) {
		decoder_omit(&json->decoder, "profiler samples");
	} else {
		if (json->depth == json->event_depth + 2)
			json->value->len = 0;
		copy(json, TOKEN_OPEN, text);
	}
	return true;
}

static void finish_event(struct json_decoder *json)
{
	struct decoder *decoder = &json->decoder;

	json->event_depth = 0;
	if (json_event_finish(&json->event, decoder)) {
		decoder->is_trace = true;
		if (decoder->draft.own)
			decoder->setup.next = &json->rows.stage;
		return;
	}

	json->has_others = true;
	if (json->event.present)
		decoder_omit_span(decoder, "events with no \"ph\"");
}

static bool close_container(struct json_decoder *json, struct text text)
{
	if (json->depth == json->event_depth) {
		finish_event(json);
	} else if (json->depth == json->list_depth) {
		json->decoder.is_trace |= !json->has_others;
		json->list_depth = 0;
		if (--json->depth > 0)
			start_event(json);
		return true;
	} else if (json->depth > json->event_depth + 1 && in_arguments(json)) {
		bool is_whole = copy(json, TOKEN_CLOSE, text);

		if (json->depth == json->event_depth + 2) {
			json->value->len -= is_whole; /* the comma */
			json_event_add_argument(&json->event, text_in(json->key), JSON_OTHER,
						text_in(json->value));
		}
	}
	json->depth--;
	return true;
}

static inline bool take_token(void *context, enum json_token token, struct text text)
{
	struct json_decoder *json = context;

	json->has_tokens = true;
	return token == TOKEN_KEY     ? take_key(json, text)
	       : token == TOKEN_OPEN  ? open_container(json, text)
	       : token == TOKEN_CLOSE ? close_container(json, text)
				      : take_value(json, token, text);
}

/* Makes a parser that has read `prefix`, which only opens what is open. */
static void start_parser(struct json_decoder *json, const char *prefix)
{
	g_clear_pointer(&json->parser, yajl_free);
	json->depth = json->list_depth = json->event_depth = 0;
	json->parser = json_parser_new(json);
	yajl_config(json->parser, yajl_allow_multiple_values, 1);
	yajl_config(json->parser, yajl_dont_validate_strings, 1);
	yajl_parse(json->parser, (const uint8_t *)prefix, strlen(prefix));
}

/*
 * A writer that does not know which event is its last puts a comma after each. Returns how many
 * bytes to go on after, or fails.
 */
static ssize_t recover(struct json_decoder *json, const uint8_t *bytes, size_t size)
{
	size_t used = MIN(yajl_get_bytes_consumed(json->parser), size), at = used ? used - 1 : 0;
	unsigned char *message;

	if (json->decoder.problem)
		return -EBADMSG;
	if (used > 0 && bytes[at] == ',' && json->depth == 0) {
		start_parser(json, "");
		return (ssize_t)used;
	}
	if (used > 0 && bytes[at] == ']' && json->list_depth && json->depth == json->list_depth) {
		start_parser(json, json->list_depth == 1 ? "[" : "{\"traceEvents\":[");
		return (ssize_t)at;
	}

	if (used > 0 && json->event_depth && (bytes[at] == 'N' || bytes[at] == 'I'))
		return decoder_fail(&json->decoder, at,
				    "bad JSON: it has no NaN or Infinity; put them in quotes");

	message = yajl_get_error(json->parser, false, nullptr, 0);
	decoder_fail(&json->decoder, at, "bad JSON: %s", g_strchomp((char *)message));
	yajl_free_error(json->parser, message);
	return -EBADMSG;
}

static int parse(struct json_decoder *json, const uint8_t *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t used;

		if (yajl_parse(json->parser, bytes + done, size - done) == yajl_status_ok)
			break;
		used = recover(json, bytes + done, size - done);
		if (used < 0) {
			json->decoder.problem_at += done;
			return (int)used;
		}
		done += (size_t)used;
	}
	return 0;
}

static ssize_t feed(struct decoder *decoder, const uint8_t *bytes, size_t size, bool last)
{
	struct json_decoder *json = (struct json_decoder *)decoder;
	size_t length = json->is_padding ? 0 : strnlen((const char *)bytes, size);
	int r;

	/* yajl goes through an unfinished token anew each time, so its pieces must grow. */
	if (size < json->pending && !last && json->pending + size <= DECODER_PIECE_MAX)
		return 0;

	json->has_tokens = false;
	r = parse(json, bytes, length);
	if (r < 0)
		return r;
	json->pending = json->has_tokens ? 0 : json->pending + length;
	if (json->pending > DECODER_PIECE_MAX)
		return decoder_fail(decoder, size, "a string has gone on for over 64 MiB");

	/* A crash may leave zeros where the file had grown. */
	json->is_padding |= length < size;
	for (size_t i = length; i < size; i++)
		if (bytes[i] != 0)
			return decoder_fail(decoder, length, "bad JSON: it has a NUL byte");

	if (last) {
		json_rows_flush(&json->rows);
		decoder->is_torn = json->depth > 0;
	}
	return (ssize_t)size;
}

static void destroy(struct decoder *decoder)
{
	struct json_decoder *json = (struct json_decoder *)decoder;

	yajl_free(json->parser);
	json_rows_free(&json->rows);
	g_string_free(json->event.bytes, true);
	g_free(json->event.arguments);
	g_string_free(json->key, true);
	g_string_free(json->value, true);
	g_free(json);
}

struct decoder *json_decoder_new(const struct decoder_setup *setup)
{
	struct json_decoder *json = g_new(struct json_decoder, 1);

	*json = (struct json_decoder){
		.decoder = { .feed = feed, .free = destroy },
		.event.bytes = g_string_new(nullptr),
		.key = g_string_new(nullptr),
		.value = g_string_new(nullptr),
	};
	decoder_prepare(&json->decoder, setup);
	json_rows_init(&json->rows, setup->cast, setup->next);
	start_parser(json, "");
	return &json->decoder;
}
