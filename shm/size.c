#include "shm/size.h"

#include <errno.h>
#include <string.h>

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static const char *skip_letter(const char *text, char lower)
{
	return (*text | 0x20) == lower ? text + 1 : text;
}

int size_parse(const char *text, uint64_t *ret)
{
	static const char units[] = "kmgt";
	uint64_t whole = 0, fraction = 0, scale = 1;
	unsigned shift = 0;
	const char *unit;

	text += strspn(text, " ");
	if (!is_digit(*text))
		return -EINVAL;

	for (; is_digit(*text); text++) {
		if (whole > UINT64_MAX / 20)
			return -ERANGE;
		whole = whole * 10 + (uint64_t)(*text - '0');
	}
	if (*text == '.')
		for (text++; is_digit(*text) && scale < 1000000; text++, scale *= 10)
			fraction = fraction * 10 + (uint64_t)(*text - '0');

	text += strspn(text, " ");
	unit = strchr(units, *text | 0x20);
	if (unit) {
		shift = 10 * (unsigned)(unit - units + 1);
		text = skip_letter(text + 1, 'i');
	}
	text = skip_letter(text, 'b');
	if (text[strspn(text, " ")] != '\0' || (!unit && scale > 1))
		return -EINVAL;
	if (whole > (uint64_t)INT64_MAX >> shift)
		return -ERANGE;

	*ret = (whole << shift) + (fraction << shift) / scale;
	return 0;
}
