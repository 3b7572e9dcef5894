#include "proto/text/digits.h"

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

/* `value` times 10^`decimals`, rounded. Its 53 bits times 5^22 fit in 128. */
static uint64_t scale_exactly(double value, unsigned decimals)
{
	int exponent;
	__extension__ unsigned __int128 product = (uint64_t)(frexp(value, &exponent) * 0x1p53);
	uint64_t fives = 1;

	for (unsigned i = 0; i < decimals; i++)
		fives *= 5;
	return (uint64_t)((product * fives >> (52 - exponent - (int)decimals)) + 1) / 2;
}

/* Puts `scaled` / 10^`decimals`, with no zeros at its end but one after the point. */
static char *put_scaled(char *at, uint64_t scaled, size_t decimals)
{
	char digits[DIGITS_MAX];
	size_t count = (size_t)(put_uint(digits, scaled) - digits);
	size_t whole = count > decimals ? count - decimals : 0;

	at = whole > 0 ? mempcpy(at, digits, whole) : stpcpy(at, "0");
	*at++ = '.';
	for (size_t i = count; i < decimals; i++)
		*at++ = '0';
	at = mempcpy(at, digits + whole, count - whole);
	while (at[-1] == '0')
		at--;
	return at[-1] == '.' ? stpcpy(at, "0") : at;
}

char *put_double(char *at, double value)
{
	double magnitude = fabs(value), power = 1, scaled;
	unsigned decimals = 0;

	if (signbit(value))
		*at++ = '-';
	for (; magnitude > 0 && magnitude * power < 1e14; decimals++)
		power *= 10;

	/* Both are exact, so dividing them rounds as a reader will. */
	scaled = rint(magnitude * power);
	if (scaled / power == magnitude)
		return put_scaled(at, (uint64_t)scaled, decimals);
	return put_scaled(at, scale_exactly(magnitude, decimals + 2), decimals + 2);
}
