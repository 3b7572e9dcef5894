#include "tests/support/install.h"

/* It copies the files that are under test, and must not rebuild them beneath other suites. */
void run_make(const char *goal_and_variables)
{
	shell_ok("env -u MAKEFLAGS make -C '" TEST_SOURCE "' --assume-old=all"
		 " BUILD='" TEST_BUILD "' %s",
		 goal_and_variables);
}

void assert_records_basics(const char *tracectl, const char *program)
{
	struct result result =
		shell_ok("%s record -c '*,-hidden' -o out.pftrace %s", tracectl, program);

	ck_assert_str_eq(result.out, "app=1 hidden=0 evaluated=1\n");
	ck_assert_uint_eq(summary_count(result.err, "events"), 14);
}

void build_with_cmake(const char *options)
{
	require_tool("cmake");
	write_file("CMakeLists.txt", "cmake_minimum_required(VERSION 4.4)\n"
				     "project(outside C)\n"
				     "find_package(tracedd 0.1 REQUIRED)\n"
				     "add_executable(shared basics.c)\n"
				     "target_link_libraries(shared tracedd::tracedd pthread)\n"
				     "add_executable(static basics.c)\n"
				     "target_link_libraries(static tracedd::tracedd_static)\n");
	shell_ok("cp '" TEST_SOURCE "/tests/e2e/programs/basics.c' . && unset MAKEFLAGS &&"
		 " CC='" TEST_CC "' CFLAGS='" TEST_CFLAGS "' cmake -B cmake %s &&"
		 " cmake --build cmake",
		 options);
	assert_contains(shell_ok("readelf -d cmake/shared").out, "libtracedd.so.0");
	assert_lacks(shell_ok("readelf -d cmake/static").out, "libtracedd");
}
