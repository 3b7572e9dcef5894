/* The push form of the reader, for the daemon's live Perfetto stream. */
#include "proto/read/perfetto.h"
#include "proto/read/timeline.h"

struct read_stream {
	char *name;
	struct read_result remarks;
	struct timeline timeline;
	struct decoder *decoder;
	GByteArray *bytes;
	uint64_t offset;
	int error;
};

struct read_stream *read_stream_new(const char *name, const struct filter *filter,
				    struct sink *sink)
{
	struct read_stream *stream = g_new0(struct read_stream, 1);
	struct decoder_setup setup = {
		.cast = cast_new(nullptr),
		.next = &stream->timeline.stage,
		.remarks = &stream->remarks,
	};

	remarks_init(&stream->remarks);
	timeline_init(&stream->timeline, sink, filter, &stream->remarks);
	stream->name = g_strdup(name);
	stream->decoder = perfetto_decoder_new(&setup);
	stream->bytes = g_byte_array_new();
	return stream;
}

int read_stream_feed(struct read_stream *stream, const void *bytes, size_t size)
{
	if (stream->error == 0) {
		g_byte_array_append(stream->bytes, bytes, (unsigned)size);
		stream->error = decoder_feed(stream->decoder, stream->name, stream->bytes,
					     &stream->offset, false, false);
	}
	return stream->error;
}

struct totals read_stream_totals(const struct read_stream *stream)
{
	return stream->timeline.tracks.outlet.totals;
}

void read_stream_copy_to(struct read_stream *stream, struct encoder *copy)
{
	((struct perfetto_decoder *)stream->decoder)->copy = copy;
}

void read_stream_add_tail(struct read_stream *stream, struct text tail)
{
	perfetto_add_tail((struct perfetto_decoder *)stream->decoder, tail);
}

uint64_t read_stream_uuid_of(const struct read_stream *stream, const struct process *process)
{
	return cast_actor_of(stream->decoder->setup.cast, process)->uuid;
}

int read_stream_finish(struct read_stream *stream, struct read_result *ret)
{
	struct cast *cast = stream->decoder->setup.cast;
	int r = stream->error;

	if (r == 0 && stream->bytes->len > 0)
		remarks_warn(&stream->remarks, "%s ends within a packet", stream->name);
	timeline_finish(&stream->timeline);
	*ret = stream->remarks;

	decoder_destroy(stream->decoder);
	cast_free(cast);
	g_byte_array_unref(stream->bytes);
	g_free(stream->name);
	g_free(stream);
	return r;
}
