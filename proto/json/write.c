#include "proto/json/write.h"

#include <math.h>

#include "proto/json/value.h"
#include "proto/text/append.h"
#include "proto/text/digits.h"
#include "proto/text/terminal.h"

enum {
	ESCAPE_SIZE = sizeof("\\u0000") - 1
};

#define JAVASCRIPT_INTEGER_MAX ((INT64_C(1) << 53) - 1)

static char *put_escape(char *at, gunichar character)
{
	static const char plain[] = "\"\\\n\r\t", escaped[] = "\"\\nrt";
	const char *known = character < 0x80 ? strchr(plain, (int)character) : nullptr;

	*at++ = '\\';
	if (known) {
		*at++ = escaped[known - plain];
		return at;
	}
	/* The extra digit keeps the leading zeros, and the u takes its place. */
	put_hex(at, 0x10000 | character);
	*at = 'u';
	return at + 5;
}

void json_append_text(GString *out, struct text text)
{
	char *at = string_reserve(out, text.size * ESCAPE_SIZE + 2);

	*at++ = '"';
	for (size_t i = 0, size; i < text.size; i += size) {
		const char *from = text.bytes + i;
		uint8_t byte = (uint8_t)*from;
		gunichar character;

		size = 1;
		if (G_LIKELY(byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\')) {
			*at++ = *from;
			continue;
		}

		character = g_utf8_get_char_validated(from, (gssize)(text.size - i));
		if (character == 0 || !g_unichar_validate(character)) {
			at = PUT_LITERAL(at, "\uFFFD");
			continue;
		}
		size = (size_t)g_utf8_skip[byte];
		if (size > 1 && terminal_is_safe(character))
			at = put_chars(at, from, size);
		else
			at = put_escape(at, character);
	}
	*at++ = '"';
	string_commit(out, at);
}

void json_append_string(GString *out, const char *string)
{
	json_append_text(out, text_of(string));
}

void json_append_int(GString *out, int64_t value)
{
	string_commit(out, put_int(string_reserve(out, DIGITS_MAX), value));
}

void json_append_uint(GString *out, uint64_t value)
{
	string_commit(out, put_uint(string_reserve(out, DIGITS_MAX), value));
}

void json_append_double(GString *out, double value)
{
	char digits[G_ASCII_DTOSTR_BUF_SIZE];

	if (!isfinite(value)) {
		json_append_string(out, isnan(value) ? "NaN"
					: value > 0  ? "Infinity"
						     : "-Infinity");
		return;
	}
	if (double_is_ordinary(value)) {
		string_commit(out, put_double(string_reserve(out, DOUBLE_MAX), value));
		return;
	}

	if (g_ascii_strtod(g_ascii_formatd(digits, sizeof(digits), "%.15g", value), nullptr) !=
	    value)
		g_ascii_dtostr(digits, sizeof(digits), value);
	g_string_append(out, digits);
	if (!strpbrk(digits, ".e"))
		APPEND_LITERAL(out, ".0");
}

void json_append_hex(GString *out, uint64_t value)
{
	char *at = PUT_LITERAL(string_reserve(out, DIGITS_MAX), "\"0x");

	string_commit(out, PUT_LITERAL(put_hex(at, value), "\""));
}

static bool number_needs_quotes(const struct extra *number, enum json_reader reader)
{
	switch (number->type) {
	case EXTRA_INT:
		return reader == JSON_FOR_JAVASCRIPT && (number->integer > JAVASCRIPT_INTEGER_MAX ||
							 number->integer < -JAVASCRIPT_INTEGER_MAX);
	case EXTRA_UINT:
		return number->word >
		       (reader == JSON_FOR_JAVASCRIPT ? JAVASCRIPT_INTEGER_MAX : INT64_MAX);
	default:
		/* Perfetto takes the underflow for a syntax error, and drops the event. */
		return reader == JSON_FOR_PERFETTO && fpclassify(number->real) == FP_SUBNORMAL;
	}
}

static void append_number(GString *out, const struct extra *number, enum json_reader reader)
{
	bool quoted = number_needs_quotes(number, reader);

	if (quoted)
		APPEND_LITERAL(out, "\"");
	if (number->type == EXTRA_INT)
		json_append_int(out, number->integer);
	else if (number->type == EXTRA_UINT)
		json_append_uint(out, number->word);
	else
		json_append_double(out, number->real);
	if (quoted)
		APPEND_LITERAL(out, "\"");
}

void json_append_argument_value(GString *out, const struct extra *argument, enum json_reader reader)
{
	switch (argument->type) {
	case EXTRA_BOOL:
		g_string_append(out, argument->word ? "true" : "false");
		break;
	case EXTRA_POINTER:
		json_append_hex(out, argument->word);
		break;
	case EXTRA_STRING:
		json_append_text(out, argument->text);
		break;
	case EXTRA_JSON:
		if (reader == JSON_FOR_PERFETTO ? !json_value_append(out, argument->text)
						: !json_value_append_exact(out, argument->text))
			json_append_text(out, argument->text);
		break;
	default:
		append_number(out, argument, reader);
	}
}

void json_append_arguments(GString *out, const struct event *event, enum json_reader reader)
{
	bool skip = event->kind == EVENT_COUNTER;
	struct extra extra;

	EXTRAS_FOREACH(&extra, event) {
		if (!skip && extra_is_argument(extra.type)) {
			json_append_text(out, extra.key);
			APPEND_LITERAL(out, ":");
			json_append_argument_value(out, &extra, reader);
			APPEND_LITERAL(out, ",");
		}
		skip = false;
	}
}

void json_close(GString *out, char bracket)
{
	if (out->str[out->len - 1] == ',')
		out->len--;
	append_bytes(out, &bracket, 1);
}
