#include "proto/json/value.h"

#include <errno.h>

#include "proto/json/tokens.h"

/* Perfetto's parser recurses, and it repeats the whole path in the key of every leaf. */
enum {
	VALUE_DEPTH_MAX = 64
};

struct rewriter {
	GString *out;
	bool exact;
	unsigned depth;
};

static bool number_is_in_range(const char *digits, size_t size)
{
	g_autofree char *number = g_strndup(digits, size);

	errno = 0;
	if (strpbrk(number, ".eE"))
		(void)g_ascii_strtod(number, nullptr);
	else
		(void)g_ascii_strtoll(number, nullptr, 10);
	return errno == 0;
}

static inline bool take_token(void *context, enum json_token token, struct text text)
{
	struct rewriter *rewriter = context;
	GString *out = rewriter->out;
	bool is_empty = token == TOKEN_CLOSE && out->str[out->len - 1] != ',';

	rewriter->depth += token == TOKEN_OPEN;
	rewriter->depth -= token == TOKEN_CLOSE;
	if (!rewriter->exact && is_empty) {
		out->len--;
		text = text_of(text.bytes[0] == '}' ? "{}" : "[]");
	}
	if (!rewriter->exact &&
	    (is_empty || token == TOKEN_NULL ||
	     (token == TOKEN_NUMBER && !number_is_in_range(text.bytes, text.size))))
		token = TOKEN_STRING;
	json_append_token(out, token, text);
	return rewriter->depth <= VALUE_DEPTH_MAX;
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
	struct rewriter rewriter = { .out = out, .exact = exact };
	size_t start = out->len;
	yajl_handle parser;
	bool valid;

	if (value.size == 0 || has_lone_surrogate(value))
		return false;

	/* Without the newline, yajl would overlook an unfinished string after the value. */
	parser = json_parser_new(&rewriter);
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
