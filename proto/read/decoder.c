#include "proto/read/decoder.h"

#include <inttypes.h>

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
	decoder->draft.extras = g_string_new(nullptr);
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

int decoder_feed(struct decoder *decoder, const char *name, GByteArray *bytes, uint64_t *offset,
		 bool last, bool is_unpacked)
{
	struct read_result *remarks = decoder->setup.remarks;
	ssize_t used = decoder->feed(decoder, bytes->data ? bytes->data : (const uint8_t *)"",
				     bytes->len, last);

	if (used < 0)
		return remarks_fail(remarks, (int)used, "%s: at byte %" PRIu64 "%s: %s", name,
				    *offset + decoder->problem_at,
				    is_unpacked ? " of the unpacked data" : "", decoder->problem);

	*offset += (size_t)used;
	if (used > 0)
		g_byte_array_remove_range(bytes, 0, (unsigned)used);
	if (last && !decoder->is_trace)
		return remarks_fail(
			remarks, -EBADMSG,
			decoder->is_torn
				? "%s ends at byte %" PRIu64 ", before its first trace event"
				: "%s has no trace event in its %" PRIu64 " bytes; Chrome JSON "
				  "has objects with \"ph\", in an array or in \"traceEvents\"",
			name, *offset + bytes->len);
	return 0;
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
	g_autofree char *valid = text.size ? text_make_valid(text) : nullptr;

	if (valid && strlen(valid) < size)
		g_strlcpy(to, valid, size);
}
