/* Using the header and the library from outside the repository. */
#include <stdlib.h>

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

static const char *const newer_languages[] = {
	"gcc -std=c23",      "g++ -std=c++26",        "clang-22 -std=c11",
	"clang-22 -std=c23", "clang++-22 -std=c++11", "clang++-22 -std=c++26",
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

TEST_EACH(headers_are_clean_in_the_newest_compilers_and_standards, newer_languages)
{
	const char *compiler = newer_languages[_i];

	require_tool(kept(g_strndup(compiler, strcspn(compiler, " "))));
	write_file("user.c",
		   "#include <tracedd_heap.h>\n"
		   "void use(tracedd_heap *heap, void **object, const char *text, double real) {\n"
		   "	TRACEDD_SCOPE(\"a\", \"b\"); TRACEDD_SCOPE(\"a\", __func__, "
		   "TRACEDD_NAME(text));\n"
		   "	TRACEDD_COUNTER(\"a\", \"b\", real);\n"
		   "	TRACEDD_ASYNC_END(\"a\", \"b\", object, TRACEDD_ARGF(\"c\", \"%f\", "
		   "real));\n"
		   "	tracedd_heap_store(heap, object, object + 1, *object);\n"
		   "#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L\n"
		   "	TRACEDD_END(\"a\", TRACEDD_ARG(\"c\", nullptr), TRACEDD_ARG(\"d\", "
		   "true));\n"
		   "#endif\n"
		   "}\n");
	shell_ok("for way in -U -D; do %s -x %s " STRICT " " INCLUDE
		 " ${way}TRACEDD_DISABLE -fsyntax-only user.c || exit; done",
		 compiler, strchr(compiler, '+') ? "c++" : "c");
}

TEST_EACH(disabled_header_compiles_clean_and_needs_no_library, languages)
{
	compile(_i, INCLUDE " -DTRACEDD_DISABLE -pthread -o program");
	assert_lacks(shell_ok("nm program").out, "tracedd");
}

static const char *const plain_sites[] = {
	"TRACEDD_INSTANT(\"a\", \"b\")",
	"TRACEDD_BEGIN(\"a\", \"b\")",
	"TRACEDD_END(\"a\")",
	"TRACEDD_SCOPE(\"a\", \"b\")",
	"TRACEDD_COUNTER(\"a\", \"b\", level)",
};

/* With all its parts, which gcc may put in several sections. */
static unsigned code_size(const char *function)
{
	return (unsigned)strtoul(
		shell_ok("nm -S -td sites.o | awk '$3 ~ /[tT]/ && $4 ~ /^(_Z[0-9]+)?%s/"
			 " { sum += $2 } END { print sum }'",
			 function)
			.out,
		nullptr, 10);
}

TEST_EACH(plain_site_takes_at_most_64_bytes_of_code, languages)
{
	/* Around what can throw, a scope also has the code that any destructor needs for that. */
	GString *source =
		g_string_new("#include <tracedd.h>\n"
			     "__attribute__((nothrow)) void work(int); extern long level;\n"
			     "void bare(int n) { work(1); work(n); }\n");

#ifndef __x86_64__
	skip_test("the bound is for x86-64");
#endif
	require_tool(languages[_i].compiler);
	for (unsigned i = 0; i < G_N_ELEMENTS(plain_sites); i++)
		g_string_append_printf(source, "void site%u(int n) { { %s; work(1); } work(n); }\n",
				       i, plain_sites[i]);
	write_file("sites.c", kept(g_string_free(source, false)));
	shell_ok("%s -x %s -O2 " INCLUDE " -c sites.c", languages[_i].compiler,
		 strchr(languages[_i].compiler, '+') ? "c++" : "c");

	for (unsigned i = 0; i < G_N_ELEMENTS(plain_sites); i++) {
		unsigned size = code_size(formatted("site%u", i)) - code_size("bare");

		ck_assert_msg(size > 0 && size <= 64, "%s takes %u bytes", plain_sites[i], size);
	}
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
	assert_lacks(read_file("stage/opt/tracedd/lib/pkgconfig/tracedd.pc", nullptr), "/stage");
}
