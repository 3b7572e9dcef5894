/*
 * A suite is one file of tests, with no main() and no list of them:
 *
 *	TEST(empty_pattern_matches_nothing)
 *	{
 *		ck_assert(!matches("", "db"));
 *	}
 *
 * Each test is a process of its own. It starts in an empty scratch folder, with a private
 * $TRACEDD_DIR and with the built and the traced programs first in $PATH. Afterwards all that it
 * started is killed and the folder is removed. Memory that tests/support returns is never freed by
 * the caller.
 *
 *	make check                                     everything
 *	make check SUITES='unit/% e2e/ring'            some suites
 *	make check SUITES=e2e/ring TESTS='*wrap*'      some tests
 *
 * In the environment, VERBOSE=1 names every test and KEEP=1 keeps the folders of failed ones.
 * UNJUDGED=1 ends each test at its first question to trace_processor, which is half of their time.
 * Running commands is in child.h and daemon.h, judging traces in trace.h.
 */
#pragma once

#include <check.h>
#include <glib.h>
#include <stdint.h>
#include <string.h>

#define TEST(name) TEST_REPEAT(name, 1)
/* Runs once for each element of the array, with the index in `_i`. */
#define TEST_EACH(name, array) TEST_REPEAT(name, G_N_ELEMENTS(array))
#define TEST_REPEAT(name, count)                                               \
	static void name(int _i G_GNUC_UNUSED);                                \
	[[gnu::constructor]] static void register_##name(void)                 \
	{                                                                      \
		static const TTest test = { #name, name, __FILE__, __LINE__ }; \
		register_test(&test, (int)(count));                            \
	}                                                                      \
	static void name(int _i G_GNUC_UNUSED)

#define assert_contains(text, part) assert_contains_at(__FILE__, __LINE__, text, part, true)
#define assert_lacks(text, part) assert_contains_at(__FILE__, __LINE__, text, part, false)

/* For what nothing announces. It polls; the test's time limit ends a wait that is in vain. */
#define wait_until(condition)             \
	for (mark_point(); !(condition);) \
	g_usleep(5000)

/* Ends the test, and reports it as skipped for this reason. */
[[noreturn]] void skip_test(const char *reason);
/* The same, but what has run so far must pass the checks of after_test(). */
[[noreturn]] void cut_test_short(const char *reason);
/* Skips the test unless the tool is in $PATH. Under CI=true it fails instead. */
void require_tool(const char *name);

/* Makes memory from g_malloc() last until the test ends. */
void *kept(void *memory);
#define formatted(...) ((char *)kept(g_strdup_printf(__VA_ARGS__)))
/* The contents with a NUL after them. `ret_size` may be nullptr. */
char *read_file(const char *path, size_t *ret_size);
void write_file(const char *path, const char *text);
/* Without their newlines, and with nullptr after the last. */
char **lines_of(const char *text);

/* TEST_SOURCE and TEST_BUILD are the absolute paths of the repository and the build folder. */

void register_test(const TTest *test, int count);
/* Calls `check` in the test's process, once the test has passed so far. */
void after_test(void (*check)(void));
void assert_contains_at(const char *file, int line, const char *text, const char *part,
			bool wanted);
/* Fails the test with another line than this one as the place. */
#define fail_at(file, line, ...) _ck_assert_failed(file, line, "", __VA_ARGS__)
