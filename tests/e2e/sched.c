/* What --sched records, and whose. */
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/control/wire.h"
#include "shm/socket.h"
#include "tests/support/forger.h"
#include "tests/support/isolation.h"
#include "tests/support/states.h"

/* Spans of those names that have time in no known state. */
#define NOT_COVERED(names)                                                                \
	"SELECT name FROM slice s WHERE name IN (" names ") AND dur != (SELECT total(ns)" \
	" FROM span_state WHERE id = s.id AND state != 'x')"

static int allowed_cpu(bool last)
{
	cpu_set_t allowed;
	int found = -1;

	ck_assert_int_eq(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	for (unsigned cpu = 0; cpu < CPU_SETSIZE && (last || found < 0); cpu++)
		found = CPU_ISSET(cpu, &allowed) ? (int)cpu : found;
	return found;
}

TEST(record_shows_running_sleeping_and_preempted_on_the_right_cpu)
{
	int first = allowed_cpu(false), last = allowed_cpu(true);

	require_switches();
	shell_ok("tracectl record --sched -o out switcher sleep:20 cpu:%d spin:10 cpu:%d crowd:30"
		 " counted:200 recurse:5 aside:2",
		 first, last);
	assert_trace(
		"out", STATES_ARE_SOUND, SAME_SPLIT_AS_REPORT("out"),
		NOT_COVERED("'sleep', 'spin', 'crowd', 'counted', 'level', 'echo'"), "",
		"SELECT name || ' ' || state FROM span_state WHERE name IN ('sleep', 'crowd')"
		" AND state = iif(name = 'sleep', 'S', 'R+') GROUP BY 1",
		"crowd R+\nsleep S",
		"SELECT count(*) FROM span_state WHERE name = 'spin' AND state = 'S'", "0",
		"SELECT DISTINCT name || ' ' || cpu FROM span_state WHERE state = 'Running'"
		" AND name IN ('spin', 'crowd') ORDER BY ts",
		formatted("spin %d\ncrowd %d", first, last),
		/* The CPU tracks say the same as the thread's. */
		"SELECT count(*) FROM (SELECT ts, dur, cpu, utid FROM thread_state WHERE utid != 0"
		" AND state = 'Running' EXCEPT SELECT ts, dur, cpu, utid FROM sched)",
		"0",
		/* The kernel's own count was taken inside the one span and around the other. */
		"WITH off(name, n) AS (SELECT name, count(*) FROM span_state"
		"  WHERE state IN ('S', 'R+') GROUP BY name)"
		"SELECT value + 0 >= 200 AND value + 0 BETWEEN (SELECT n FROM off WHERE name = "
		"'inner')"
		" AND (SELECT n FROM off WHERE name = 'counted') FROM argument WHERE key = "
		"'switches'",
		"1",
		/* The rival wrote no event. */
		"SELECT count(DISTINCT utid) FROM thread_state WHERE utid != 0", "2");
}

TEST(start_covers_threads_that_were_there_and_all_that_come_later)
{
	struct child *old;

	require_switches();
	start_daemon("");
	old = start_switcher("");
	ask(old, "park:2");
	shell_ok("tracectl start --sched -o out");
	ask(old, "sleep:2");
	ask(old, "threads:3");
	ask(old, "orphan:2");
	/* A daemon holds a new program back for only so long. */
	shell_ok("switcher fork:100 exec:100");
	shell_ok("tracectl stop");

	assert_trace("out", STATES_ARE_SOUND, SAME_SPLIT_AS_REPORT("out"),
		     NOT_COVERED("'threads', 'nap', 'heir'"), "",
		     "SELECT name || ' ' || count(DISTINCT id) FROM span_state WHERE state = 'S'"
		     " AND name IN ('nap', 'heir', 'child', 'sleep') GROUP BY name",
		     "child 1\nheir 1\nnap 4\nsleep 2",
		     "SELECT count(*) FROM thread WHERE utid != 0 AND upid IS NULL", "0");
}

TEST(record_covers_new_processes_from_their_first_event)
{
	static const char *const names[] = { "fork", "child", "nap", "sleep" };

	require_switches();
	shell_ok("tracectl record --sched -o out sh -c 'switcher fork:1 threads:20 exec:1; true'");
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		struct span_split split = report_split("out", names[i]);

		ck_assert_msg(split.unknown == 0 && split.sleeping > 0, "%s", names[i]);
	}
}

TEST(thread_that_never_switches_has_the_state_that_it_was_found_in)
{
	struct child *switcher;

	require_switches();
	start_daemon("");
	switcher = start_switcher("");
	ask(switcher, "hog:0");
	shell_ok("tracectl start --sched && tracectl clear");
	wait_until(g_str_equal(ask_status(".sessions[0].events > 10"), "true"));
	shell_ok("tracectl stop -o out");
	ck_assert_uint_eq(report_split("out", "hogging").unknown, 0);
	ck_assert_uint_eq(report_split("out", "hogging").sleeping, 0);
}

TEST(threads_in_a_container_get_their_states)
{
	require_switches();
	require_containers();
	shell_ok("tracectl record --sched -o out " IN_CONTAINER "switcher threads:3");
	ck_assert_uint_eq(report_split("out", "nap").unknown, 0);
	ck_assert_uint_gt(report_split("out", "nap").sleeping, 0);
}

TEST(other_sessions_get_no_states)
{
	require_switches();
	start_daemon("");
	shell_ok("tracectl start -s plain && tracectl start -s a --sched &&"
		 " tracectl start -s b --sched && switcher sleep:100");
	ck_assert_str_eq(ask_status("[.sessions[] | .events, .sched.switches > 0]"),
			 "[2,false,2,true,2,true]");
	shell_ok("tracectl stop -s plain -o plain");
	assert_lacks(shell_ok("tracectl report plain").out, "SLEEPING");
}

/* ---- Users ---- */

static struct child *start_unprivileged_daemon(void)
{
	require_switches();
	admit_other_users();
	shell_ok("install -d -o %d \"$TRACEDD_DIR\" && cp '" TEST_BUILD "/bin/tracedd' '" TEST_BUILD
		 "/tests/programs/without_perf_events' .",
		 CAROL);
	return start_daemon_under(AS(CAROL) "./without_perf_events kill env PATH=.", "");
}

TEST(daemon_needs_no_privilege_and_a_user_sees_only_their_own_threads)
{
	struct child *alice, *bob;

	start_unprivileged_daemon();
	alice = start_switcher(AS(ALICE));
	bob = start_switcher(AS(BOB));
	shell_ok(AS(ALICE) "tracectl start --sched && " AS(BOB) "tracectl start --sched");
	shell_ok("tracectl start --sched");
	ask(bob, "pingpong:100");
	ask(alice, "sleep:2");
	ask(bob, "pingpong:100");

	shell_ok(AS(ALICE) "tracectl stop -o alices && tracectl stop -o roots");
	assert_trace("alices", SAME_SPLIT_AS_REPORT("alices"),
		     "SELECT tid FROM thread WHERE utid != 0", formatted("%d", alice->pid));
	ck_assert_uint_gt(report_split("roots", "sleep").sleeping, 0);
	ck_assert_uint_gt(report_split("roots", "pingpong").running, 0);
}

TEST(group_member_gets_anothers_events_but_is_told_that_it_gets_no_states)
{
	struct child *bob;
	const char *said;

	require_switches();
	admit_other_users();
	enter_private_mounts();
	shell_ok("echo tracedd:x:%d: >group && mount --bind group /etc/group", CAROL);
	start_daemon("");
	bob = start_switcher(AS(BOB));
	said = shell_ok("setpriv --reuid %d --regid %d --groups %d tracectl start --sched", ALICE,
			ALICE, CAROL)
		       .err;
	assert_contains(said, formatted("refused process %d: it is another user's", bob->pid));
	assert_contains(said, "--cpu-time");
	ask(bob, "sleep:1");
	ck_assert_str_eq(
		ask_status(".sessions[0] | [.events, .sched.switches, .sched.processes_unwatched]"),
		"[2,0,1]");
}

/* ---- Refusals ---- */

static const char *const refused[] = {
	"refuse tracectl record --sched -o out touch ran",
	"kill tracectl record --sched -o out touch ran",
	"refuse tracectl start --sched -o out",
	"kill tracectl start --sched",
};

TEST_EACH(refusal_names_the_setting_and_the_alternative_and_changes_nothing, refused)
{
	struct result result;

	start_daemon("");
	write_file("out", "precious");
	result = shell("ulimit -c 0; without_perf_events %s", refused[_i]);
	ck_assert_int_eq(result.status, 1);
	assert_contains(result.err, "seccomp");
	assert_contains(result.err, "kernel.perf_event_paranoid");
	assert_contains(result.err, "--cpu-time");
	ck_assert_str_eq(read_file("out", nullptr), "precious");
	ck_assert(!g_file_test("ran", G_FILE_TEST_EXISTS));
	ck_assert_str_eq(ask_status(".sessions"), "[]");
}

TEST(refusal_by_a_paranoid_kernel_gives_the_present_value)
{
	struct result result;

	enter_private_mounts();
	write_file("level", "3\n");
	shell_ok("mount --bind level /proc/sys/kernel/perf_event_paranoid");
	result = shell("without_perf_events deny tracectl record --sched -o out true");
	ck_assert_int_eq(result.status, 1);
	assert_contains(result.err, "kernel.perf_event_paranoid to be 2 or less, and it is 3;");
	assert_contains(result.err, "--cpu-time");
}

TEST(process_with_too_many_threads_for_the_limit_on_files_is_named)
{
	struct child *switcher;
	const char *said;

	require_switches();
	start_daemon("");
	switcher = start_switcher("");
	ask(switcher, "park:100");
	said = shell_ok("ulimit -n $((50 * $(nproc --all))) && tracectl start --sched").err;
	assert_contains(said, formatted("refused process %d", switcher->pid));
	assert_contains(said, "ulimit -Hn");
}

TEST(alternative_works_where_the_kernel_refuses)
{
	assert_contains(shell_ok("without_perf_events kill tracectl record --cpu-time -o out"
				 " switcher spin:1")
				.err,
			"2 events");
}

TEST(user_without_locked_memory_is_told_which_setting_to_raise)
{
	struct result result = {};

	start_unprivileged_daemon();
	for (int i = 0; i < 30 && result.status == 0; i++)
		result = shell(AS(ALICE) "prlimit --memlock=0 tracectl start --sched -b 1M -s s%d",
			       i);
	if (result.status == 0)
		skip_test("the kernel allows much locked memory");
	assert_contains(result.err, "kernel.perf_event_mlock_kb");
	assert_contains(result.err, "--cpu-time");
}

TEST(json_is_refused_since_it_has_no_room_for_states)
{
	struct result result = shell("tracectl record --sched -o out.json true");

	ck_assert_int_eq(result.status, 2);
	assert_contains(result.err, "JSON has no room");
}

/* ---- Faults ---- */

/* With autogroups, each session gets a fair share of the CPUs, however many threads it has. */
TEST(private_daemon_does_not_compete_as_one_of_the_commands_threads)
{
	assert_contains(shell_ok("tracectl record -o out sh -c 'for child in $(cat "
				 "/proc/$PPID/task/*/children); do"
				 " read -r pid name _ _ _ session _ </proc/$child/stat; echo $name "
				 "$((pid - session)); done'")
				.out,
			"(tracedd) 0\n");
}

/* Returns the process that serves it, which is the test's newest child. */
static pid_t start_session(void)
{
	const char *children;

	ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
	shell_ok("tracectl start --sched");
	children = g_strchomp(read_file("/proc/thread-self/children", nullptr));
	children = strrchr(children, ' ') + 1;
	ck_assert_str_eq(read_file(formatted("/proc/%s/comm", children), nullptr),
			 "tracectl-sched\n");
	return (pid_t)strtol(children, nullptr, 10);
}

static void await_success(pid_t pid)
{
	int status;

	ck_assert_int_eq(waitpid(pid, &status, 0), pid);
	ck_assert_int_eq(status, 0);
}

TEST(nothing_is_left_behind_by_a_stop_or_by_the_daemons_end)
{
	struct child *daemon;
	unsigned descriptors;
	pid_t server;

	require_switches();
	daemon = start_daemon("");
	ask(start_switcher(""), "park:3");
	shell_ok("tracectl start -o /dev/null && tracectl stop");
	descriptors = count_descriptors(daemon);

	server = start_session();
	shell_ok("tracectl stop");
	await_success(server);
	wait_until(count_descriptors(daemon) <= descriptors);
	assert_lacks(read_file(formatted("/proc/%d/maps", daemon->pid), nullptr), "perf_event");

	shell_ok("tracectl clear");
	server = start_session();
	finish_with(daemon, SIGKILL);
	await_success(server);
}

TEST(session_goes_on_without_states_if_their_server_is_killed)
{
	struct child *switcher;
	pid_t server;

	require_switches();
	start_daemon("");
	switcher = start_switcher("");
	server = start_session();
	ask(switcher, "sleep:2");
	ck_assert_str_eq(ask_status(".sessions[0].sched.error"), "null");
	kill(server, SIGKILL);
	wait_until(!g_str_equal(ask_status(".sessions[0].sched.error"), "null"));
	ask(switcher, "recurse:1");

	assert_contains(shell_ok("tracectl stop -o out").err, "thread states are unknown since");
	ck_assert_uint_eq(report_split("out", "sleep").unknown, 0);
	ck_assert_uint_eq(report_split("out", "level").unknown, report_split("out", "level").total);
}

TEST(file_that_poses_as_a_ring_is_never_mapped)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	Control__Request request = CONTROL__REQUEST__INIT;
	Control__Watching message = CONTROL__WATCHING__INIT;
	Control__Watching__Ring ring = CONTROL__WATCHING__RING__INIT;
	struct child *daemon;
	int socket;

	require_switches();
	daemon = start_daemon("");
	kill(start_session(), SIGKILL);
	wait_until(!g_str_equal(ask_status(".sessions[0].sched.error"), "null"));

	request.version = CONTROL_VERSION;
	request.command = CONTROL__REQUEST__COMMAND__WATCH;
	wire_frame(bytes, &request.base);
	socket = forger_connect(SOCKET_CONTROL, 0);
	ck_assert_int_gt(socket_send(socket, bytes->data, bytes->len, -1), 0);

	/* It is empty, so reading it would raise SIGBUS. */
	ring.size = (uint64_t)getpagesize();
	message.ring = &ring;
	wire_frame(g_byte_array_set_size(bytes, 0), &message.base);
	ck_assert_int_gt(socket_send(socket, bytes->data, bytes->len, memfd_create("poser", 0)), 0);
	wait_until(strstr(ask_status(".sessions[0].sched.error"), "could not map"));
	assert_lacks(read_file(formatted("/proc/%d/maps", daemon->pid), nullptr), "poser");
}

TEST(frozen_server_holds_up_no_program_and_no_command)
{
	pid_t server;

	require_switches();
	start_daemon("");
	server = start_session();
	kill(server, SIGSTOP);
	shell_ok("TRACEDD_WAIT_MS=3600000 switcher sleep:1");
	ck_assert_uint_eq(summary_count(shell_ok("tracectl stop -o out").err, "events"), 2);
	kill(server, SIGCONT);
	await_success(server);
}

TEST(records_lost_by_a_program_that_never_runs_again_are_counted_too)
{
	struct child *daemon, *switcher;

	require_switches();
	if (strtol(shell_ok("uname -r").out, nullptr, 10) < 6)
		skip_test("the kernel counts only in the ring");
	daemon = start_daemon("");
	switcher = start_switcher("");
	shell_ok("tracectl start --sched");
	freeze(daemon);
	ask(switcher, "pingpong:10000");
	finish(switcher);
	thaw(daemon);
	shell_ok("tracectl stop");
	wait_until(g_str_equal(ask_status(".sessions[0].sched | .lost + 2 * .switches > 39900"),
			       "true"));
	ck_assert_str_eq(ask_status(".sessions[0].sched.error"), "null");
}

TEST(lost_records_are_counted_and_their_time_is_unknown)
{
	struct child *daemon, *switcher;
	uint64_t lost, kept_records;
	const char *count;

	require_switches();
	daemon = start_daemon("");
	switcher = start_switcher("");
	shell_ok("tracectl start --sched");
	freeze(daemon);
	ask(switcher, "counted:10000");
	thaw(daemon);
	ck_assert_str_eq(ask_status(".sessions[0].sched.lost > 0"), "true");
	ask(switcher, "sleep:1");
	ask(switcher, "recurse:2");

	count = ask_status(".sessions[0].sched.lost");
	assert_contains(shell_ok("tracectl status").out, count);
	assert_contains(shell_ok("tracectl stop -o out").err, formatted("--sched: %s ", count));
	assert_contains(shell_ok("tracectl report out").err, "context switches were lost");
	assert_contains(shell_ok("tracectl report out").out, "UNKNOWN");
	ck_assert_uint_gt(report_split("out", "counted").unknown, 0);
	ck_assert_uint_eq(report_split("out", "level").unknown, 0);

	/* Each round trip takes two switches at least, and each of those two records. */
	lost = g_ascii_strtoull(count, nullptr, 10);
	kept_records = 2 * g_ascii_strtoull(ask_status(".sessions[0].sched.switches"), nullptr, 10);
	ck_assert_uint_ge(kept_records + lost, 4 * 10000 - 10);
	assert_trace("out", STATES_ARE_SOUND, SAME_SPLIT_AS_REPORT("out"),
		     "SELECT sum(value) FROM argument JOIN event ON id = slice_id"
		     " WHERE name = 'tracedd: switches lost'",
		     count, "SELECT count(*) > 0 FROM stats WHERE severity = 'data_loss' AND value",
		     "1");
}
