#include "client/tracectl/message.h"
#include "client/tracectl/values.h"
#include "shm/clock.h"
#include "tests/support/test.h"

#define MINUTES(count) ((count) * 60 * NS_PER_S)
#define HOURS(count) MINUTES((count) * 60)
#define UPTIME HOURS(100)

struct accepted {
	const char *text;
	uint64_t value;
};

struct refused {
	const char *text, *problem;
};

static const struct accepted durations[] = {
	{ "0", 0 },
	{ "7ns", 7 },
	{ "50us", 50000 },
	{ "50\u00b5s", 50000 },
	{ "500ms", 500 * NS_PER_MS },
	{ "1.5s", 1500 * NS_PER_MS },
	{ ".25S", 250 * NS_PER_MS },
	{ " 2 min ", MINUTES(2) },
	{ "1h30m", MINUTES(90) },
	{ "1 hour 30 minutes", MINUTES(90) },
	{ "0.1d", MINUTES(144) },
	{ "98765432.123456789s", 98765432123456789 },
};

TEST_EACH(durations_are_exact, durations)
{
	uint64_t ns = 1;

	ck_assert_pstr_eq(parse_duration(durations[_i].text, &ns), nullptr);
	ck_assert_uint_eq(ns, durations[_i].value);
}

static const struct refused bad_durations[] = {
	{ "5", "needs a unit" },
	{ "1m30", "needs a unit" },
	{ "", "such as" },
	{ "s", "such as" },
	{ ".s", "such as" },
	{ "-5s", "such as" },
	{ "1,5s", "such as" },
	{ "1.2.3s", "such as" },
	{ "5 parsecs", "such as" },
	{ "1e9s", "such as" },
	{ "999999999999d", "too long" },
	{ "99999999999999999999999ns", "too long" },
	{ "100000d 100000d", "too long" },
};

TEST_EACH(bad_durations_say_what_is_wrong, bad_durations)
{
	uint64_t ns;
	const char *problem = parse_duration(bad_durations[_i].text, &ns);

	ck_assert_ptr_nonnull(problem);
	assert_contains(problem, bad_durations[_i].problem);
}

/* It is 14:10 on 30 June 2025, two hours east of Greenwich. */
static const char *parse_afternoon_time(const char *text, uint64_t *ret)
{
	g_autoptr(GDateTime) wall =
		g_date_time_new_from_iso8601("2025-06-30T14:10:00+02:00", nullptr);

	return parse_time(text, &(struct now){ wall, UPTIME }, ret);
}

static const struct accepted times[] = {
	{ "14:09:58.5", UPTIME - 1500 * NS_PER_MS },
	{ "14:03", UPTIME - MINUTES(7) },
	{ "9:10", UPTIME - HOURS(5) },
	{ "14:30", UPTIME + MINUTES(20) },
	{ "23:10", UPTIME - HOURS(15) },
	{ "12:00Z", UPTIME - MINUTES(10) },
	{ "2025-06-30T14:00:00", UPTIME - MINUTES(10) },
	{ "2025-06-30 14:00", UPTIME - MINUTES(10) },
	{ "2025-06-30T12:00:00Z", UPTIME - MINUTES(10) },
	{ "2025-06-30T13:00:00,25+01:00", UPTIME - MINUTES(10) + 250 * NS_PER_MS },
	{ "20250630T140000", UPTIME - MINUTES(10) },
	{ "2025-06-30", UPTIME - HOURS(14) - MINUTES(10) },
	{ "1999-01-01", 0 },
	{ "@1751285399.5", UPTIME - 500 * NS_PER_MS },
	{ "5s ago", UPTIME - 5 * NS_PER_S },
	{ "1000d ago", 0 },
	{ "0", 0 },
	{ "123456789012345", 123456789012345 },
	{ "123,456,789,012", 123456789012 },
	{ "123 456 789 012", 123456789012 },
	{ "5ns", 5 },
	{ "1234.567890", 1234567890000 },
	{ "1234.567890123 s", 1234567890123 },
};

TEST_EACH(times_land_on_the_trace_clock, times)
{
	uint64_t ns = 1;

	ck_assert_pstr_eq(parse_afternoon_time(times[_i].text, &ns), nullptr);
	ck_assert_uint_eq(ns, times[_i].value);
}

static const struct refused bad_times[] = {
	{ "5", "bare number" },
	{ "5s", "--last" },
	{ "-5s", "--last" },
	{ "5 ago", "needs a unit" },
	{ "1751285000", "Unix time" },
	{ "25:00", "no such" },
	{ "2025-02-30", "no such" },
	{ "2025-06-30T", "no such" },
	{ "99999999999999999999", "too large" },
	{ "00:00:01.234 567 890", "such as" },
	{ "yesterday", "such as" },
	{ "\xff", "such as" },
	{ "", "such as" },
};

TEST_EACH(ambiguous_and_bad_times_say_what_is_wrong, bad_times)
{
	uint64_t ns;
	const char *problem = parse_afternoon_time(bad_times[_i].text, &ns);

	ck_assert_ptr_nonnull(problem);
	assert_contains(problem, bad_times[_i].problem);
}

static const struct accepted ids[] = {
	{ "0", 0 },           { "010", 10 }, { "0x2A", 42 }, { "0Xffffffffffffffff", UINT64_MAX },
	{ "-1", UINT64_MAX },
};

TEST_EACH(ids_are_decimal_or_hexadecimal, ids)
{
	uint64_t id = 1;

	ck_assert_pstr_eq(parse_id(ids[_i].text, &id), nullptr);
	ck_assert_uint_eq(id, ids[_i].value);
}

static const char *const bad_numbers[] = { "", "0x", "2a", "1,2", "1.5", "18446744073709551616" };

TEST_EACH(other_text_is_neither_id_nor_pid, bad_numbers)
{
	uint64_t id;
	int32_t pid;

	ck_assert_ptr_nonnull(parse_id(bad_numbers[_i], &id));
	ck_assert_ptr_nonnull(parse_pid(bad_numbers[_i], &pid));
}

TEST(buffer_has_a_least_size)
{
	uint64_t size = 0;

	ck_assert_pstr_eq(parse_buffer_size("64MB", &size), nullptr);
	ck_assert_uint_eq(size, 64 << 20);
	ck_assert_pstr_eq(parse_buffer_size("64K", &size), nullptr);
	assert_contains(parse_buffer_size("64", &size), "counts bytes");
	assert_contains(parse_buffer_size("lots", &size), "such as");
}

TEST(session_names_are_short_and_plain)
{
	ck_assert_pstr_eq(session_name_problem("Flight_1.a@b-c"), nullptr);
	ck_assert_pstr_eq(session_name_problem(kept(g_strnfill(64, 'a'))), nullptr);
	ck_assert_ptr_nonnull(session_name_problem(kept(g_strnfill(65, 'a'))));
	ck_assert_ptr_nonnull(session_name_problem(""));
	ck_assert_ptr_nonnull(session_name_problem("a b"));
	ck_assert_ptr_nonnull(session_name_problem("a/b"));
}

static const struct accepted sizes[] = {
	{ "1023 B", 1023 },     { "1.5 KiB", 1536 },      { "0.977 MiB", 1024000 },
	{ "64 MiB", 64 << 20 }, { "16 EiB", UINT64_MAX },
};

TEST_EACH(sizes_are_worded_with_three_digits, sizes)
{
	struct phrase phrase = phrase_size(sizes[_i].value);

	ck_assert_str_eq(phrase.text, sizes[_i].text);
}

static const uint64_t round_durations[] = {
	1500, 20 * NS_PER_MS, 1500 * NS_PER_MS, 61 * NS_PER_S, MINUTES(90),
};

TEST_EACH(worded_durations_can_be_typed_back, round_durations)
{
	uint64_t ns = 0;

	ck_assert_pstr_eq(parse_duration(phrase_duration(round_durations[_i]).text, &ns), nullptr);
	ck_assert_uint_eq(ns, round_durations[_i]);
}
