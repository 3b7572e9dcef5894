#include "proto/read/decoder.h"

#include "proto/event/text.h"

static void drop(struct stage *stage, struct item *item)
{
	(void)stage;
	(void)item;
}

struct stage stage_void = { drop };

void decoder_prepare(struct decoder *decoder, const struct decoder_setup *setup)
{
	decoder->setup = *setup;
	decoder->draft.extras = g_string_new(NULL);
}

void decoder_destroy(struct decoder *decoder)
{
	if (!decoder)
		return;
	g_string_free(decoder->draft.extras, true);
	g_free(decoder->problem);
	decoder->free(decoder);
}

int decoder_fail(struct decoder *decoder, size_t at, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!decoder->problem) {
		decoder->problem = g_strdup_vprintf(format, arguments);
		decoder->problem_at = at;
	}
	va_end(arguments);
	return -EBADMSG;
}

void decoder_emit(struct decoder *decoder)
{
	struct item *item = draft_finish(&decoder->draft);
	int64_t time = (int64_t)item->event.time;

	if (G_UNLIKELY(time > ITEM_TIME_MAX || time < -ITEM_TIME_MAX)) {
		decoder->timeless++;
		return;
	}
	if (G_UNLIKELY(item->event.flags & EVENT_CUT) && !decoder->draft.own)
		decoder_omit(decoder, "ends of overlong arguments");
	stage_pass(decoder->setup.next, item);
}

void decoder_copy_text(char *to, size_t size, struct text text)
{
	g_autofree char *valid = text.size ? text_make_valid(text) : NULL;

	if (valid && strlen(valid) < size)
		g_strlcpy(to, valid, size);
}
