#include "proto/json/value.h"

#include <errno.h>
#include <yajl/yajl_parse.h>

#include "proto/json/write.h"

/* Perfetto's parser recurses, and it repeats the whole path in the key of every leaf. */
enum {
	VALUE_DEPTH_MAX = 64
};

/* Every value is followed by a comma, which the end of its container takes back. */
struct rewriter {
	GString *out;
	bool exact;
	unsigned depth;
};

static int append_token(struct rewriter *rewriter, const char *token, size_t size, bool as_string)
{
	if (as_string)
		json_append_text(rewriter->out, (struct text){ token, size });
	else
		g_string_append_len(rewriter->out, token, (gssize)size);
	g_string_append_c(rewriter->out, ',');
	return true;
}

static int on_null(void *data)
{
	struct rewriter *rewriter = data;

	return append_token(rewriter, "null", 4, !rewriter->exact);
}

static int on_boolean(void *data, int value)
{
	const char *token = value ? "true" : "false";

	return append_token(data, token, strlen(token), false);
}

static bool number_is_in_range(const char *digits, size_t size)
{
	g_autofree char *number = g_strndup(digits, size);

	errno = 0;
	if (strpbrk(number, ".eE"))
		(void)g_ascii_strtod(number, NULL);
	else
		(void)g_ascii_strtoll(number, NULL, 10);
	return errno == 0;
}

static int on_number(void *data, const char *digits, size_t size)
{
	struct rewriter *rewriter = data;

	return append_token(rewriter, digits, size,
			    !rewriter->exact && !number_is_in_range(digits, size));
}

static int on_string(void *data, const unsigned char *bytes, size_t size)
{
	return append_token(data, (const char *)bytes, size, true);
}

static int on_key(void *data, const unsigned char *bytes, size_t size)
{
	struct rewriter *rewriter = data;

	json_append_text(rewriter->out, (struct text){ (const char *)bytes, size });
	g_string_append_c(rewriter->out, ':');
	return true;
}

static int open_container(struct rewriter *rewriter, char bracket)
{
	g_string_append_c(rewriter->out, bracket);
	return ++rewriter->depth <= VALUE_DEPTH_MAX;
}

static int close_container(struct rewriter *rewriter, const char *brackets)
{
	GString *out = rewriter->out;
	bool empty = out->str[out->len - 1] == brackets[0];

	rewriter->depth--;
	g_string_truncate(out, out->len - 1);
	if (empty)
		return append_token(rewriter, brackets, 2, !rewriter->exact);
	return append_token(rewriter, brackets + 1, 1, false);
}

static int on_object(void *data)
{
	return open_container(data, '{');
}

static int on_object_end(void *data)
{
	return close_container(data, "{}");
}

static int on_array(void *data)
{
	return open_container(data, '[');
}

static int on_array_end(void *data)
{
	return close_container(data, "[]");
}

/* Whether a \u escape of a surrogate, D800 to DBFF or with `low` DC00 to DFFF, starts at `at`. */
static bool is_surrogate(const char *at, const char *end, bool low)
{
	return end - at >= 6 && at[0] == '\\' && at[1] == 'u' && g_ascii_tolower(at[2]) == 'd' &&
	       g_ascii_xdigit_value(at[3]) / 4 == (low ? 3 : 2);
}

/* yajl takes these, and garbles the text that follows them. */
static bool has_lone_surrogate(struct text value)
{
	const char *end = value.bytes + value.size;

	for (const char *at = value.bytes; end - at >= 2; at++) {
		if (is_surrogate(at, end, false) && is_surrogate(at + 6, end, true))
			at += 11;
		else if (is_surrogate(at, end, false) || is_surrogate(at, end, true))
			return true;
		else if (*at == '\\')
			at++;
	}
	return false;
}

static bool rewrite(GString *out, struct text value, bool exact)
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
	struct rewriter rewriter = { .out = out, .exact = exact };
	size_t start = out->len;
	yajl_handle parser;
	bool valid;

	if (value.size == 0 || has_lone_surrogate(value))
		return false;

	/* Alone, yajl overlooks an unfinished string after the value; a newline makes that an
	 * error. */
	parser = yajl_alloc(&callbacks, NULL, &rewriter);
	valid = yajl_parse(parser, (const uint8_t *)value.bytes, value.size) == yajl_status_ok &&
		yajl_parse(parser, (const uint8_t *)"\n", 1) == yajl_status_ok &&
		yajl_complete_parse(parser) == yajl_status_ok;
	yajl_free(parser);

	g_string_truncate(out, valid ? out->len - 1 : start);
	return valid;
}

bool json_value_append(GString *out, struct text value)
{
	return rewrite(out, value, false);
}

bool json_value_append_exact(GString *out, struct text value)
{
	return rewrite(out, value, true);
}
