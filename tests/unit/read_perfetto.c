/* Perfetto's format as other writers have it, and the live stream. */
#include <stdlib.h>
#include <zlib.h>

#include "proto/perfetto/wire.h"
#include "tests/support/child.h"
#include "tests/unit/reader_rig.h"

static void append_varint(GString *out, uint64_t value)
{
	uint8_t bytes[10];

	g_string_append_len(out, (char *)bytes, put_varint(bytes, value) - bytes);
}

static void append_sized(GString *out, uint64_t number, const char *bytes, size_t size)
{
	append_varint(out, SIZED_FIELD(number));
	append_varint(out, size);
	g_string_append_len(out, bytes, (gssize)size);
}

/* Fields by number: 8:5 is a varint, 47=5 has 64 bits, 23'text' and 11{...} are sized. */
static char *encode(GString *out, char *text)
{
	while (*(text += strspn(text, " ")) && *text != '}') {
		uint64_t number = strtoull(text, &text, 10), word;
		g_autoptr(GString) inner = g_string_new(nullptr);
		char kind = *text++;

		if (kind == '{') {
			text = encode(inner, text) + 1;
			append_sized(out, number, inner->str, inner->len);
		} else if (kind == '\'') {
			append_sized(out, number, text, strcspn(text, "'"));
			text += strcspn(text, "'") + 1;
		} else if (kind == '=') {
			word = GUINT64_TO_LE(strtoull(text, &text, 0));
			append_varint(out, FIXED64_FIELD(number));
			g_string_append_len(out, (char *)&word, sizeof(word));
		} else {
			append_varint(out, VARINT_FIELD(number));
			append_varint(out, strtoull(text, &text, 0));
		}
	}
	return text;
}

static const char *save(const char *fields)
{
	g_autoptr(GString) bytes = g_string_new(nullptr);

	encode(bytes, formatted("%s", fields));
	save_bytes("t", bytes->str, bytes->len);
	return "t";
}

/* Track 1 is a thread, and sequence 1's default. */
#define THREAD "1{60{1:1 4{1:7 2:8 5't'}}} 1{10:1 13:1 59{11{11:1}}} "

static const struct {
	const char *fields, *expected;
} cases[] = {
	/* Interned names last until the state is cleared. */
	{ THREAD "1{8:1 10:1 11{9:1 10:900} 12{2{1:900 2'a'}}} 1{8:2 10:1 11{9:2}}"
		 "1{8:3 10:1 13:1 11{9:3 10:900 11:1} 12{2{1:900 2'b'}}}",
	  "[a@1 ]@2 !b@3" },
	/* Two sequences share a track, and the file has the later first. */
	{ THREAD "1{8:9 10:2 11{9:2 11:1}} 1{8:5 10:1 11{9:1 23'a'}}", "[a@5 ]@9" },
	/* An incremental clock in microseconds, on one whose snapshot comes last. */
	{ THREAD "1{10:1 6{1{1:3 2:5000} 1{1:64 2:5 3:1 4:1000}}} 1{8:1 58:64 10:1 11{9:1 23'a'}}"
		 "1{8:2 58:64 10:1 11{9:2}} 1{8:9000 58:3 10:1 11{9:3 23'b'}}"
		 "1{6{1{1:6 2:107} 1{1:3 2:100}}}",
	  "[a@6007 ]@8007 !b@9007" },
	{ THREAD "1{6{1{1:6 2:107} 1{1:3 2:100} 2:3}} 1{8:207 10:1 11{9:3 23'a'}}", "!a@200" },
	{ THREAD "1{8:1 10:1 12{3{1:1 2'k'} 29{1:1 2'v'}} 11{9:3 23'a' 4{1:1 17:1}"
		 "4{10'd' 11{10'x' 2:1} 11{10'l' 12{4:-1} 12{11{10'y' 6'z'}}}} 4{10'j' 9'[1]'}"
		 "4{10'old' 8{1:1 2'p' 3{5:1} 2'q' 3{1:2 4{8's'}}}} 47=1 42:2 1050{}}}",
	  "!a@1 k=\"v\" d.x=true d.l=[-1,{\"y\":\"z\"}] j=[1] old={\"p\":1,\"q\":[\"s\"]} |> >| | "
	  "1 "
	  "arguments in the writer's own schema" },
	/* Counters: plain, and extra ones that are incremental and scaled. */
	{ THREAD "1{60{1:2 5:1 8{1:1 4:1000 5:1}}} 1{60{1:3 2'c' 8{5:1}}}"
		 "1{8:1 10:1 11{9:1 23'a' 31:2 12:5 31:3 12:1}} 1{8:2 10:1 11{9:2 31:2 12:1}}"
		 "1{8:3 10:1 11{9:4 11:3 30:4}}",
	  "#c@1 value=1 [a@1 cpu=5000 ]@2 cpu=6000 #c@3 value=5" },
	{ "1{8:1 11{9:1 11:5 23'a'}} 1{8:2 11{9:1 11:6 23'b'}} 1{8:3 11{9:2 11:5}}"
	  "1{60{1:5 10'late'}}",
	  "[a@1~late [b@2~b ]@3~late" },
	/* Legacy events, on a sequence that has a thread descriptor and no track. */
	{ "1{10:1 41:1 44{1:7 2:8 6:10}} 1{10:1 11{1:1 23'x' 6{2:88 3:5}}}"
	  "1{10:1 11{1:1 23'op' 6{2:98 10:1}}} 1{10:1 11{16:20 23'op' 6{2:101 10:1}}}"
	  "1{10:1 11{16:21 23'c' 4{10'n' 4:3} 6{2:67}}}",
	  "[x@11000 [op@12000~op ]@16000 ]@20000~op #c n@21000 value=3" },
	{ THREAD "1{8:1 10:1 42:1 13:2 11{9:3 10:1}} 1{1{}} 1{35{1{19:2}}}",
	  " | 1 events whose names were lost by their writer | 1 bundles of kernel events | t: its "
	  "writer lost data 2 times, so some spans may be wrong" },
	{ "1{89{}} 2{}", " | error: t: at byte 5: no Perfetto packet starts here" },
	{ "1{89{}} 1{11'z'}", " | error: t: at byte 5: the packet is damaged" },
	{ "1{89{}} 1{50'junk'}", " | error: t: at byte 5: compressed packets are damaged" },
};

TEST_EACH(packets_become_events, cases)
{
	ck_assert_str_eq(read_all(save(cases[_i].fields)), cases[_i].expected);
}

TEST(numbers_of_every_length_are_read)
{
	for (unsigned bits = 1; bits <= 64; bits++) {
		uint64_t number = UINT64_C(0xa5c3f00f96e1b487) >> (64 - bits);

		ck_assert_str_eq(
			g_strdelimit(read_all(save(formatted(THREAD
							     "1{8:1 10:1 11{9:3 23'a' 4{3:%" PRIu64
							     " 10'n'}}}",
							     number))),
				     "\"", '|'),
			formatted(bits > 53 ? "!a@1 n=|%" PRIu64 "|" : "!a@1 n=%" PRIu64, number));
	}
}

TEST(a_counter_may_change_its_category)
{
	save(THREAD "1{60{1:3 2'c' 8{}}} 1{10:1 12{1{1:1 2'x'} 1{1:2 2'y'}}}"
		    "1{8:1 10:1 11{9:4 3:1 11:3 30:1}} 1{8:2 10:1 11{9:4 3:2 11:3 30:2}}"
		    "1{8:3 10:1 11{9:4 22'x' 11:3 30:3}} 1{8:4 10:1 11{9:4 11:3 30:4}}");
	ck_assert_str_eq(read_with("t",
				   (struct read_options){
					   .filter = { .until = UINT64_MAX, .categories = "x" } },
				   false),
			 "#c@1 value=1 #c@3 value=3");
}

TEST(names_may_come_after_their_events)
{
	save("1{8:1 11{9:3 11:2 23'a'}} 1{60{1:2 4{1:7 2:8 5't'}}} 1{60{1:1 3{1:7 6'p'}}}");
	ck_assert_str_eq(read_places("t"), "!a@1(p:7/t:8)");
}

TEST(first_packet_may_look_like_json)
{
	/* Its length is a bracket. */
	save(formatted("1{8:1 11{9:3 23'%082d'}}", 0));
	ck_assert(g_str_has_prefix(read_file("t", nullptr), "\n["));
	assert_contains(read_all("t"), "0@1");
}

TEST(tails_and_sizes)
{
	size_t size;
	char *bytes =
		read_file(save(THREAD "1{8:1 10:1 11{9:1 23'a'}} 1{8:2 10:1 11{9:2}}"), &size);

	save_bytes("t", bytes, size - 1);
	ck_assert_str_eq(read_all("t"),
			 formatted("[a@1 | t is cut short, and is read up to the tear at byte %zu",
				   size - 10));
	save_bytes("t", bytes, size);
	shell_ok("head -c 200000 /dev/zero >>t");
	ck_assert_str_eq(read_all("t"), "[a@1 ]@2");
	write_file("t", "\n\xff\xff\xff\x7f");
	assert_contains(read_all("t"), "at byte 0: a packet claims to be over 64 MiB");
}

TEST(compressed_packets_share_their_sequence)
{
	g_autoptr(GString) packet = g_string_new(nullptr);
	g_autoptr(GString) file = g_string_new(nullptr);
	size_t size;
	char *inner = read_file(save(THREAD "1{8:1 10:1 11{9:1 23'a'}}"), &size), packed[256];
	uLongf packed_size = sizeof(packed);

	ck_assert_int_eq(compress((Bytef *)packed, &packed_size, (Bytef *)inner, size), Z_OK);
	append_sized(packet, 50, packed, packed_size);
	append_sized(file, 1, packet->str, packet->len);
	encode(file, formatted("1{8:2 10:1 11{9:2}}"));
	save_bytes("t", file->str, file->len);
	ck_assert_str_eq(read_all("t"), "[a@1 ]@2");
}

static void note_thread_gone(struct sink *sink, struct thread *thread)
{
	g_string_append_printf(((struct transcript *)sink)->text, " gone:%d", thread->tid);
}

TEST(stream_takes_any_pieces_and_tells_of_threads_that_end)
{
	g_autoptr(GString) text = g_string_new(nullptr);
	struct transcript transcript = { { transcribe, .thread_gone = note_thread_gone },
					 text,
					 false };
	struct read_stream *stream = read_stream_new("live", &FILTER_ALL, &transcript.sink);
	struct read_result result;
	size_t size;
	char *bytes = read_file(
		save("1{1987{2'host'}}" THREAD "1{8:1 10:1 11{9:1 23'a' 4{10'context' 3:4}}}"
		     "1{8:2 10:1 11{9:3 22'tracedd' 23'tracedd: events lost' 4{10'count' 3:9}}}"
		     "1{8:2 10:1 11{9:2 4{10'truncated' 2:1}}} 1{1987{5:1}}"),
		&size);

	for (size_t i = 0; i < size; i++)
		ck_assert_int_eq(read_stream_feed(stream, bytes + i, 1), 0);
	ck_assert_str_eq(
		text->str,
		"[a@1 context=4 !tracedd: events lost@2 count=9 ]@2 truncated=true gone:8");
	ck_assert_uint_eq(read_stream_totals(stream).events, 1);
	ck_assert_uint_eq(read_stream_totals(stream).lost, 9);
	ck_assert_int_eq(read_stream_finish(stream, &result), 0);
	read_result_clear(&result);
}
