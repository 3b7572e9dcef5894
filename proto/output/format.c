#include "proto/output/format.h"

#define ZLIB_CONST
#include <zlib.h>

#include "proto/json/encoder.h"
#include "proto/perfetto/encoder.h"
#include "proto/perfetto/packets.h"
#include "proto/text/encoders.h"

/* Leaves room under Perfetto's 512 KB for what cannot be compressed. */
enum {
	CHUNK_MAX = 480 * 1000
};

struct format {
	struct encoder *encoder;
	z_stream *packets, *file; /* each NULL unless it is compressed */
	GString *chunk, *spare;
	bool finished;
};

static struct encoder *(*const constructors[])(const struct encoder_options *) = {
	[FORMAT_PERFETTO] = perfetto_encoder_new, [FORMAT_CHROME_JSON] = chrome_encoder_new,
	[FORMAT_LINES] = lines_encoder_new,       [FORMAT_JSON_LINES] = json_lines_encoder_new,
	[FORMAT_ATRACE] = atrace_encoder_new,
};

static z_stream *deflater_new(bool gzip)
{
	z_stream *stream = g_new0(z_stream, 1);

	if (deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + (gzip ? 16 : 0), 8,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("no memory for compression");
	return stream;
}

static void deflater_free(z_stream *stream)
{
	if (stream)
		deflateEnd(stream);
	g_free(stream);
}

static void deflate_to(z_stream *stream, const char *bytes, size_t size, int flush, GString *out)
{
	stream->next_in = (const Bytef *)bytes;
	stream->avail_in = (uInt)size;
	do {
		size_t len = out->len, room = stream->avail_in / 2 + 4096;

		g_string_set_size(out, len + room);
		stream->next_out = (Bytef *)out->str + len;
		stream->avail_out = (uInt)room;
		deflate(stream, flush);
		g_string_truncate(out, out->len - stream->avail_out);
	} while (stream->avail_out == 0);
}

struct format *format_new(const struct format_options *options)
{
	struct format *format = g_new(struct format, 1);
	bool packets = options->compress_packets && options->kind == FORMAT_PERFETTO;

	*format = (struct format){
		.encoder = constructors[options->kind](&options->encoder),
		.packets = packets ? deflater_new(false) : NULL,
		.file = options->gzip ? deflater_new(true) : NULL,
		.chunk = g_string_new(NULL),
		.spare = g_string_new(NULL),
	};
	return format;
}

void format_free(struct format *format)
{
	if (!format)
		return;

	format->encoder->free(format->encoder);
	deflater_free(format->packets);
	deflater_free(format->file);
	g_string_free(format->chunk, true);
	g_string_free(format->spare, true);
	g_free(format);
}

struct sink *format_sink(struct format *format)
{
	return &format->encoder->sink;
}

size_t format_pending(const struct format *format)
{
	return format->encoder->out->len;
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
		deflateReset(format->packets);
		deflate_to(format->packets, bytes, size, Z_FINISH,
			   g_string_truncate(format->chunk, 0));
		packet_compressed(out, format->chunk->str, format->chunk->len);
	}
}

GString *format_take(struct format *format, GString *empty)
{
	GString *pending = format->encoder->out, *piece = pending;

	if (!format->packets && !format->file) {
		format->encoder->out = empty;
		return pending;
	}

	if (format->packets) {
		piece = format->file ? g_string_truncate(format->spare, 0) : empty;
		compress_packets(format, pending, piece);
	}
	if (format->file && (piece->len > 0 || format->finished))
		deflate_to(format->file, piece->str, piece->len,
			   format->finished ? Z_FINISH : Z_SYNC_FLUSH, empty);
	g_string_truncate(pending, 0);
	return empty;
}

size_t format_whole_prefix(const struct format *format, const char *piece, size_t size)
{
	/* Only the flush at its end puts a piece of gzip on a whole packet or line. */
	return format->file ? 0 : format->encoder->whole_prefix(piece, size);
}
