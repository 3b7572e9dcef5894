/* Compression, judged by zlib and by Perfetto, and what is left of a piece that was cut off. */
#define ZLIB_CONST
#include <zlib.h>

#include "proto/perfetto/trace.pb-c.h"
#include "tests/support/trace.h"
#include "tests/unit/perfetto_rig.h"

enum {
	SPANS = 50000
};

static const struct format_options compressed[] = {
	{ .kind = FORMAT_PERFETTO, .compress_packets = true },
	{ .kind = FORMAT_PERFETTO, .gzip = true },
	{ .kind = FORMAT_PERFETTO, .gzip = true, .compress_packets = true },
	{ .kind = FORMAT_CHROME_JSON, .gzip = true },
};

/* Spans of uneven lengths, in a few small pieces and then a large one. */
static void record(struct format_options options, unsigned spans)
{
	struct thread *thread;
	const struct site *site;
	uint64_t time = 1000000000000;

	g_random_set_seed(1);
	rig_start(options);
	thread = add_process(0, 100, "program");
	site = add_site("span");
	for (unsigned i = 0; i < spans; i++) {
		uint64_t start = time + g_random_int() % 300;

		time = start + g_random_int() % 300;
		emit_span(thread, site, start, time, nullptr);
		if (i < 100 && i % 7 == 0)
			rig_take();
	}
}

/* Takes one zlib or gzip stream, all of which must be used. */
static char *inflate_all(struct text in, bool finished, size_t *ret_size)
{
	enum {
		ROOM = 16 << 20
	};
	char *out = kept(g_malloc0(ROOM));
	z_stream stream = { .next_in = (const Bytef *)in.bytes,
			    .avail_in = (uInt)in.size,
			    .next_out = (Bytef *)out,
			    .avail_out = ROOM - 1 };

	ck_assert_int_eq(inflateInit2(&stream, MAX_WBITS + 32), Z_OK);
	ck_assert_int_eq(inflate(&stream, Z_SYNC_FLUSH), finished ? Z_STREAM_END : Z_OK);
	ck_assert_uint_eq(stream.avail_in, 0);
	*ret_size = stream.total_out;
	inflateEnd(&stream);
	return out;
}

/* -1 unless these are whole packets. */
static long count_packets(const char *bytes, size_t size)
{
	Perfetto__Trace *trace = perfetto__trace__unpack(nullptr, size, (const uint8_t *)bytes);
	long count = trace ? (long)trace->n_packet : -1;

	perfetto__trace__free_unpacked(trace, nullptr);
	return count;
}

TEST_EACH(perfetto_opens_compressed_files, compressed)
{
	record(compressed[_i], SPANS);
	rig_finish("out", (struct totals){});
	assert_trace("out", "SELECT count(*) FROM slice WHERE dur BETWEEN 0 AND 299", "50000");
}

TEST(gzip_is_one_member_that_is_whole_after_each_piece)
{
	struct text plain, streamed, finished;
	size_t size;

	record((struct format_options){ .kind = FORMAT_JSON_LINES }, SPANS / 5);
	plain = rig_finish("plain", (struct totals){});
	record((struct format_options){ .kind = FORMAT_JSON_LINES, .gzip = true }, SPANS / 5);
	streamed = rig_save("streamed");
	ck_assert_uint_eq(format_whole_prefix(rig.format, streamed.bytes, streamed.size - 1), 0);
	finished = rig_finish("finished", (struct totals){});

	assert_same_lines(inflate_all(streamed, false, &size), plain.bytes);
	assert_same_lines(inflate_all(finished, true, &size), plain.bytes);
}

TEST(compressed_packets_are_small_and_hold_whole_packets)
{
	struct text file;
	Perfetto__Trace *trace;
	long plain, unpacked = 0;

	record((struct format_options){}, SPANS);
	file = rig_finish("plain", (struct totals){});
	plain = count_packets(file.bytes, file.size);
	record((struct format_options){ .compress_packets = true }, SPANS);
	file = rig_finish("compressed", (struct totals){});
	ck_assert_uint_le(file.size, 5 * 2 * SPANS);

	trace = perfetto__trace__unpack(nullptr, file.size, (const uint8_t *)file.bytes);
	for (size_t i = 0; i < trace->n_packet; i++) {
		ProtobufCBinaryData data = trace->packet[i]->compressed_packets;
		size_t size;
		const char *chunk = inflate_all((struct text){ (const char *)data.data, data.len },
						true, &size);

		ck_assert_uint_lt(size, 500000);
		unpacked += count_packets(chunk, size);
	}
	ck_assert_int_eq(unpacked, plain);
	perfetto__trace__free_unpacked(trace, nullptr);
}

TEST(a_packet_too_large_to_compress_is_kept)
{
	struct thread *thread;

	rig_start((struct format_options){ .compress_packets = true });
	thread = add_process(0, 100, "program");
	emit_span(thread, add_site(kept(g_strnfill(600000, 'x'))), 1000, 2000, nullptr);
	rig_finish("out", (struct totals){});
	assert_trace("out", "SELECT length(name) || ' ' || dur FROM slice", "600000 1000");
}

TEST_REPEAT(a_cut_piece_keeps_exactly_its_whole_packets, 2)
{
	struct text file;
	size_t whole = 0;

	record((struct format_options){ .compress_packets = _i }, 30);
	emit_span(add_thread(101, "long"), add_site(kept(g_strnfill(300, 'x'))), 1, 2, nullptr);
	file = rig_save("out");
	for (size_t size = 0; size <= file.size; size++) {
		g_autofree char *cut = g_memdup2(file.bytes, MAX(size, 1));

		if (count_packets(cut, size) >= 0)
			whole = size;
		ck_assert_uint_eq(format_whole_prefix(rig.format, cut, size), whole);
	}
	ck_assert_uint_eq(whole, file.size);
	rig_finish("out", (struct totals){});
}
