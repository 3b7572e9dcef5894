#include "proto/read/json_number.h"

#include <math.h>
#include <stdckdint.h>

#include "proto/text/append.h"

enum {
	NUMBER_MAX = 400, /* characters; a double may have 309 digits before its point */
};

bool json_parse_unsigned(struct text text, uint64_t *ret)
{
	uint64_t value = 0;

	for (size_t i = 0; i < text.size; i++) {
		unsigned digit = (unsigned char)text.bytes[i] - (unsigned)'0';

		if (digit > 9 || ckd_mul(&value, value, 10) || ckd_add(&value, value, digit))
			return false;
	}
	*ret = value;
	return text.size > 0;
}

static struct text after(struct text text, size_t count)
{
	return (struct text){ text.bytes + count, text.size - count };
}

bool json_parse_signed(struct text text, int64_t *ret)
{
	bool is_negative = text.size > 0 && text.bytes[0] == '-';
	uint64_t magnitude;

	if (!json_parse_unsigned(after(text, is_negative), &magnitude) ||
	    magnitude > (uint64_t)INT64_MAX + is_negative)
		return false;
	*ret = (int64_t)(is_negative ? -magnitude : magnitude);
	return true;
}

bool json_parse_real(struct text text, double *ret)
{
	char digits[NUMBER_MAX + 1], *end;

	if (text.size == 0 || text.size > NUMBER_MAX)
		return false;
	*put_chars(digits, text.bytes, text.size) = '\0';
	*ret = g_ascii_strtod(digits, &end);
	return *end == '\0';
}

bool json_parse_time(struct text text, int64_t *ret_ns)
{
	static const uint64_t weights[] = { 1000, 100, 10, 1 };
	uint64_t whole = 0, tenths = 0; /* of a nanosecond */
	size_t i = 0;
	double real;

	for (; i < MIN(text.size, 16) && g_ascii_isdigit(text.bytes[i]); i++)
		whole = whole * 10 + (uint64_t)(text.bytes[i] - '0');
	if (i > 0 && i < text.size && text.bytes[i] == '.')
		for (size_t place = 0; ++i < text.size && g_ascii_isdigit(text.bytes[i]); place++)
			if (place < G_N_ELEMENTS(weights))
				tenths += weights[place] * (uint64_t)(text.bytes[i] - '0');

	if (G_LIKELY(i > 0 && i == text.size && whole < ITEM_TIME_MAX / 1000)) {
		*ret_ns = (int64_t)(whole * 1000 + (tenths + 5) / 10);
		return true;
	}

	/* It has a sign or an exponent. */
	if (!json_parse_real(text, &real) || !(fabs(real) < (double)ITEM_TIME_MAX / 1001))
		return false;
	*ret_ns = (int64_t)real * 1000 + llround((real - trunc(real)) * 1000);
	return true;
}

uint64_t json_parse_id(struct text text)
{
	uint64_t id = 0;

	if (json_parse_unsigned(text, &id))
		return id;
	if (text.size < 3 || text.size > 18 || text.bytes[0] != '0' || text.bytes[1] != 'x')
		return hash_text(0, text);

	for (size_t i = 2; i < text.size; i++) {
		if (!g_ascii_isxdigit(text.bytes[i]))
			return hash_text(0, text);
		id = id << 4 | (uint64_t)g_ascii_xdigit_value(text.bytes[i]);
	}
	return id;
}
