/* Programs as they really are: each keeps running and keeps its events. See also library.c. */
#include <signal.h>

#include "tests/support/isolation.h"
#include "tests/support/puppet.h"

#define RECORD "tracectl record -o out.pftrace "
#define STORY "SELECT printf('%s %d %s %s', process, depth, name, state) FROM event ORDER BY ts, id"

static void assert_summary(const char *summary, unsigned events)
{
	ck_assert_msg(summary_count(summary, "events") == events, "not %u: %s", events, summary);
	assert_contains(summary, " 0 lost");
}

TEST(thousands_of_live_threads_each_keep_their_events)
{
	start_daemon("");
	assert_summary(
		shell_ok("tracectl start 2>&1 && habits live-threads 3000 && tracectl stop -o out")
			.err,
		9000);
	assert_trace("out",
		     "SELECT printf('%s %d %s %d %d', name, depth, state, count(*),"
		     " count(DISTINCT tid)) FROM event GROUP BY name, depth, state",
		     "life 0 whole 3000 3000\ntogether 1 whole 3000 3000");
}

/* More than a region has slots, so that each must be used again. */
TEST(tens_of_thousands_of_short_threads_each_keep_their_events)
{
	/* trace_processor takes several seconds over so many threads. */
	assert_summary(shell_ok("tracectl record -o out.json habits short-threads 20000").err,
		       20000);
	require_tool("jq");
	ck_assert_str_eq(
		shell_ok("jq '[.[] | select(.name == \"life\").args.n] == [range(20000)]' out.json")
			.out,
		"true\n");
	ck_assert_str_eq(shell_ok("grep -o '\"n=[0-9]*\"' out.json | sort -u | wc -l").out,
			 "20000\n");
}

TEST(threads_with_a_reused_id_stay_apart)
{
	require_containers();
	if (shell(IN_CONTAINER "sh -c 'echo 9 >/proc/sys/kernel/ns_last_pid'").status != 0)
		skip_test("a pid namespace may not choose its next id here");

	assert_summary(shell_ok(IN_CONTAINER RECORD "habits reused-ids 1000").err, 1000);
	assert_trace("out.pftrace",
		     "SELECT count(DISTINCT track_id) FROM event WHERE depth = 0 AND args = thread",
		     "1000", "SELECT count(DISTINCT tid) < 100 FROM event", "1");
}

TEST(fifty_thousand_sites_fit_since_the_later_ones_go_without_their_folder)
{
	assert_summary(shell_ok(RECORD "habits deep-sites 50000").err, 50000);
	assert_trace("out.pftrace",
		     "SELECT length(string_value) FROM args WHERE key = 'source.file_name'"
		     " GROUP BY 1 HAVING count(*) > 15000",
		     "6\n188");
}

/* One fills the table's bytes, and the other its ids. */
static const struct {
	const char *habit;
	unsigned sites, least_kept;
} crowds[] = { { "deep-sites", 120000, 100000 }, { "many-keys", 4100, 4065 } };

TEST_EACH(sites_past_the_limit_lose_only_their_own_events, crowds)
{
	const char *summary =
		shell_ok(RECORD "habits %s %u", crowds[_i].habit, crowds[_i].sites).err;
	uint64_t kept = summary_count(summary, "events");

	ck_assert_uint_ge(kept, crowds[_i].least_kept);
	ck_assert_uint_lt(kept, crowds[_i].sites);
	ck_assert_uint_eq(summary_count(summary, "lost"), crowds[_i].sites - kept);
}

TEST(five_hundred_live_processes_each_keep_their_events)
{
	assert_summary(shell_ok(RECORD "habits processes 500").err, 1000);
	assert_trace("out.pftrace",
		     "SELECT count(DISTINCT pid) || ' ' || count(DISTINCT args) FROM event"
		     " WHERE state = 'whole' AND process = 'habits'",
		     "500 500");
}

static const struct {
	const char *habit, *story, *processes;
} stories[] = {
	{ "vfork",
	  "habits 0 parent whole\nhabits 1 borrowed whole\npuppet 0 executed whole\n"
	  "habits 1 resumed whole\nhabits 0 borrowed whole\npuppet 0 executed whole\n"
	  "habits 0 resumed whole",
	  "3" },
	{ "posix_spawn", "habits 0 parent whole\npuppet 0 executed whole\nhabits 1 resumed whole",
	  "2" },
	{ "daemonize", "habits 0 launcher whole\nhabits 0 daemon whole", "2" },
	{ "reuse-descriptors",
	  "habits 0 before whole\nhabits 0 after whole\nhabits 0 thread whole\n"
	  "habits 0 child whole",
	  "2" },
	{ "cancel", "habits 0 cancelled whole\nhabits 0 after whole", "1" },
};

TEST_EACH(awkward_habit_costs_no_event, stories)
{
	shell_ok(RECORD "habits %s", stories[_i].habit);
	assert_trace("out.pftrace", STORY, stories[_i].story,
		     "SELECT count(DISTINCT pid) FROM event", stories[_i].processes);
}

TEST(first_event_may_come_from_a_crash_handler)
{
	struct result result = shell(RECORD "habits crash");

	ck_assert_int_eq(result.status, 128 + SIGKILL);
	assert_summary(result.err, 1);
}

#define COMPILE \
	TEST_CC " " TEST_CFLAGS " -D_GNU_SOURCE -pthread -I'" TEST_SOURCE "/client/include' "
#define SHARED "-L'" TEST_BUILD "/lib' -Wl,-rpath,'" TEST_BUILD "/lib' -ltracedd"
#define STATIC "'" TEST_BUILD "/lib/libtracedd.a'"

static const struct {
	const char *host, *plugin, *names;
} linkings[] = {
	{ SHARED, SHARED, "main,run,run,unload,run,run,unload" },
	{ "-DTRACEDD_DISABLE", SHARED, "run,run,unload,run,run,unload" },
	/* Two copies of the library at a time, and three in all. */
	{ STATIC, STATIC, "main,run,run,unload,run,run,unload" },
};

TEST_EACH(plugin_that_is_unloaded_before_the_dump_keeps_its_events, linkings)
{
	shell_ok(COMPILE "-shared -fPIC -o plugin.so '" TEST_SOURCE
			 "/tests/e2e/plugin/plugin.c' %s",
		 linkings[_i].plugin);
	shell_ok(COMPILE "-o host '" TEST_SOURCE "/tests/e2e/plugin/host.c' %s", linkings[_i].host);
	start_daemon("");
	shell_ok("tracectl start && ./host && tracectl stop -o out");
	assert_trace("out", ALL_NAMES, linkings[_i].names,
		     "SELECT DISTINCT args FROM event WHERE name = 'run'", "key=text",
		     "SELECT DISTINCT process || ' ' || state FROM event", "host whole",
		     "SELECT count(*) FROM process WHERE name = 'host'", "1",
		     "SELECT count(DISTINCT tid) FROM event", "3");
}

TEST(events_in_libc_functions_that_the_library_calls_are_left_out)
{
	if (strstr(TEST_CFLAGS, "-fsanitize"))
		skip_test("a sanitizer has its own versions of those functions");
	shell_ok(COMPILE "'" TEST_SOURCE "/tests/e2e/functions/own_libc.c' " SHARED);
	assert_summary(shell_ok(RECORD "./a.out").err, 7);
	assert_trace("out.pftrace", STORY,
		     "a.out 0 first whole\na.out 0 outer whole\na.out 1 inner whole\n"
		     "a.out 1 shut whole");
}

/* The file size limit leaves room for about a thousand sites. */
TEST(plugin_that_is_loaded_again_and_again_takes_no_more_room)
{
	shell_ok(COMPILE "-shared -fPIC -o plugin.so '" TEST_SOURCE
			 "/tests/e2e/plugin/plugin.c' " SHARED);
	assert_summary(shell_ok(RECORD "prlimit --fsize=400000 habits reload 2000").err, 6000);
	assert_trace("out.pftrace", "SELECT DISTINCT name || ' ' || args FROM event ORDER BY 1",
		     "run key=text\nunload ");
}

/* The memory that a process's region takes, whoever has touched it. */
static uint64_t region_kib(pid_t pid)
{
	return number_in(lines_of(shell_ok("du -Lk $(find /proc/%d/fd -lname '/memfd:tracedd*') |"
					   " cut -f1",
					   pid)
					  .out)[0]);
}

static struct child *start_locked(pid_t *ret_child)
{
	struct child *parent = start_child("habits mlockall");
	const char *answer = hear(parent);

	if (g_str_equal(answer, "refused"))
		skip_test("mlockall() is not allowed here");
	*ret_child = (pid_t)number_in(answer);
	return parent;
}

TEST(mlockall_does_not_make_the_whole_region_resident)
{
	struct child *parent;
	pid_t child;

	skip_if_sanitized();
	start_daemon("");
	parent = start_locked(&child);
	ck_assert_uint_le(region_kib(parent->pid), 128);
	ck_assert_uint_le(region_kib(child), 128);
	ck_assert_int_eq(finish(parent).status, 0);

	shell_ok("tracectl start");
	parent = start_locked(&child);
	ck_assert_uint_le(region_kib(child), 1024);
	ck_assert_int_eq(finish(parent).status, 0);
	assert_summary(shell_ok("tracectl stop").err, 2);
}

static const struct {
	const char *limit;
	bool is_on_memory, is_traced;
} limits[] = {
	{ "--fsize=300000", false, true }, { "--nofile=8", false, true },
	{ "--memlock=0", false, true },    { "--stack=131072", true, true },
	{ "--as=33554432", true, true },   { "--data=2097152", true, true },
	{ "--fsize=0", false, false }, /* no region fits */
	{ "--nofile=4", true, false }, /* the region gets the last one */
};

TEST_EACH(tight_limit_never_harms_the_program, limits)
{
	struct result result;

	if (limits[_i].is_on_memory)
		skip_if_sanitized();
	result = shell_ok(RECORD "prlimit %s puppet 'spans 20000'", limits[_i].limit);
	assert_summary(result.err, limits[_i].is_traced ? 40000 : 0);
}

/* Such a program goes to /run/tracedd, so the test has a /run of its own, with a daemon in it. */
TEST(setuid_program_does_not_trust_its_environment)
{
	const char *callers = formatted("%s", g_getenv("TRACEDD_DIR"));
	struct child *puppet, *daemon;

	admit_other_users();
	enter_private_mounts();
	if (g_str_has_prefix(callers, "/run/"))
		skip_test("TMPDIR is in /run");
	shell_ok("mount -t tmpfs -o mode=755 tmpfs /run");
	shell_ok(COMPILE "-O0 -o /run/puppet '" TEST_SOURCE "/tests/e2e/programs/puppet.c' " STATIC
			 " && chown %d /run/puppet && chmod 4755 /run/puppet",
		 BOB);

	start_daemon("");
	shell_ok(AS(ALICE) "tracectl start");
	g_setenv("TRACEDD_DIR", "/run/tracedd", true);
	daemon = start_daemon("");
	shell_ok("tracectl start && " AS(ALICE) "tracectl start");

	puppet = start_child(AS(ALICE) "env TRACEDD_DIR='%s' TRACEDD_BUFFER=32K /run/puppet",
			     callers);
	ask(puppet, "tid");
	settle();
	freeze(daemon);
	ask(puppet, "spans 20000");
	thaw(daemon);
	ck_assert_str_eq(ask_status("[.processes[].uid]"), formatted("[%d]", BOB));
	assert_summary(shell_ok("tracectl stop").err, 40000);
	assert_summary(shell_ok(AS(ALICE) "tracectl stop").err, 0);

	g_setenv("TRACEDD_DIR", callers, true);
	ck_assert_str_eq(ask_status("[.processes, .sessions[].events]"), "[[],0]");
}
