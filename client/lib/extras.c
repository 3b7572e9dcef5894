#include "client/lib/extras.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "client/lib/text.h"

static const struct tracedd_extra *non_null(const struct tracedd_extra *extra)
{
	static const struct tracedd_extra null_text = { .size = 6, .value.text = "(null)" };

	return extra->value.text ? extra : &null_text;
}

static unsigned type_of(const struct tracedd_extra *extra)
{
	return extra->type & ~(unsigned)EXTRA_WAS_CUT;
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
		unsigned type = type_of(&extras[i]);
		size_t size = extra_type_valid(type) && extra_is_text(type)
				      ? extra_text_size(non_null(&extras[i]), EVENT_TEXT_MAX)
				      : 0;

		sizes[i] = (uint16_t)(size > EVENT_TEXT_MAX ? EVENT_TEXT_MAX + 1 : size);
	}
	limit = share_text_space(sizes, count);

	for (size_t i = 0; i < count; i++) {
		const struct tracedd_extra *extra = &extras[i];
		unsigned type = type_of(extra);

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

void extras_release(struct thread_state *thread, const struct tracedd_extra *extras, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uintptr_t offset = extras[i].value.word - (uintptr_t)thread->format_space;

		if (type_of(&extras[i]) == EXTRA_STRING && offset < thread->format_used)
			thread->format_used = (uint32_t)offset;
	}
}

/*
 * Text is stacked in the thread's own space, since the caller's stack may be small, and the event
 * pops it. If an exception or longjmp() skips the event, it stays until the space runs short and
 * the frame that made the bottom text is seen to be over.
 */
static uint32_t format_start(struct thread_loan loan, uintptr_t frame, const char *key)
{
	struct thread_state *thread = loan.thread;

	if (thread->format_used > FORMAT_SPACE - FORMAT_TEXT_MAX && !loan.outer &&
	    thread->phase == THREAD_IDLE &&
	    (frame > thread->format_frame ||
	     (frame == thread->format_frame && key == thread->format_key)))
		thread->format_used = 0;

	if (thread->format_used == 0) {
		thread->format_frame = frame;
		thread->format_key = key;
	}
	return thread->format_used;
}

__attribute__((format(printf, 4, 0))) static void format_text(struct thread_state *thread,
							      uint32_t start,
							      struct tracedd_extra *extra,
							      const char *format, va_list arguments)
{
	uint32_t room =
		FORMAT_SPACE - start < FORMAT_TEXT_MAX ? FORMAT_SPACE - start : FORMAT_TEXT_MAX;
	char *text = thread->format_space + start;
	int saved_errno = errno, size;

	if (room < 2)
		return;

	/* All of it for now, so that a signal handler formats above it. */
	thread->format_used = start + room;
	size = vsnprintf(text, room, format, arguments);
	errno = saved_errno;

	if (size >= 0) {
		extra->size = (uint32_t)text_prefix(text, (size_t)size, room - 2);
		if (extra->size == (uint32_t)size)
			extra->type = EXTRA_STRING;
	}
	extra->value.text = text;
	thread->format_used = start + extra->size + 1;
}

struct tracedd_extra tracedd_format(const char *key, const char *format, ...)
{
	struct tracedd_extra extra = { key, EXTRA_STRING | EXTRA_WAS_CUT, 0, { .text = "" } };
	struct thread_loan loan = thread_borrow();
	struct thread_state *thread = loan.thread;
	va_list arguments;

	va_start(arguments, format);
	if (thread)
		format_text(thread, format_start(loan, THIS_FRAME, key), &extra, format, arguments);
	va_end(arguments);
	thread_return(loan);
	return extra;
}
