#include "client/lib/format.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "client/lib/extras.h"
#include "client/lib/text.h"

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
