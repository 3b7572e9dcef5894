/*
 * yajl's callbacks as one, take_token(), which a file that includes this defines. A pointer to it
 * would cost a second indirect call for each token.
 */
#pragma once

#include <yajl/yajl_parse.h>

#include "proto/json/write.h"
#include "proto/text/append.h"

enum json_token {
	TOKEN_NULL,
	TOKEN_BOOL,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_KEY,
	TOKEN_OPEN,
	TOKEN_CLOSE,
};

/* `text` is as in the JSON, but strings and keys are unescaped. False stops the parser. */
static inline bool take_token(void *context, enum json_token token, struct text text);

/* Appends a token on one line. A value gets a comma, which the end of its container takes back. */
static inline void json_append_token(GString *out, enum json_token token, struct text text)
{
	if (token == TOKEN_STRING || token == TOKEN_KEY)
		json_append_text(out, text);
	else if (token == TOKEN_CLOSE)
		json_close(out, text.bytes[0]);
	else
		append_bytes(out, text.bytes, text.size);
	if (token != TOKEN_OPEN)
		append_bytes(out, token == TOKEN_KEY ? ":" : ",", 1);
}

static int on_null(void *context)
{
	return take_token(context, TOKEN_NULL, text_of("null"));
}

static int on_boolean(void *context, int value)
{
	return take_token(context, TOKEN_BOOL, text_of(value ? "true" : "false"));
}

static int on_number(void *context, const char *digits, size_t size)
{
	return take_token(context, TOKEN_NUMBER, (struct text){ digits, size });
}

static int on_string(void *context, const unsigned char *bytes, size_t size)
{
	return take_token(context, TOKEN_STRING, (struct text){ (const char *)bytes, size });
}

static int on_key(void *context, const unsigned char *bytes, size_t size)
{
	return take_token(context, TOKEN_KEY, (struct text){ (const char *)bytes, size });
}

static int on_object(void *context)
{
	return take_token(context, TOKEN_OPEN, text_of("{"));
}

static int on_object_end(void *context)
{
	return take_token(context, TOKEN_CLOSE, text_of("}"));
}

static int on_array(void *context)
{
	return take_token(context, TOKEN_OPEN, text_of("["));
}

static int on_array_end(void *context)
{
	return take_token(context, TOKEN_CLOSE, text_of("]"));
}

static inline yajl_handle json_parser_new(void *context)
{
	static const yajl_callbacks callbacks = {
		.yajl_null = on_null,
		.yajl_boolean = on_boolean,
		.yajl_number = on_number,
		.yajl_string = on_string,
		.yajl_start_map = on_object,
		.yajl_map_key = on_key,
		.yajl_end_map = on_object_end,
		.yajl_start_array = on_array,
		.yajl_end_array = on_array_end,
	};

	return yajl_alloc(&callbacks, nullptr, context);
}
