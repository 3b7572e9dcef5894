/* The pieces that the JSON and text formats are made of. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "proto/json/value.h"
#include "proto/json/write.h"
#include "proto/text/terminal.h"
#include "tests/unit/stage.h"

static const struct {
	const char *given, *for_perfetto, *exact;
} values[] = {
	{ " {\n\"a\" : [1, 2.5e3, true],\"b\":{\"c\":\"\\u00e9\\n\"}} ",
	  "{\"a\":[1,2.5e3,true],\"b\":{\"c\":\"é\\n\"}}", nullptr },
	{ "-7", "-7", nullptr },
	{ "\"\\ud83d\\ude00 \\\\ud800\"", "\"😀 \\\\ud800\"", nullptr },
	{ "\"a\\u0000b\"", "\"a\uFFFDb\"", nullptr },
	{ "[\"[\"]", "[\"[\"]", nullptr },
	{ "null", "\"null\"", "null" },
	{ "[null,{ },[],0]", "[\"null\",\"{}\",\"[]\",0]", "[null,{},[],0]" },
	{ "[1e400,1e-320]", "[\"1e400\",\"1e-320\"]", "[1e400,1e-320]" },
	{ "9223372036854775807", "9223372036854775807", nullptr },
	{ "9223372036854775808", "\"9223372036854775808\"", "9223372036854775808" },
};

TEST_EACH(value_is_rewritten_on_one_line, values)
{
	g_autoptr(GString) out = g_string_new(nullptr);

	ck_assert(json_value_append(out, text_of(values[_i].given)));
	ck_assert_str_eq(out->str, values[_i].for_perfetto);
	ck_assert(json_value_append_exact(g_string_truncate(out, 0), text_of(values[_i].given)));
	ck_assert_str_eq(out->str, values[_i].exact ? values[_i].exact : values[_i].for_perfetto);
}

static const char *const not_values[] = {
	"",
	" ",
	"{",
	"[1,]",
	"{\"a\":1}}",
	"1 2",
	"1 \"open",
	"[1] tru",
	"[1] -",
	"01",
	"NaN",
	"'a'",
	"/**/1",
	"\"\xff\"",
	"\"a\nb\"",
	"\"\\ud800\"",
	"\"\\ud800\\u0041\"",
	"\"\\uDC00\"",
	"\"\\",
};

TEST_EACH(bad_value_appends_nothing, not_values)
{
	g_autoptr(GString) out = g_string_new("before");

	ck_assert_msg(!json_value_append(out, text_of(not_values[_i])), "took %s", not_values[_i]);
	ck_assert_str_eq(out->str, "before");
}

TEST(value_may_nest_64_deep)
{
	g_autoptr(GString) out = g_string_new(nullptr);
	g_autoptr(GString) value = g_string_new("1");

	for (int depth = 1; depth <= 65; depth++) {
		g_string_append_c(g_string_prepend_c(value, '['), ']');
		ck_assert(json_value_append(out, text_of(value->str)) == (depth <= 64));
	}
}

TEST(string_is_valid_and_safe_on_a_terminal)
{
	g_autoptr(GString) out = g_string_new(nullptr);

	json_append_text(out,
			 TEXT("\"\\\n\x1b\x7f\xc2\x9b\xe2\x80\xa8é\0\xff\xed\xa0\x80\xe2\x82"));
	ck_assert_str_eq(out->str, "\"\\\"\\\\\\n\\u001b\\u007f\\u009b\\u2028é"
				   "\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\"");
}

TEST(integers_read_as_printf_writes_them)
{
	g_autoptr(GString) out = g_string_new(nullptr);

	for (unsigned i = 0; i < 128; i++) {
		uint64_t value = (UINT64_MAX >> i / 2) + i % 2;

		json_append_uint(g_string_truncate(out, 0), value);
		json_append_int(out, (int64_t)value);
		json_append_hex(out, value);
		ck_assert_str_eq(out->str, formatted("%" PRIu64 "%" PRId64 "\"0x%" PRIx64 "\"",
						     value, (int64_t)value, value));
	}
}

static const struct {
	double value;
	const char *text;
} doubles[] = {
	{ 0, "0.0" },
	{ -0.0, "-0.0" },
	{ 0.1, "0.1" },
	{ -12.000345, "-12.000345" },
	{ 1e-7, "1e-07" },
	{ 1e10, "10000000000.0" },
	{ 0.1 + 0.2, "0.30000000000000004" },
	{ 1e-6, "0.000001" },
	{ -1e-5 / 3, "-0.0000033333333333333337" },
	{ 999999999999999.875, "999999999999999.88" },
	{ 1e15, "1e+15" },
	{ DBL_MAX, "1.7976931348623157e+308" },
	{ NAN, "\"NaN\"" },
	{ -INFINITY, "\"-Infinity\"" },
};

TEST_EACH(double_is_short_and_exact, doubles)
{
	g_autoptr(GString) out = g_string_new(nullptr);

	json_append_double(out, doubles[_i].value);
	ck_assert_str_eq(out->str, doubles[_i].text);
}

TEST(any_double_reads_back)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GString) out = g_string_new(nullptr);
	unsigned wrong = 0;

	for (int i = 0; i < 100000; i++) {
		double value = ldexp(g_rand_double(random), i % 80 - 25);

		json_append_double(g_string_truncate(out, 0), value);
		wrong += g_ascii_strtod(out->str, nullptr) != value;
	}
	ck_assert_uint_eq(wrong, 0);
}

TEST(terminal_text_has_no_controls)
{
	g_autoptr(GString) out = g_string_new(nullptr);

	terminal_append(out, TEXT("a\x1b[2J\r\n\0\x7f\xc2\x9b\x9b\xe2\x80\xa8é\xe2\x82"));
	ck_assert_str_eq(out->str, "a\\x1b[2J\\r\\n\\x00\\x7f\\u009b\\x9b\\u2028é\\xe2\\x82");
	ck_assert_str_eq(kept(terminal_escape("a\tb")), "a\\tb");
	ck_assert(!terminal_is_safe(0x202e));
}

TEST(terminal_text_is_measured_in_columns)
{
	g_autoptr(GString) out = g_string_new(nullptr);

	ck_assert_uint_eq(terminal_append(out, TEXT("e\u0301日本\n")), 1 + 4 + 2);
}
