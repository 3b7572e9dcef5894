#include "shm/size.h"

#include <errno.h>

#include "tests/support/test.h"

static const struct {
	const char *text;
	uint64_t bytes;
} sizes[] = {
	{ "0", 0 },
	{ "65536", 65536 },
	{ "010", 10 },
	{ "512B", 512 },
	{ "64k", 64 << 10 },
	{ "64K", 64 << 10 },
	{ "64MB", 64 << 20 },
	{ " 64 MiB ", 64 << 20 },
	{ "64mib", 64 << 20 },
	{ "1.5G", 3 << 29 },
	{ "0.001k", 1 },
	{ "2T", UINT64_C(2) << 40 },
	{ "0.999999T", 1099510528264 },
	{ "8388607T", UINT64_C(8388607) << 40 },
	{ "9223372036854775807", INT64_MAX },
};

TEST(sizes_are_read_as_people_type_them)
{
	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		uint64_t bytes = UINT64_MAX;

		ck_assert_msg(size_parse(sizes[i].text, &bytes) == 0 && bytes == sizes[i].bytes,
			      "'%s' was read as %" G_GUINT64_FORMAT, sizes[i].text, bytes);
	}
}

static void assert_refused(const char *const *texts, int error)
{
	for (; *texts; texts++) {
		uint64_t bytes = 7;

		ck_assert_msg(size_parse(*texts, &bytes) == error, "'%s' is not refused with %s",
			      *texts, g_strerror(-error));
		ck_assert_uint_eq(bytes, 7);
	}
}

TEST(other_text_is_invalid)
{
	assert_refused((const char *[]){ "", " ", "M", "-1", "+1", "1.5", "1,5G", "1e3", "0x10",
					 "64X", "64iB", "64MM", "64 M B", "1 2", "1.2.3k",
					 nullptr },
		       -EINVAL);
}

TEST(sizes_past_63_bits_are_out_of_range)
{
	assert_refused((const char *[]){ "9223372036854775808", "18446744073709551616",
					 "99999999999999999999999", "8388608T", "16777216T",
					 nullptr },
		       -ERANGE);
}
