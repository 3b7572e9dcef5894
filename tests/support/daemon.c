#include "tests/support/daemon.h"

#include <signal.h>

static GSList *daemons;

void stop_daemon(struct child *daemon)
{
	struct result result = finish_with(daemon, SIGTERM);

	ck_assert_msg(result.status == 0, "tracedd ended with status %d\n%s", result.status,
		      result.err);
}

static void stop_remaining(void)
{
	for (GSList *link = daemons; link; link = link->next)
		if (!((struct child *)link->data)->reaped)
			stop_daemon(link->data);
}

struct child *start_daemon(const char *options)
{
	return start_daemon_under("", options);
}

struct child *start_daemon_under(const char *wrapper, const char *options)
{
	struct child *daemon = start_child("%s tracedd --ready-fd 3 %s 3>&1 >&2", wrapper, options);

	ck_assert_msg(fgetc(daemon->out) != EOF, "tracedd did not start\n%s", errors_of(daemon));
	if (!daemons)
		after_test(stop_remaining);
	daemons = g_slist_prepend(daemons, daemon);
	return daemon;
}

const char *ask_status(const char *filter)
{
	require_tool("jq");
	shell_ok("tracectl status --json >\"$TEST_SCRATCH/status\"");
	return g_strchomp(formatted("%s", shell_ok("jq -rc %s \"$TEST_SCRATCH/status\"",
						   (char *)kept(g_shell_quote(filter)))
						  .out));
}

uint64_t summary_count(const char *summary, const char *what)
{
	g_autoptr(GRegex) pattern = g_regex_new(formatted("(\\d+) %s", what), 0, 0, nullptr);
	g_autoptr(GMatchInfo) match = nullptr;

	if (!g_regex_match(pattern, summary, 0, &match))
		return 0;
	return g_ascii_strtoull(kept(g_match_info_fetch(match, 1)), nullptr, 10);
}

unsigned count_descriptors(const struct child *daemon)
{
	g_autoptr(GDir) list = g_dir_open(formatted("/proc/%d/fd", daemon->pid), 0, nullptr);
	unsigned count = 0;

	ck_assert_msg(list, "tracedd has ended\n%s", errors_of(daemon));
	while (g_dir_read_name(list))
		count++;
	return count;
}
