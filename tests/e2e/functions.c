/* `tracectl record --functions`, on programs whose calls are known. */
#include "tests/support/child.h"
#include "tests/support/trace.h"

#define FLAGS \
	" -w -D_GNU_SOURCE -finstrument-functions -pthread -I'" TEST_SOURCE "/client/include' "
#define SOURCE(name) " '" TEST_SOURCE "/tests/e2e/functions/" name "' "
#define SHARED " -L'" TEST_BUILD "/lib' -Wl,-rpath,'" TEST_BUILD "/lib' -ltracedd "
#define RECORD "tracectl record --functions -o out.pftrace "

static const char *const compilers[] = { "gcc -O0 -no-pie", "gcc -O2 -D_FORTIFY_SOURCE=2",
					 "clang -O2" };

static void require_compiler(const char *compiler)
{
	if (strstr(TEST_CFLAGS, "-fsanitize"))
		skip_test("a sanitizer's libtracedd cannot be preloaded into a plain program");
	require_tool(kept(g_strndup(compiler, strcspn(compiler, " "))));
}

static void build(const char *compiler)
{
	require_compiler(compiler);
	shell_ok("%s" FLAGS SOURCE("calls.c") SHARED, compiler);
}

/* A line for each path of completed calls, with their count, in order. */
static const char *tree(void)
{
	const char *csv = shell_ok("tracectl report --tree --csv out.pftrace").out;
	g_autoptr(GRegex) row =
		g_regex_new("^\\w+,(?:\".*?\"|[^,]*),(\\d+),(?:[^,]*,){7}\"?(.*?)\"?$",
			    G_REGEX_MULTILINE, 0, nullptr);

	write_file("rows",
		   kept(g_regex_replace(row, strchr(csv, '\n') + 1, -1, 0, "\\2 \\1", 0, nullptr)));
	return shell_ok("sed 's,function/,,g' rows | sort").out;
}

#define assert_calls(arguments, expected)                                           \
	do {                                                                        \
		assert_contains(shell_ok(RECORD "%s", arguments).err, " 0 lost\n"); \
		assert_same_lines(tree(), expected);                                \
	} while (0)

#define NESTING                                                     \
	"nesting 1\n"                                               \
	"nesting;descend 1\n"                                       \
	"nesting;descend;descend 1\n"                               \
	"nesting;descend;descend;descend 1\n"                       \
	"nesting;descend;descend;descend;scoped 1\n"                \
	"nesting;descend;descend;descend;scoped;app/scope 1\n"      \
	"nesting;descend;descend;descend;scoped;app/scope;leaf 1\n" \
	"nesting;leaf 2\n"

TEST_EACH(calls_nest_however_they_are_left, compilers)
{
	build(compilers[_i]);
	assert_calls("./a.out nesting", NESTING);
	assert_calls("./a.out jumps",
		     "jumps 1\n"
		     "jumps;app/around 1\n"
		     "jumps;app/around;after 3\n"
		     "jumps;app/around;descend 3\n"
		     "jumps;app/around;descend;descend 3\n"
		     "jumps;app/around;descend;descend;jump_from_scope 3\n"
		     "jumps;app/around;descend;descend;jump_from_scope;app/skipped 0\n"
		     "jumps;app/around;descend;descend;jump_from_scope;app/skipped;jump 3\n");
	assert_calls("./a.out exits", "exits 1\n"
				      "exits;descend 1\n"
				      "exits;descend;descend 1\n"
				      "exits;descend;descend;leave_process 1\n"
				      "exits;descend;descend;leave_process;leaf 1\n");
	assert_calls("./a.out threads", "run_thread 4\n"
					"run_thread;descend 4\n"
					"run_thread;descend;descend 4\n"
					"run_thread;descend;descend;leave_thread 4\n"
					"threads 1\n");
	assert_calls("./a.out forks", "descend 1\ndescend;leaf 1\nforks 1\nforks;leaf 1\n");
	assert_calls("./a.out signal_stack",
		     "signal_stack 1\n"
		     "signal_stack;after 1\n"
		     "signal_stack;descend 1\n"
		     "signal_stack;descend;descend 1\n"
		     "signal_stack;descend;descend;interrupt 1\n"
		     "signal_stack;descend;descend;interrupt;jump_from_handler 1\n"
		     "signal_stack;descend;descend;interrupt;jump_from_handler;jump 1\n");
	assert_calls("./a.out upwards",
		     "upwards 1\n"
		     "upwards;after 1\n"
		     "upwards;on_own_signal_stack 2\n"
		     "upwards;on_own_signal_stack;interrupt 2\n"
		     "upwards;on_own_signal_stack;interrupt;jump 1\n"
		     "upwards;on_own_signal_stack;interrupt;jump_from_handler 1\n"
		     "upwards;on_own_signal_stack;interrupt;jump_from_handler;jump 1\n"
		     "upwards;on_own_signal_stack;leaf 1\n");
	assert_calls("./a.out fibers", "descend 1\n"
				       "descend;descend 1\n"
				       "descend;descend;yield 1\n"
				       "descend;descend;yield;switch_to 1\n"
				       "fibers 1\n"
				       "fibers;after 1\n"
				       "fibers;leaf 1\n"
				       "fibers;switch_to 2\n");
}

static const char *const cxx_compilers[] = { "g++ -O2", "clang++ -O0", "clang++ -O2" };

TEST_EACH(exceptions_end_the_calls_that_they_leave, cxx_compilers)
{
	require_compiler(cxx_compilers[_i]);
	shell_ok("%s" FLAGS SOURCE("exceptions.cc") SHARED, cxx_compilers[_i]);
	assert_calls(
		"./a.out",
		"main 1\n"
		"main;app::attempt 3\n"
		"main;app::attempt;app::after 6\n"
		"main;app::attempt;app::guarded 3\n"
		"main;app::attempt;app::guarded;app/scope 3\n"
		"main;app::attempt;app::guarded;app/scope;app::guard::~guard 3\n"
		"main;app::attempt;app::guarded;app/scope;app::pass_on<int, char> 3\n"
		"main;app::attempt;app::guarded;app/scope;app::pass_on<int, char>;app::fail 3\n"
		"main;app::attempt;app::pass_on<int, char> 3\n"
		"main;app::attempt;app::pass_on<int, char>;app::fail 3\n");
}

TEST(signals_that_land_in_a_hook_lose_no_call)
{
	unsigned ticks = 0;

	build("gcc -O2");
	assert_contains(shell_ok(RECORD "./a.out ticking").err, " 0 lost\n");
	for (char **line = lines_of(tree()); *line; line++) {
		ck_assert_msg(
			g_regex_match_simple("^ticking(;after|(;leaf)?(;tick)?) ", *line, 0, 0),
			"%s", *line);
		if (strstr(*line, ";tick "))
			ticks += (unsigned)g_ascii_strtoull(strchr(*line, ' '), nullptr, 10);
	}
	ck_assert_uint_eq(ticks, 400);
	assert_contains(tree(), "ticking 1\nticking;after 400\n");
}

TEST(thousands_of_fibers_each_keep_their_calls)
{
	build("gcc -O2");
	assert_calls("./a.out many_fibers", "hop 10000\nmany_fibers 1\nmany_fibers;hop 2\n");
}

TEST(calls_that_tracedd_makes_of_the_programs_own_libc_functions_are_left_out)
{
	require_compiler("gcc");
	shell_ok("gcc -O2" FLAGS SOURCE("own_libc.c") SHARED);
	assert_calls("--only -end ./a.out",
		     "main 1\nmain;app/first 1\nmain;app/outer 1\n"
		     "main;app/outer;close 1\nmain;app/outer;close;libc/shut 1\n");
}

TEST(a_function_gives_way_to_a_span_that_it_overlaps)
{
	build("gcc -O2");
	shell_ok(RECORD "./a.out overlap && rm a.out");
	assert_trace("out.pftrace",
		     "SELECT depth || ' ' || name || ' ' || ifnull((SELECT group_concat(key) FROM"
		     " (SELECT key FROM argument WHERE slice_id = event.id ORDER BY key)), '-')"
		     " FROM event WHERE dur >= 0 ORDER BY ts, depth",
		     "0 overlap -\n"
		     "1 begin_phase returned_after_ns,truncated\n"
		     "2 phase -\n"
		     "3 leaf -\n"
		     "3 end_phase truncated\n"
		     "1 after -");
}

TEST(libraries_and_plugins_have_their_own_names_or_offsets)
{
	const char *offset;

	build("gcc -O2");
	write_file("plugin.c", "static void NAME(void) {}\n"
			       "void run(void) { NAME(); }\n");
	shell_ok("gcc" FLAGS "-shared -fPIC plugin.c -DNAME=one -o a.so && strip -o c.so a.so && "
		 "gcc" FLAGS "-shared -fPIC plugin.c -DNAME=two -o b.so");
	offset = shell_ok("nm a.so | sed -n 's/^0*\\(.*\\) t one$/\\1/p' | tr -d '\\n'").out;
	assert_calls("./a.out plugins ./a.so ./b.so ./a.so ./c.so",
		     formatted("plugins 1\n"
			       "plugins;run 4\n"
			       "plugins;run;c.so+0x%s 1\n"
			       "plugins;run;one 2\n"
			       "plugins;run;two 1\n",
			       offset));
	assert_trace("out.pftrace",
		     "SELECT count(*) FROM event WHERE name = 'tracedd: reading symbols' AND "
		     "parent = 'plugins'",
		     "3");

	shell_ok("for name in one two; do gcc" FLAGS
		 "-shared -fPIC -Wl,--build-id=none plugin.c -DNAME=$name -o $name.so; done");
	assert_calls("reloads one.so two.so", "run 2\nrun;one 1\nrun;two 1\n");

	/* Such a program's stub for a function is that function's address everywhere. */
	write_file("main.c", "void run(void);\n"
			     "int main(void) { void (*volatile call)(void) = run; call(); }\n");
	shell_ok("gcc" FLAGS "-fno-pie -no-pie main.c ./a.so");
	assert_calls("./a.out", "main 1\nmain;run 1\nmain;run;one 1\n");
}

TEST(names_of_a_large_program_all_fit)
{
	require_compiler("gcc");
	/* Ten thousand functions of one byte, with 10 MB of names, called as the compiler would. */
	shell_ok("awk 'BEGIN { print \".data; .globl first; first:\"; for (i = 0; i < 10000; i++)"
		 " printf \".type f%%01000d, %%%%function; f%%01000d: .byte 0; .size f%%01000d, "
		 "1\\n\", i, i, i }'"
		 " >many.s");
	write_file("many.c", "extern char first[];\n"
			     "void __cyg_profile_func_enter(void *, void *), "
			     "__cyg_profile_func_exit(void *, void *);\n"
			     "int main(void) { for (int i = 0; i < 10000; i++) {\n"
			     "  __cyg_profile_func_enter(first + i, 0); "
			     "__cyg_profile_func_exit(first + i, 0); } }\n");
	shell_ok("gcc -z noexecstack many.c many.s");
	assert_contains(shell_ok(RECORD "./a.out").err, " 20000 events from 1 process, 0 lost");
	assert_lacks(shell_ok("TRACEDD_SITE_BUFFER=8M " RECORD "./a.out").err, " 0 lost");
}

TEST(patterns_and_depth_choose_the_calls)
{
	build("gcc -O2");
	assert_calls("--only 'nest*,l?af' -c nothing ./a.out nesting",
		     "nesting 1\nnesting;leaf 3\n");
	assert_calls("--only -descend --only -leaf ./a.out nesting",
		     "nesting 1\nnesting;scoped 1\nnesting;scoped;app/scope 1\n");
	assert_calls("--depth 2 ./a.out nesting",
		     "nesting 1\nnesting;descend 1\nnesting;descend;app/scope 1\nnesting;leaf 2\n");
	assert_calls("--depth 2 ./a.out deep", "deep 1\ndeep;after 1\ndeep;descend 1\n");
	assert_contains(shell_ok(RECORD "./a.out deep").err, "0 lost, 9748 nested too deep");
	assert_contains(tree(), "deep 1\ndeep;after 1\n");
	assert_contains(shell_ok(RECORD "--only nothing ./a.out exits").err,
			"--only 'nothing' selects none of the functions");
}

TEST(durations_folds_and_rules_apply_to_calls)
{
	build("gcc -O2");
	assert_calls("--min-duration 200ms ./a.out spike",
		     "spike 1\nspike;descend 1\nspike;descend;slow 1\n");

	assert_contains(shell_ok(RECORD "--fold 'function,-nesting' ./a.out nesting").err,
			" 4 events");
	assert_contains(shell_ok(RECORD "--fold 'le*' ./a.out nesting").err, " 12 events");
	assert_contains(shell_ok("tracectl report --csv out.pftrace").out, "\nfunction,leaf,3,");

	shell_ok("tracectl record --functions --save-on 'slow>200ms' -o saved ./a.out spike && "
		 "mv saved/*.pftrace out.pftrace");
	assert_contains(tree(), "spike;descend;descend;leaf 1\nspike;descend;slow 1\n");
}

TEST(it_goes_with_the_static_library_and_with_heap)
{
	require_compiler("gcc");
	shell_ok("gcc" FLAGS SOURCE("calls.c") "'" TEST_BUILD "/lib/libtracedd.a'");
	assert_calls("./a.out nesting", NESTING);
	assert_contains(shell_ok(RECORD "--heap ./a.out threads").err, " allocations, ");
	assert_contains(tree(), "run_thread;descend;descend;leave_thread 4\n");
}

TEST(a_program_without_instrumentation_is_told_the_flag)
{
	struct result result;

	require_compiler("gcc");
	result = shell(RECORD "sh -c 'exit 3'");
	ck_assert_int_eq(result.status, 3);
	assert_contains(result.err, "compile it with -finstrument-functions");

	result = shell(RECORD);
	ck_assert_int_eq(result.status, 2);
	assert_contains(result.err, "--functions needs a COMMAND");
	assert_contains(shell("tracectl record --depth 3 true").err, "that --functions records");
}
