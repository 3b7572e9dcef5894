#include "client/lib/extras.h"

#include "client/lib/text.h"

static const struct tracedd_extra *non_null(const struct tracedd_extra *extra)
{
	static const struct tracedd_extra null_text = { .size = 6, .value.text = "(null)" };

	return extra->value.text ? extra : &null_text;
}

/* The size to cut each text to, so that long ones give way and short ones stay whole. */
static size_t share_text_space(const uint16_t *sizes, size_t count)
{
	for (size_t limit = EVENT_TEXT_MAX;; limit -= limit / 64) {
		size_t total = 0;

		for (size_t i = 0; i < count; i++)
			total += sizes[i] < limit ? sizes[i] : limit;
		if (total <= EVENT_TEXT_MAX)
			return limit;
	}
}

static uint8_t *put_key(uint8_t *at, const char *key)
{
	size_t size = key ? text_prefix(key, strnlen(key, EVENT_KEY_MAX + 1), EVENT_KEY_MAX) : 0;

	*at++ = (uint8_t)size;
	return size ? mempcpy(at, key, size) : at;
}

uint8_t *extras_encode(uint8_t *payload, const struct tracedd_extra *extras, size_t count,
		       uint32_t first_key, uint32_t *tag)
{
	uint16_t sizes[EVENT_EXTRAS_MAX];
	uint8_t *at = payload;
	size_t limit;

	if (count > EVENT_EXTRAS_MAX) {
		count = EVENT_EXTRAS_MAX;
		*tag |= TAG_CUT;
	}

	for (size_t i = 0; i < count; i++) {
		unsigned type = extra_type(&extras[i]);
		size_t size = extra_type_valid(type) && extra_is_text(type)
				      ? extra_text_size(non_null(&extras[i]), EVENT_TEXT_MAX)
				      : 0;

		sizes[i] = (uint16_t)(size > EVENT_TEXT_MAX ? EVENT_TEXT_MAX + 1 : size);
	}
	limit = share_text_space(sizes, count);

	for (size_t i = 0; i < count; i++) {
		const struct tracedd_extra *extra = &extras[i];
		unsigned type = extra_type(extra);

		if (!extra_type_valid(type) || type != extra->type || sizes[i] > limit)
			*tag |= TAG_CUT;
		if (!extra_type_valid(type))
			continue;

		at = store32(at, type | (first_key ? first_key + (uint32_t)i : 0)
						 << EXTRA_KEY_SHIFT);
		if (!first_key && extra_is_argument(type))
			at = put_key(at, extra->key);

		if (extra_is_text(type)) {
			const char *text = non_null(extra)->value.text;

			at = extra_put_text(at, text, text_prefix(text, sizes[i], limit));
		} else {
			at = store64(at, extra->value.word);
		}
	}
	return at;
}
