#include "proto/text/line_encoder.h"

#include "proto/text/append.h"
#include "proto/text/digits.h"

static void finish(struct encoder *encoder, const struct totals *totals)
{
	(void)encoder;
	(void)totals;
}

static size_t whole_lines(const char *bytes, size_t size)
{
	const char *newline = memrchr(bytes, '\n', size);

	return newline ? (size_t)(newline - bytes) + 1 : 0;
}

void line_encoder_init(struct encoder *encoder,
		       void (*on_event)(struct sink *sink, const struct event *event))
{
	*encoder = (struct encoder){
		.sink.event = on_event,
		.out = g_string_new(nullptr),
		.finish = finish,
		.whole_prefix = whole_lines,
		.free = line_encoder_free,
	};
}

void line_encoder_free(struct encoder *encoder)
{
	g_string_free(encoder->out, true);
	g_free(encoder);
}

const char *event_kind_name(const struct event *event)
{
	static const char *const names[] = {
		[EVENT_BEGIN] = "begin",       [EVENT_END] = "end",
		[EVENT_INSTANT] = "instant",   [EVENT_COUNTER] = "counter",
		[EVENT_COMPLETE] = "complete",
	};

	return names[event->kind];
}

void append_duration(GString *out, uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double value = (double)nanoseconds;
	size_t unit = 0;
	char *at;

	for (; value >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
		value /= 1000;
	at = put_three_digits(string_reserve(out, DECIMAL_MAX + sizeof(" ms")), value);
	while (value < 99.95 && at[-1] == '0')
		at--;
	at -= at[-1] == '.';
	string_commit(out, stpcpy(PUT_LITERAL(at, " "), units[unit]));
}
