/* Runs one suite. The only argument, if any, is a glob that picks tests by name. */
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/test.h"

enum {
	TIME_LIMIT_SECONDS = 120,
	REASON_SIZE = 256
};
enum outcome {
	PASSED,
	FAILED,
	SKIPPED,
	OUTCOME_COUNT
};

struct entry {
	const TTest *test;
	int count;
};

static GSList *entries, *final_checks;
static char *skip_reason; /* shared with the test's process: Check knows no skips */

void register_test(const TTest *test, int count)
{
	struct entry entry = { test, count };

	entries = g_slist_append(entries, g_memdup2(&entry, sizeof(entry)));
}

void after_test(void (*check)(void))
{
	final_checks = g_slist_prepend(final_checks, (void *)check);
}

void skip_test(const char *reason)
{
	g_strlcpy(skip_reason, reason, REASON_SIZE);
	_exit(0);
}

static void run_final_checks(void)
{
	for (GSList *check = final_checks; check; check = check->next)
		((void (*)(void))check->data)();
}

void cut_test_short(const char *reason)
{
	run_final_checks();
	skip_test(reason);
}

/* As a subreaper we inherit whatever the test left, even outside its process group. */
static void kill_leftovers(void)
{
	g_autofree char *list = g_strdup_printf("/proc/self/task/%d/children", getpid());

	do {
		g_autofree char *pids = nullptr;
		char *at;

		if (!g_file_get_contents(list, &pids, nullptr, nullptr))
			return;
		for (long pid = strtol(pids, &at, 10); pid > 0; pid = strtol(at, &at, 10))
			kill((pid_t)pid, SIGKILL);
	} while (wait(nullptr) > 0);
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
			int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
	return remove(path);
}

/* The test works in a folder of its own, so that it may list it and find only its files. */
static char *enter_scratch(void)
{
	char *scratch = g_dir_make_tmp("tracedd-test-XXXXXX", nullptr);
	g_autofree char *sockets = g_build_filename(scratch, "run", nullptr);
	g_autofree char *work = g_build_filename(scratch, "work", nullptr);

	if (!scratch || g_mkdir_with_parents(work, 0700) < 0 || chdir(work) < 0)
		g_error("cannot make a scratch folder in %s", g_get_tmp_dir());
	g_setenv("TEST_SCRATCH", scratch, true);
	g_setenv("TRACEDD_DIR", sockets, true);
	return scratch;
}

static SRunner *run_in_check(const TTest *test, int index)
{
	Suite *suite = suite_create(test->file);
	TCase *tcase = tcase_create(test->name);
	SRunner *runner = srunner_create(suite);

	tcase_add_checked_fixture(tcase, nullptr, run_final_checks);
	tcase_set_timeout(tcase, TIME_LIMIT_SECONDS);
	tcase_add_loop_test(tcase, test, index, index + 1);
	suite_add_tcase(suite, tcase);
	srunner_run_all(runner, CK_SILENT);
	kill_leftovers();
	return runner;
}

static enum outcome run_test(const struct entry *entry, int index)
{
	g_autofree char *scratch = enter_scratch();
	g_autofree char *name = entry->count > 1
					? g_strdup_printf("%s[%d]", entry->test->name, index)
					: g_strdup(entry->test->name);
	gint64 start = g_get_monotonic_time();
	SRunner *runner = run_in_check(entry->test, index);
	g_autofree TestResult **results = srunner_results(runner);
	enum outcome outcome = srunner_ntests_failed(runner) ? FAILED
			       : *skip_reason                ? SKIPPED
							     : PASSED;

	if (outcome == FAILED)
		printf("FAIL %s: %s:%d: %s\n", name, tr_lfile(results[0]), tr_lno(results[0]),
		       tr_msg(results[0]));
	else if (outcome == SKIPPED)
		printf("SKIP %s: %s\n", name, skip_reason);
	else if (g_getenv("VERBOSE"))
		printf("pass %s (%.2f s)\n", name, (double)(g_get_monotonic_time() - start) / 1e6);

	if (outcome == FAILED && g_getenv("KEEP"))
		printf("     its files are in %s\n", scratch);
	else
		nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	(void)fflush(stdout);
	*skip_reason = '\0';
	srunner_free(runner);
	return outcome;
}

static void prepare_environment(void)
{
	g_autofree char *path = g_strconcat(
		TEST_BUILD "/bin:" TEST_BUILD "/tests/programs:", g_getenv("PATH"), nullptr);

	g_setenv("PATH", path, true);
	g_setenv("LC_ALL", "C.UTF-8", true);
	g_unsetenv("TRACEDD_BUFFER");
	/* On a loaded machine even a healthy daemon can miss the default of 50 ms. */
	g_setenv("TRACEDD_WAIT_MS", "60000", true);
	g_setenv("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1", false);
}

int main(int argc, char **argv)
{
	int totals[OUTCOME_COUNT] = {};

	skip_reason = mmap(nullptr, REASON_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			   -1, 0);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	check_set_max_msg_size(2 * BUFSIZ);
	prepare_environment();

	for (GSList *link = entries; link; link = link->next) {
		const struct entry *entry = link->data;

		if (argc > 1 && !g_pattern_match_simple(argv[1], entry->test->name))
			continue;
		for (int index = 0; index < entry->count; index++)
			totals[run_test(entry, index)]++;
	}
	printf("%d passed, %d failed, %d skipped\n", totals[PASSED], totals[FAILED],
	       totals[SKIPPED]);
	return totals[FAILED] > 0;
}
