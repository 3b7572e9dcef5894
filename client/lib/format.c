#include "client/lib/format.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "client/lib/extras.h"
#include "client/lib/text.h"

enum {
	NUMBER_MAX = 21 /* a sign and the digits of 64 bits */
};

void format_release(struct thread_state *thread, const struct tracedd_extra *extras, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uintptr_t offset = extras[i].value.word - (uintptr_t)thread->format_space;

		if (extra_type(&extras[i]) == EXTRA_STRING && offset < thread->format_used)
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

static char *put_decimal(char *at, uint64_t value)
{
	char *end = at + 1;

	for (uint64_t power = 1, tenth = value / 10; power <= tenth; power *= 10)
		end++;
	for (char *digit = end; digit > at; value /= 10)
		*--digit = (char)('0' + value % 10);
	return end;
}

/*
 * Most formats have only %s, %d and %u, the numbers perhaps with l, ll or z, and vsnprintf()
 * takes longer to start than to do those. Returns the size, or -1 for any other format or if the
 * text may not fit.
 */
static int format_simply(char *text, uint32_t room, const char *format, va_list arguments)
{
	for (char *at = text; format && text + room - at > NUMBER_MAX; format++) {
		const char *start = format;
		uint64_t value;

		if (*format != '%') {
			*at = *format;
			if (!*format)
				return (int)(at - text);
			at++;
			continue;
		}

		if (*++format == 's') {
			const char *part = va_arg(arguments, const char *);

			if (!part)
				break;
			at = mempcpy(at, part, strnlen(part, (size_t)(text + room - at)));
			continue;
		}

		while (sizeof(long) == sizeof(value) && (*format == 'l' || *format == 'z'))
			format++;
		if (*format != 'd' && *format != 'u')
			break;
		value = format > start + 1 ? va_arg(arguments, unsigned long)
					   : va_arg(arguments, unsigned);
		if (format == start + 1 && *format == 'd')
			value = (uint64_t)(int)value;
		if (*format == 'd' && (int64_t)value < 0) {
			*at++ = '-';
			value = -value;
		}
		at = put_decimal(at, value);
	}
	return -1;
}

struct tracedd_extra tracedd_format(const char *key, const char *format, ...)
{
	struct tracedd_extra extra = { key, EXTRA_STRING | EXTRA_WAS_CUT, 0, { .text = "" } };
	struct thread_loan loan = thread_borrow();
	uint32_t start = loan.thread ? format_start(loan, THIS_FRAME, key) : FORMAT_SPACE;
	uint32_t room =
		FORMAT_SPACE - start < FORMAT_TEXT_MAX ? FORMAT_SPACE - start : FORMAT_TEXT_MAX;
	va_list arguments;
	char *text;
	int size;

	if (!loan.thread || room < 2) {
		thread_return(loan);
		return extra;
	}

	/* All of it for now, so that a signal handler formats above it. */
	loan.thread->format_used = start + room;
	extra.value.text = text = loan.thread->format_space + start;

	/* Started twice, since va_copy() stalls on what va_start() has just stored. */
	va_start(arguments, format);
	size = format_simply(text, room, format, arguments);
	va_end(arguments);
	if (size < 0) {
		int saved_errno = errno;

		va_start(arguments, format);
		size = vsnprintf(text, room, format, arguments);
		va_end(arguments);
		errno = saved_errno;
	}

	if (size >= 0) {
		extra.size = (uint32_t)text_prefix(text, (size_t)size, room - 2);
		if (extra.size == (uint32_t)size)
			extra.type = EXTRA_STRING;
	}
	loan.thread->format_used = start + extra.size + 1;
	thread_return(loan);
	return extra;
}
