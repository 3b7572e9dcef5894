/* <tracedd_heap.h> and `tracectl heap` for collected heaps: the tables, and what Perfetto shows. */
#include <sys/stat.h>

#include "tests/support/daemon.h"
#include "tests/support/trace.h"

#define HEADER_TEST                                                          \
	"-D_GNU_SOURCE -O2 -Wall -Wextra -Wpedantic -Werror -I'" TEST_SOURCE \
	"/client/include' '" TEST_SOURCE "/tests/e2e/programs/small_heap.c'"

static const struct {
	const char *compiler, *language;
} languages[] = {
	{ "gcc", "-std=c11" },
	{ "clang", "-std=c11" },
	{ "g++", "-std=c++11 -x c++" },
	{ "clang++", "-std=c++11 -x c++" },
};

TEST_EACH(header_compiles_clean_and_disabled_needs_no_library, languages)
{
	require_tool(languages[_i].compiler);
	shell_ok("%s %s " HEADER_TEST " -fsyntax-only", languages[_i].compiler,
		 languages[_i].language);
	shell_ok("%s %s " HEADER_TEST " -DTRACEDD_DISABLE", languages[_i].compiler,
		 languages[_i].language);
	assert_lacks(shell_ok("./a.out && nm a.out").out, "tracedd");
}

static const char *rows(const char *options, const char *fields)
{
	return shell_ok("tracectl heap --json %s out.pftrace | jq -c '.[] | [%s]'", options, fields)
		.out;
}

TEST(tables_hold_the_numbers_of_a_small_heap)
{
	const char *text;

	shell_ok("tracectl record -o out.pftrace small_heap");
	ck_assert_str_eq(rows("--objects", ".object, .size, .last_reachable, .freed"),
			 "[1,16,4,4]\n[2,32,3,4]\n[3,64,4,null]\n[4,8,4,4]\n[null,1000,4,null]\n");
	ck_assert_str_eq(rows("",
			      ".class, .allocations, .bytes, .live_bytes, .peak_bytes,"
			      ".lifetime_p50, .lifetime_p99, .promoted_share, .drag, .exact_from"),
			 "[\"Pair\",4,120,64,120,1,3,0.25,32,1]\n"
			 "[\"=Code,\\u001b\",0,0,1000,1000,null,null,0,0,1]\n");
	ck_assert_str_eq(rows("--collections", ".name, .allocation, .bytes_before, .freed_bytes,"
					       ".freed_objects, .copied_bytes, .promoted_bytes"),
			 "[\"scavenge\",4,1120,56,3,64,64]\n");
	ck_assert_str_eq(rows("--timeline", ".reachable_bytes, .occupied_bytes"),
			 "[1016,1016]\n[1048,1048]\n[1112,1112]\n[1088,1120]\n");

	text = shell_ok("tracectl heap out.pftrace && tracectl heap --objects out.pftrace").out;
	assert_contains(text, "heap main of small_heap[");
	assert_contains(text, "scavenge");
	assert_contains(text, "reachable, at allocation 3;");
	assert_contains(text, "PREEXISTING");
	assert_lacks(text, "\033");
}

TEST(forked_child_gets_a_new_epoch)
{
	ck_assert_str_eq(shell_ok("tracectl record -o out.pftrace small_heap changed").out,
			 "changed: 1\n");
}

#define VALUES_OF(name)                                                                           \
	"SELECT cast(value AS int) AS v, ts FROM counter c JOIN counter_track t ON c.track_id = " \
	"t.id"                                                                                    \
	" WHERE name = '" name "'"
#define REACHABLE_SUM "SELECT sum(self_size) FROM heap_graph_object WHERE reachable"

TEST(perfetto_shows_collections_sizes_and_the_graph_at_the_peak)
{
	shell_ok("tracectl record -o out.pftrace small_heap");
	shell_ok("tracectl heap out.pftrace -o peak.pftrace");
	assert_trace("peak.pftrace", "SELECT category || ' ' || name FROM slice", "heap scavenge",
		     "SELECT v FROM (" VALUES_OF("main: heap size") " ORDER BY ts DESC LIMIT 3)",
		     "0\n1064\n1120",
		     "SELECT v FROM (" VALUES_OF("main: reachable bytes") " ORDER BY ts)",
		     "1016\n1048\n1112\n1088", REACHABLE_SUM, "1112",
		     "SELECT a.self_size || ' ' || field_name || ' ' || b.self_size"
		     " FROM heap_graph_reference JOIN heap_graph_object a ON a.id = owner_id"
		     " JOIN heap_graph_object b ON b.id = owned_id ORDER BY 1",
		     "1000 +0 16\n32 +0 32");
}

TEST(graph_can_be_taken_at_a_chosen_time)
{
	shell_ok("tracectl record -o out.pftrace small_heap");
	shell_ok("tracectl heap out.pftrace -o at.pftrace --at 1ns");
	assert_trace("at.pftrace", REACHABLE_SUM, "1016");
}

TEST(json_says_that_it_leaves_heap_records_out)
{
	struct result result;

	shell_ok("tracectl record -o out.pftrace small_heap");
	assert_contains(shell_ok("tracectl convert out.pftrace -o out.json").err, "heap records");
	assert_contains(shell_ok("tracectl record -o direct.json small_heap").err, "heap records");
	assert_contains(read_file("direct.json", nullptr), "main: heap size");
	result = shell("tracectl heap out.json");
	ck_assert_int_eq(result.status, 1);
	assert_contains(result.err, "no heap records");
}

TEST(example_collector_takes_under_twelve_bytes_a_record)
{
	const char *summary =
		shell_ok("tracectl record -o out.pftrace '" TEST_BUILD "/examples/collector' 3000")
			.err;
	struct stat file;

	ck_assert_int_eq(stat("out.pftrace", &file), 0);
	ck_assert_uint_le((uint64_t)file.st_size, 12 * summary_count(summary, "events"));
	ck_assert_str_eq(
		shell_ok("tracectl heap --json out.pftrace | jq -c '[.[].unknown_lifetimes]"
			 " + [.[] | select(.class == \"LogEntry\") | .allocations, .live_objects]'")
			.out,
		"[0,0,0,0,0,188,188]\n");
}
