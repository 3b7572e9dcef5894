/* The samples of the README and the manual run as they are written, and their links lead somewhere.
 */
#include <glob.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/guest.h"
#include "tests/support/install.h"
#include "tests/support/isolation.h"

#define FENCE "(?ms)^```(\\w*)\\n(.*?)^```$"
#define MATCHES_FOREACH(match, pattern, text)                                         \
	for (GMatchInfo * (match) = find(pattern, text); g_match_info_matches(match); \
	     g_match_info_next(match, nullptr))

static GSList *searches; /* keeps them reachable for LeakSanitizer */

static GMatchInfo *find(const char *pattern, const char *text)
{
	GMatchInfo *match;

	g_regex_match(g_regex_new(pattern, 0, 0, nullptr), text, 0, &match);
	searches = g_slist_prepend(searches, match);
	return match;
}

static const char *part(const GMatchInfo *match, int number)
{
	return kept(g_match_info_fetch(match, number));
}

static const char *replaced(const char *text, const char *pattern, const char *replacement)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, nullptr);

	return kept(g_regex_replace(regex, text, -1, 0, replacement, 0, nullptr));
}

static char **pages(void)
{
	static glob_t found;

	ck_assert_int_eq(glob(TEST_SOURCE "/{*.md,docs/*.md}", GLOB_BRACE, nullptr, &found), 0);
	return found.gl_pathv;
}

/* Stands in for a reader who presses Ctrl-C once a command that waits for it has seen a program. */
static void interrupt_foreground_sessions(void)
{
	const char *names = shell("tracectl status --json | jq -r '.sessions[].name'").out;

	MATCHES_FOREACH(match, "(?m)^(?:record|top|tail)-(\\d+)$", names) {
		shell_ok("../given/app && kill -INT %s", part(match, 1));
		wait_until(shell("kill -0 %s", part(match, 1)).status != 0);
	}
}

static bool has_exited(const struct child *child)
{
	siginfo_t info = {};

	ck_assert_int_eq(waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT), 0);
	return info.si_pid != 0;
}

static void run_commands(const char *page, const char *commands)
{
	struct child *child;
	struct result result;

	write_file("../sample", commands);
	child = start_child("bash -c '. " TEST_SOURCE
			    "/tests/e2e/manual/shell; . ../sample' >../out");
	for (; !has_exited(child); g_usleep(50000))
		interrupt_foreground_sessions();
	result = finish(child);
	ck_assert_msg(result.status == 0, "in %s:\n%s\n%.2000s", page, commands, result.err);
}

/* A whole program becomes the app.c of the commands that follow it. */
static void compile(const char *code)
{
	const char *file = strstr(code, "main(") ? "app.c" : "part.c";

	write_file(file, code);
	shell_ok("cc -Wall -Wextra -Werror -fsyntax-only %s", file);
}

static unsigned run_samples(const char *page)
{
	unsigned count = 0;

	MATCHES_FOREACH(match, FENCE, read_file(page, nullptr)) {
		const char *language = part(match, 1), *sample = part(match, 2);

		if (g_str_equal(language, "sh")) {
			run_commands(page, sample);
		} else if (g_str_equal(language, "c")) {
			compile(sample);
		} else if (g_str_equal(language, "json")) {
			write_file("../sample", sample);
			shell_ok("jq -e . ../sample");
		} else {
			ck_assert_msg(*language == '\0', "%s has a sample in %s", page, language);
			continue;
		}
		count++;
	}
	return count;
}

TEST(every_sample_runs_as_written)
{
	unsigned count = 0;

	skip_if_sanitized();
	enter_guest();
	run_make("install");
	g_setenv("TEST_SOURCE", TEST_SOURCE, true);
	g_setenv("TEST_BUILD", TEST_BUILD, true);
	shell_ok("systemd-sysusers && systemctl start tracedd.socket && mkdir given && cd given &&"
		 " sh -e \"$TEST_SOURCE/tests/e2e/manual/given\"");

	for (char **page = pages(); *page; page++) {
		shell_ok("cp -a given page");
		ck_assert_int_eq(chdir("page"), 0);
		count += run_samples(*page);
		ck_assert_int_eq(chdir(".."), 0);
		shell_ok("rm -r page && systemctl stop 'tracedd-*' tracedd &&"
			 " systemctl reset-failed");
	}
	ck_assert_uint_gt(count, 25);
}

static bool has_anchor(const char *page, const char *anchor)
{
	MATCHES_FOREACH(match, "(?m)^#+ (.*)$", replaced(read_file(page, nullptr), FENCE, "")) {
		const char *words = replaced(part(match, 1), "[^\\w -]", "");

		if (g_ascii_strcasecmp(replaced(words, " ", "-"), anchor) == 0)
			return true;
	}
	return false;
}

TEST(every_link_leads_somewhere)
{
	unsigned count = 0;

	for (char **page = pages(); *page; page++) {
		const char *folder = kept(g_path_get_dirname(*page));

		MATCHES_FOREACH(match, "\\]\\((?!https:)([^)#]*)#?([^)]*)\\)",
				read_file(*page, nullptr)) {
			const char *file = part(match, 1), *anchor = part(match, 2);
			const char *path = *file ? formatted("%s/%s", folder, file) : *page;

			ck_assert_msg(access(path, F_OK) == 0 &&
					      (!*anchor || has_anchor(path, anchor)),
				      "%s links to %s#%s", *page, file, anchor);
			count++;
		}
	}
	ck_assert_uint_gt(count, 50);
}
