/* Using the header and the library from outside the repository. */
#include "tests/support/install.h"

#define PROGRAMS "'" TEST_SOURCE "/tests/e2e/programs'"
#define INCLUDE "-I'" TEST_SOURCE "/client/include'"
#define STRICT "-D_GNU_SOURCE -O2 -Wall -Wextra -Wpedantic -Werror"

static const struct {
	const char *compiler, *standard, *source;
} languages[] = {
	{ "gcc", "c11", "everything.c" },
	{ "clang", "c11", "everything.c" },
	{ "g++", "c++11", "everything_cxx.cc" },
	{ "clang++", "c++11", "everything_cxx.cc" },
};

static void compile(int language, const char *options)
{
	require_tool(languages[language].compiler);
	shell_ok("%s -std=%s " STRICT " %s " PROGRAMS "/%s", languages[language].compiler,
		 languages[language].standard, options, languages[language].source);
}

TEST_EACH(header_compiles_without_a_warning, languages)
{
	compile(_i, INCLUDE " -c");
}

TEST_EACH(disabled_header_compiles_clean_and_needs_no_library, languages)
{
	compile(_i, INCLUDE " -DTRACEDD_DISABLE -pthread -o program");
	assert_lacks(shell_ok("nm program").out, "tracedd");
}

TEST(disabled_header_evaluates_nothing_even_unoptimised)
{
	shell_ok(TEST_CC " -O0 -DTRACEDD_DISABLE " INCLUDE " -pthread " PROGRAMS "/basics.c");
	ck_assert_str_eq(shell_ok("./a.out").out, "app=0 hidden=0 evaluated=0\n");
}

TEST(static_library_records_like_the_shared_one)
{
	shell_ok(TEST_CC " " TEST_CFLAGS " " INCLUDE " -pthread " PROGRAMS "/basics.c '" TEST_BUILD
			 "/lib/libtracedd.a'");
	assert_lacks(shell_ok("readelf -d a.out").out, "libtracedd");
	assert_records_basics("tracectl", "./a.out");
}

TEST(installed_prefix_builds_and_records_an_outside_program)
{
	run_make("install PREFIX=\"$PWD/prefix\"");
	shell_ok("cp " PROGRAMS "/basics.c . && " TEST_CC " " TEST_CFLAGS " -pthread basics.c"
		 " $(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs tracedd)");
	assert_records_basics("PATH=/nowhere LD_LIBRARY_PATH=prefix/lib prefix/bin/tracectl",
			      "./a.out");
}

TEST(install_stages_under_destdir)
{
	run_make("install PREFIX=/opt/tracedd DESTDIR=\"$PWD/stage\"");
	ck_assert_str_eq(shell_ok("find stage ! -type d ! -path 'stage/opt/tracedd/*'").out, "");
	shell_ok("cd stage/opt/tracedd && ls -L bin/tracedd bin/tracectl include/tracedd.h"
		 " lib/libtracedd.so lib/libtracedd.a");
	assert_lacks(read_file("stage/opt/tracedd/lib/pkgconfig/tracedd.pc", NULL), "/stage");
}
