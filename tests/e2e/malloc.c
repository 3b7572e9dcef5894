/* `tracectl record --heap` and `tracectl heap`, on programs whose allocations are known. */
#include "tests/support/install.h"
#include "tests/support/trace.h"

#define CASES "'" TEST_SOURCE "/tests/e2e/programs/malloc_cases.c'"
#define COMPILE TEST_CC " -w -D_GNU_SOURCE -pthread -I'" TEST_SOURCE "/client/include' "
#define UNMODIFIED COMPILE "-DTRACEDD_DISABLE " CASES " "
#define RECORD "tracectl record --heap -o out.pftrace "

static void require_preloading(void)
{
	if (strstr(TEST_CFLAGS, "-fsanitize"))
		skip_test("a sanitizer's libtracedd cannot be preloaded in front of its malloc");
}

static const char *csv_of(const char *options)
{
	return shell_ok("tracectl heap --csv %s out.pftrace", options).out;
}

/* The figures of the one row whose name matches the glob. */
static const char *row(const char *csv, const char *glob)
{
	const char *found = nullptr;

	for (char **line = lines_of(csv); *line; line++) {
		char *name = *line + (**line == '"'),
		     *end = name == *line ? strchr(name, ',') : strrchr(name, '"');

		*end = '\0';
		if (g_pattern_match_simple(glob, name)) {
			ck_assert_msg(!found, "more than one %s in %.2000s", glob, csv);
			found = end + 1 + (name != *line);
		}
	}
	ck_assert_msg(found, "no %s in %.2000s", glob, csv);
	return found;
}

#define assert_row(csv, glob, figures) ck_assert_str_eq(row(csv, glob), figures)

static const char *const builds[] = { "-O0 -no-pie", "-O2 -fomit-frame-pointer" };

TEST_EACH(whole_family_is_counted_exactly_and_the_file_has_the_names, builds)
{
	const char *csv;

	require_preloading();
	shell_ok(UNMODIFIED "%s && " RECORD "./a.out family && rm a.out", builds[_i]);
	csv = csv_of("");
	ck_assert(g_str_has_prefix(csv, "name,count,bytes,peak_bytes,live_bytes\n"));
	assert_row(csv, "_start;*;main;family;leak", "1,1000,1000,1000");
	assert_row(csv, "*;main;family;churn", "100,2400,24,0");
	assert_row(csv, "*;main;family;hoard", "10,5000,5000,0");
	assert_row(csv, "*;main;family;aligned", "5,11139,10000,0");
	assert_row(csv, "*;main;family;grow", "2,210,200,200");
	assert_row(csv, "*;main;family;odd_frame;leak", "1,1000,1000,1000");
	assert_row(csv, "*;main;family;interrupted;*;on_signal;leak", "1,1000,1000,1000");
	ck_assert_uint_eq(g_strv_length(lines_of(csv)), 8);

	assert_row(csv_of("--leaks"), "*;grow", "1,200,200,200");
	assert_lacks(csv_of("--leaks"), "churn");
	assert_row(csv_of("--temporary"), "*;churn", "100,2400,24,0");
	assert_contains(
		shell_ok("tracectl heap --json out.pftrace").out,
		";hoard\",\"count\":10,\"bytes\":5000,\"peak_bytes\":5000,\"live_bytes\":0}");
	assert_contains(shell_ok("tracectl heap out.pftrace").out,
			"11000 bytes at the peak; 3200 bytes in 4 blocks not freed");
}

TEST(perfetto_has_the_counter_and_flame_graphs_across_fork_and_exec)
{
	require_preloading();
	shell_ok(UNMODIFIED "&& " RECORD "-z ./a.out forks");
	assert_row(csv_of(""), "*;main;forks", "1,77,77,77");
	assert_row(csv_of(""), "*;main;forks;leak", "1,1000,1000,1000");
	assert_row(csv_of(""), "*;main;forks;in_child;leak", "1,1000,1000,1000");
	assert_row(csv_of(""), "*;main;leak", "1,1000,1000,1000");
	assert_lacks(shell_ok("tracectl heap -o again.pftrace out.pftrace").err, "not carried");
	assert_trace(
		"out.pftrace",
		"SELECT CAST(max(value) AS INT) FROM counter JOIN process_counter_track t"
		" ON track_id = t.id WHERE name = 'malloc: live bytes' GROUP BY upid ORDER BY 1",
		"1000\n1077",
		"SELECT f.name || ' ' || sum(size) FROM heap_profile_allocation"
		" JOIN stack_profile_callsite c ON callsite_id = c.id"
		" JOIN stack_profile_frame f ON frame_id = f.id GROUP BY f.name ORDER BY 1",
		"forks 77\nleak 3000");
}

TEST(blocks_that_change_threads_are_all_freed)
{
	const char *figures;

	require_preloading();
	shell_ok(RECORD "malloc_cases threads");
	figures = row(csv_of(""), "*;run_thread;pass_on");
	ck_assert_msg(g_pattern_match_simple("160000,400000000,*,0", figures), "%s", figures);
}

TEST(plugins_at_one_address_keep_their_own_names)
{
	require_preloading();
	write_file("plugin.c", "#include <stdlib.h>\n"
			       "static void NAME(void) { malloc(SIZE); }\n"
			       "void run(void) { NAME(); }\n");
	shell_ok(COMPILE
		 "-shared -fPIC plugin.c -DNAME=one -DSIZE=11 -o a.so && " COMPILE
		 "-shared -fPIC plugin.c -DNAME=two -DSIZE=22 -o b.so && strip -o c.so b.so");
	shell_ok(RECORD "malloc_cases plugins ./a.so ./b.so ./a.so ./c.so");
	assert_row(csv_of(""), "*;main;plugins;run;one", "2,22,22,22");
	assert_row(csv_of(""), "*;main;plugins;run;two", "1,22,22,22");
	assert_row(csv_of(""), "*;main;plugins;run;c.so+0x*", "1,22,22,22");

	/* The first may be gone before its names are read, but must not get those of the second. */
	shell_ok("build() { " COMPILE "-shared -fPIC -Wl,--build-id=none plugin.c \"$@\"; }; "
		 "build -DNAME=one -DSIZE=11 -o a.so && build -DNAME=two -DSIZE=22 -o b.so");
	shell_ok(RECORD "reloads a.so b.so");
	assert_row(csv_of(""), "*;two", "1,22,22,22");
}

static const char cxx_source[] =
	"#include <new>\n"
	"namespace app {\n"
	"struct alignas(64) Wide { char bytes[128]; };\n"
	"void make(int n, char) { delete new long; delete[] new char[n]; new Wide;\n"
	"  delete new (std::nothrow) int; }\n"
	"}\n"
	"extern \"C\" void run() {\n"
	"  app::make(100, 0);\n"
	"  try { operator new(1ul << 60); __builtin_abort(); } catch (std::bad_alloc &) {}\n"
	"  app::make(100, 0);\n"
	"}\n"
	"int main() { run(); }\n";

static void assert_made(void)
{
	assert_row(csv_of(""), "*;run;app::make(int, char)", "8,480,260,256");
}

TEST(new_is_recorded_and_throws_in_a_program_and_in_a_plugin_of_a_c_program)
{
	require_preloading();
	write_file("app.cc", cxx_source);
	shell_ok("g++ -std=c++23 -w -fPIC -c app.cc && g++ app.o && g++ -shared -o app.so app.o");
	shell_ok(RECORD "./a.out");
	assert_made();

	shell_ok("LD_DEBUG=bindings " RECORD "malloc_cases plugins ./app.so 2>bindings");
	assert_made();
	assert_contains(shell_ok("grep 'libstdc++.*_Unwind_RaiseException' bindings").out,
			"libgcc_s");
}

static const char allocator_source[] =
	"#include <new>\n"
	"#include <string.h>\n"
	"#include <unistd.h>\n"
	"alignas(64) static char pool[1 << 24], *top = pool;\n"
	"static void *take(size_t n) { return n >> 20 ? nullptr : (top += (n | 63) + 1) - (n | 63) "
	"- 1; }\n"
	"extern \"C\" void *malloc(size_t n) { return take(n); }\n"
	"extern \"C\" void *calloc(size_t n, size_t m) { return take(n * m); }\n"
	"extern \"C\" void *aligned_alloc(size_t, size_t n) { return take(n); }\n"
	"extern \"C\" void *realloc(void *p, size_t n) { return memmove(take(n), p, p ? n : 0); }\n"
	"extern \"C\" void free(void *) {}\n"
	"void *operator new(size_t n) { return take(n) ?: throw std::bad_alloc(); }\n"
	"void *operator new[](size_t n) { return malloc(n); }\n"
	"void operator delete(void *) noexcept {}\n"
	"void operator delete[](void *p) noexcept { free(p); }\n"
	"__attribute__((destructor)) static void bye() { if (top > pool) write(1, \"mine\", 4); "
	"}\n";

TEST(own_allocator_is_kept_and_counted_once)
{
	struct result result;

	require_preloading();
	write_file("app.cc", cxx_source);
	write_file("own.cc", allocator_source);
	shell_ok("g++ -std=c++23 -w -fPIC -c app.cc own.cc && g++ -shared -o own.so own.o &&"
		 " g++ app.o ./own.so && g++ app.o own.o -o inside");
	ck_assert_str_eq(shell_ok(RECORD "./a.out").out, "mine");
	assert_made();

	result = shell_ok(RECORD "malloc_cases leak && LD_PRELOAD=libm.so.6 " RECORD
				 "printenv LD_PRELOAD");
	assert_contains(result.out, "libtracedd-malloc.so:libm.so.6\n");

	result = shell_ok(UNMODIFIED "own.o -lstdc++ && " RECORD "./a.out leak");
	ck_assert_str_eq(result.out, "mine");
	assert_contains(result.err, "its own malloc");
}

static const char *const linkings[] = {
	"-L'" TEST_BUILD "/lib' -Wl,-rpath,'" TEST_BUILD "/lib' -ltracedd",
	"'" TEST_BUILD "/lib/libtracedd.a'",
};

TEST_EACH(allocations_are_split_by_enclosing_span, linkings)
{
	require_preloading();
	shell_ok(COMPILE CASES " %s && " RECORD "-c app ./a.out spans", linkings[_i]);
	ck_assert_str_eq(csv_of("--spans"), "name,count,bytes,peak_bytes,live_bytes\n"
					    "outer,11,6000,6000,1000\n"
					    "inner,100,2400,24,0\n");
	assert_contains(shell_ok("tracectl heap out.pftrace").out, "By enclosing span");
}

TEST(program_keeps_its_errno_and_descriptors)
{
	require_preloading();
	shell_ok("tracectl record --heap -o - --format perfetto.gz malloc_cases harmless "
		 ">out.pftrace");
	assert_row(csv_of(""), "*;harmless;churn", "100,2400,24,0");
	assert_lacks(
		shell_ok(RECORD "ls -l /proc/self/fd </dev/null >fds 2>&1 && grep ' [34] -> ' fds")
			.out,
		"pipe");
}

TEST(program_with_address_sanitizer_still_runs)
{
	require_preloading();
	shell_ok("gcc -fsanitize=address -w -D_GNU_SOURCE -DTRACEDD_DISABLE -I'" TEST_SOURCE
		 "/client/include' " CASES " && ASAN_OPTIONS=detect_leaks=0 " RECORD
		 "./a.out leak");
	assert_row(csv_of(""), "*;main;leak", "1,1000,1000,1000");
}

TEST(lost_records_make_the_figures_inexact)
{
	require_preloading();
	shell_ok("TRACEDD_BUFFER=32K " RECORD "--lossy malloc_cases flood");
	assert_contains(shell_ok("tracectl heap out.pftrace").err, "not exact");
}

TEST(installed_library_is_found_under_any_prefix)
{
	require_preloading();
	run_make("install PREFIX=\"$PWD/my prefix\"");
	shell_ok(UNMODIFIED "&& 'my prefix/bin/'" RECORD "./a.out leak");
	assert_row(csv_of(""), "*;main;leak", "1,1000,1000,1000");
}

TEST(full_disk_is_reported)
{
	struct result result;

	require_preloading();
	result = shell("tracectl record --heap -o /dev/full malloc_cases flood");
	ck_assert_int_eq(result.status, 1);
	assert_contains(result.err, "cannot write /dev/full: No space left");
}

TEST(static_program_is_refused_and_leaves_no_file)
{
	struct result result;

	write_file("empty.c", "int main(void) { return 0; }\n");
	result = shell(TEST_CC " -static empty.c && " RECORD "./a.out");
	ck_assert_int_eq(result.status, 1);
	assert_contains(result.err, "statically linked");
	ck_assert(!g_file_test("out.pftrace", G_FILE_TEST_EXISTS));
}

static const char *const refused[] = { "", "-o out.json true", "--mode ring true",
				       "--rotate 1M -o out true", "--save-on crash -o out true" };

TEST_EACH(outputs_that_would_lack_symbols_are_refused, refused)
{
	struct result result = shell("tracectl record --heap %s", refused[_i]);

	ck_assert_int_eq(result.status, 2);
	assert_contains(result.err, "--heap");
}
