/* Real traces of other writers come out as trace_processor reads them. */
#include "tests/support/puppet.h"

#define SLICES \
	"SELECT printf('%d %d %s %s', ts, dur, name, args) FROM event WHERE dur != 0 ORDER BY 1"

static void assert_converts(const char *path)
{
	const char *expected = query_trace(path, SLICES)[0];

	ck_assert_uint_gt(g_strv_length(lines_of(expected)), 10);
	shell_ok("tracectl convert %s -o out.pftrace", path);
	assert_trace("out.pftrace", SLICES, expected);
}

TEST(clang_time_trace)
{
	require_tool("clang");
	write_file("a.c", "#include <stdio.h>\nint main(void) { return puts(\"\"); }\n");
	shell_ok("clang -c -ftime-trace -ftime-trace-granularity=0 a.c -o a.o");
	assert_converts("a.json");
}
