#include "proto/text/digits.h"

#include <math.h>

#define TEN(prefix)                                                                         \
	prefix "0", prefix "1", prefix "2", prefix "3", prefix "4", prefix "5", prefix "6", \
		prefix "7", prefix "8", prefix "9"
#define HUNDRED(prefix)                                                                      \
	TEN(prefix "0"), TEN(prefix "1"), TEN(prefix "2"), TEN(prefix "3"), TEN(prefix "4"), \
		TEN(prefix "5"), TEN(prefix "6"), TEN(prefix "7"), TEN(prefix "8"),          \
		TEN(prefix "9")

const char digit_triples[1000][4] = {
	HUNDRED("0"), HUNDRED("1"), HUNDRED("2"), HUNDRED("3"), HUNDRED("4"),
	HUNDRED("5"), HUNDRED("6"), HUNDRED("7"), HUNDRED("8"), HUNDRED("9"),
};

char *put_uint(char *at, uint64_t value)
{
	uint32_t triples[DIGITS_MAX / 3];
	unsigned count = 0;

	for (; value >= 1000; value /= 1000)
		triples[count++] = (uint32_t)(value % 1000);

	if (value >= 100)
		*at++ = digit_triples[value][0];
	if (value >= 10)
		*at++ = digit_triples[value][1];
	*at++ = digit_triples[value][2];
	while (count > 0)
		at = (char *)memcpy(at, digit_triples[triples[--count]], 3) + 3;
	return at;
}

char *put_int(char *at, int64_t value)
{
	if (value >= 0)
		return put_uint(at, (uint64_t)value);

	*at++ = '-';
	return put_uint(at, -(uint64_t)value);
}

char *put_hex(char *at, uint64_t value)
{
	for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
		*at++ = "0123456789abcdef"[value >> shift & 15];
	return at;
}

char *put_decimal(char *at, double value, unsigned decimals)
{
	static const unsigned scales[] = { 1, 10, 100, 1000 };
	unsigned scale = scales[decimals];
	uint64_t scaled = (uint64_t)fmin(rint(value * scale), 0x1p63);

	at = put_uint(at, scaled / scale);
	if (decimals == 0)
		return at;
	*at++ = '.';
	put_triple(at, (uint32_t)(scaled % scale) * scales[3 - decimals]);
	return at + decimals;
}

char *put_three_digits(char *at, double value)
{
	return put_decimal(at, value, value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
}
