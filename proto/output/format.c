#include "proto/output/format.h"

#include <isa-l/igzip_lib.h>

#include "proto/json/encoder.h"
#include "proto/perfetto/encoder.h"
#include "proto/perfetto/packets.h"
#include "proto/text/encoders.h"

/* Leaves room under Perfetto's 512 KB for what cannot be compressed. */
enum {
	CHUNK_MAX = 480 * 1000
};

struct deflater {
	struct isal_zstream stream;
	uint8_t memory[ISAL_DEF_LVL1_DEFAULT];
};

struct format {
	struct encoder *encoder;
	struct deflater *packets, *file; /* each nullptr unless it is compressed */
	GString *chunk, *spare;
	bool finished;
};

static struct encoder *(*const constructors[])(const struct encoder_options *) = {
	[FORMAT_PERFETTO] = perfetto_encoder_new, [FORMAT_CHROME_JSON] = chrome_encoder_new,
	[FORMAT_LINES] = lines_encoder_new,       [FORMAT_JSON_LINES] = json_lines_encoder_new,
	[FORMAT_ATRACE] = atrace_encoder_new,
};

/* `wrapper` is IGZIP_GZIP or IGZIP_ZLIB. */
static struct deflater *deflater_start(struct deflater *deflater, uint16_t wrapper)
{
	struct isal_zstream *stream = &deflater->stream;

	isal_deflate_init(stream);
	stream->level = 1;
	stream->level_buf = deflater->memory;
	stream->level_buf_size = sizeof(deflater->memory);
	stream->gzip_flag = wrapper;
	return deflater;
}

/* Appends all that is needed to get `bytes` back; with `last`, also the end of the stream. */
static void deflate_to(struct deflater *deflater, const char *bytes, size_t size, bool last,
		       GString *out)
{
	struct isal_zstream *stream = &deflater->stream;

	stream->next_in = (uint8_t *)bytes;
	stream->avail_in = (uint32_t)size;
	stream->end_of_stream = last;
	stream->flush = last ? NO_FLUSH : SYNC_FLUSH;
	do {
		size_t len = out->len, room = stream->avail_in / 2 + 4096;

		g_string_set_size(out, len + room);
		stream->next_out = (uint8_t *)out->str + len;
		stream->avail_out = (uint32_t)room;
		isal_deflate(stream); /* fails only for settings other than the above */
		g_string_truncate(out, out->len - stream->avail_out);
	} while (stream->avail_in > 0 ||
		 stream->internal_state.state != (last ? ZSTATE_END : ZSTATE_NEW_HDR));
}

struct format *format_new(const struct format_options *options)
{
	struct format *format = g_new(struct format, 1);
	bool packets = options->compress_packets && options->kind == FORMAT_PERFETTO;

	*format = (struct format){
		.encoder = constructors[options->kind](&options->encoder),
		.packets = packets ? g_new0(struct deflater, 1) : nullptr,
		.file = options->gzip ? deflater_start(g_new0(struct deflater, 1), IGZIP_GZIP)
				      : nullptr,
		.chunk = g_string_new(nullptr),
		.spare = g_string_new(nullptr),
	};
	return format;
}

void format_free(struct format *format)
{
	if (!format)
		return;

	format->encoder->free(format->encoder);
	g_free(format->packets);
	g_free(format->file);
	g_string_free(format->chunk, true);
	g_string_free(format->spare, true);
	g_free(format);
}

struct sink *format_sink(struct format *format)
{
	return &format->encoder->sink;
}

struct encoder *format_encoder(struct format *format)
{
	return format->encoder;
}

size_t format_pending(const struct format *format)
{
	return format->encoder->out->len;
}

GString *format_out(struct format *format)
{
	return format->encoder->out;
}

void format_finish(struct format *format, const struct totals *totals)
{
	format->encoder->finish(format->encoder, totals);
	format->finished = true;
}

static void compress_packets(struct format *format, const GString *in, GString *out)
{
	for (size_t done = 0, size; done < in->len; done += size) {
		const char *bytes = in->str + done;
		size_t left = in->len - done;

		size = left <= CHUNK_MAX ? left : packets_whole_prefix(bytes, CHUNK_MAX);
		if (size == 0) {
			/* A packet too large for a chunk stays as it is. */
			size = packets_first_size(bytes, left);
			g_string_append_len(out, bytes, (gssize)size);
			continue;
		}
		deflate_to(deflater_start(format->packets, IGZIP_ZLIB), bytes, size, true,
			   g_string_truncate(format->chunk, 0));
		packet_compressed(out, format->chunk->str, format->chunk->len);
	}
}

GString *format_take(struct format *format, GString *empty)
{
	GString *pending = format->encoder->out, *piece = pending;

	format->encoder->pieces_taken++;
	if (!format->packets && !format->file) {
		format->encoder->out = empty;
		return pending;
	}

	if (format->packets) {
		piece = format->file ? g_string_truncate(format->spare, 0) : empty;
		compress_packets(format, pending, piece);
	}
	if (format->file && (piece->len > 0 || format->finished))
		deflate_to(format->file, piece->str, piece->len, format->finished, empty);
	g_string_truncate(pending, 0);
	return empty;
}

size_t format_whole_prefix(const struct format *format, const char *piece, size_t size)
{
	/* Only the flush at its end puts a piece of gzip on a whole packet or line. */
	return format->file ? 0 : format->encoder->whole_prefix(piece, size);
}
