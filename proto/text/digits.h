/* Numbers as text, several times faster than printf. Each function returns the end of its text. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
	DIGITS_MAX = 20, /* of any 64-bit integer, its sign included */
	DECIMAL_MAX = DIGITS_MAX + 5,
};

/* "000", "001" and so on, each padded to four bytes so that one load fetches it. */
extern const char digit_triples[1000][4];

/* Exactly three digits, and a spare byte after them. */
static inline char *put_triple(char *at, uint32_t value)
{
	memcpy(at, digit_triples[value], 4);
	return at + 3;
}

char *put_uint(char *at, uint64_t value);
char *put_int(char *at, int64_t value);
char *put_hex(char *at, uint64_t value);
/* Of a value that is not negative, with up to three decimals, in at most DECIMAL_MAX bytes. */
char *put_decimal(char *at, double value, unsigned decimals);
/* With as many decimals as make three digits: "1.50", "15.0", "150". */
char *put_three_digits(char *at, double value);

enum {
	DOUBLE_MAX = sizeof("-0.00000") + 17
};

/* Whether put_double() takes it. Nearly all in traces are such, and printf is ten times as slow. */
static inline bool double_is_ordinary(double value)
{
	return value == 0 || (fabs(value) >= 1e-6 && fabs(value) < 1e15);
}

/* With a point and no exponent, and so that it reads back exactly: in 15 digits at most, or 17. */
char *put_double(char *at, double value);
