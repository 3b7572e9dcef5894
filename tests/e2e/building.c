/* Using the header and the library from outside the repository. */
#include "tests/support/daemon.h"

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

static void assert_records_basics(const char *tracectl)
{
	struct result result =
		shell_ok("%s record -c '*,-hidden' -o out.pftrace ./a.out", tracectl);

	ck_assert_str_eq(result.out, "app=1 hidden=0 evaluated=1\n");
	ck_assert_uint_eq(summary_count(result.err, "events"), 14);
}

TEST(static_library_records_like_the_shared_one)
{
	shell_ok(TEST_CC " " TEST_CFLAGS " " INCLUDE " -pthread " PROGRAMS "/basics.c '" TEST_BUILD
			 "/lib/libtracedd.a'");
	assert_lacks(shell_ok("readelf -d a.out").out, "libtracedd");
	assert_records_basics("tracectl");
}

/* It copies the files that are under test, and must not rebuild them beneath other suites. */
static void install(const char *variables)
{
	shell_ok("env -u MAKEFLAGS make -C '" TEST_SOURCE "' --assume-old=all install"
		 " BUILD='" TEST_BUILD "' %s",
		 variables);
}

TEST(installed_prefix_builds_and_records_an_outside_program)
{
	install("PREFIX=\"$PWD/prefix\"");
	shell_ok("cp " PROGRAMS "/basics.c . && " TEST_CC " " TEST_CFLAGS " -pthread basics.c"
		 " $(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs tracedd)");
	assert_records_basics("PATH=/nowhere LD_LIBRARY_PATH=prefix/lib prefix/bin/tracectl");
}

TEST(install_stages_under_destdir)
{
	install("PREFIX=/opt/tracedd DESTDIR=\"$PWD/stage\"");
	ck_assert_str_eq(shell_ok("find stage ! -type d ! -path 'stage/opt/tracedd/*'").out, "");
	shell_ok("cd stage/opt/tracedd && ls -L bin/tracedd bin/tracectl include/tracedd.h"
		 " lib/libtracedd.so lib/libtracedd.a");
	assert_lacks(read_file("stage/opt/tracedd/lib/pkgconfig/tracedd.pc", NULL), "/stage");
}
