/* Events as they happen: `tracectl tail`, and the kernel's trace_marker. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/puppet.h"

static struct child *start_tail(const char *options, struct child **ret_puppet)
{
	struct child *tail;

	start_daemon("");
	*ret_puppet = start_puppet("");
	tail = start_child("tracectl tail %s", options);
	wait_until(ask_number(*ret_puppet, "enabled app"));
	return tail;
}

TEST(tail_prints_each_event_while_the_program_is_idle)
{
	struct child *puppet, *tail = start_tail("-c app", &puppet);
	const char *line;

	ask(puppet, "name-process shop; instant db unseen; instant app checkout items=3");
	line = hear(tail);
	assert_contains(line, "shop");
	assert_contains(line, "checkout");
	assert_contains(line, "items=3");
	ask(puppet, "begin app payment");
	assert_contains(hear(tail), "payment");
	ask(puppet, "end app");
	assert_contains(hear(tail), "payment");

	ck_assert_int_eq(finish_with(tail, SIGINT).status, 0);
	ck_assert_str_eq(ask(puppet, "enabled app"), "0");
}

TEST(tail_prints_one_json_object_a_line)
{
	struct child *puppet, *tail = start_tail("--json", &puppet);
	uint64_t tid = ask_number(puppet, "name-process shop; thread 1; name-thread clerk; tid");
	const char *before = ask(puppet, "now; sleep 1; instant app checkout items=3; sleep 1");
	const char *after = ask(puppet, "now");

	write_file("line", hear(tail));
	require_tool("jq");
	ck_assert_str_eq(shell_ok("jq -c '[.type, .category, .name, .process, .thread, .pid, .tid,"
				  " .args, .time_ns > %s and .time_ns < %s]' line",
				  before, after)
				 .out,
			 formatted("[\"instant\",\"app\",\"checkout\",\"shop\",\"clerk\",%d,%d,"
				   "{\"items\":3},true]\n",
				   puppet->pid, (int)tid));
}

static const char *const forms[] = { "", "--json" };

TEST_EACH(tail_keeps_awkward_text_harmless_and_on_its_line, forms)
{
	struct child *puppet, *tail = start_tail(formatted("-c app,text %s", forms[_i]), &puppet);

	shell_ok("awkward_values");
	for (int count = 0; count < 7; count++) {
		const char *line = hear(tail);

		assert_contains(line, "value");
		assert_lacks(line, "\033");
		ck_assert_msg(g_utf8_validate(line, -1, nullptr), "not UTF-8: %s", line);
	}
	ck_assert_str_eq(finish_with(tail, SIGINT).out, "");
}

TEST(tail_ends_its_session_when_its_reader_goes)
{
	struct child *puppet, *tail = start_tail("| head -n 1", &puppet);

	wait_until(ask_number(puppet, "instant app again; enabled app") == 0);
	assert_contains(finish(tail).out, "again");
}

/* An instance belongs to the kernel and outlives the mount, so it is removed before any assertion.
 */
static void make_tracefs_instance(void)
{
	const char *instance = formatted("tracefs/instances/tracedd-test-%d", getpid());

	if (unshare(CLONE_NEWNS) < 0 ||
	    mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) < 0 ||
	    mkdir("tracefs", 0700) < 0 || mount("none", "tracefs", "tracefs", 0, nullptr) < 0 ||
	    mkdir(instance, 0700) < 0)
		skip_test(formatted("no tracefs instance of our own: %s", g_strerror(errno)));
	g_setenv("TRACEDD_TRACEFS", instance, true);
}

TEST(systrace_also_writes_atrace_lines_to_the_marker)
{
	struct result result;
	int pid;

	make_tracefs_instance();
	result = shell(
		"tracectl record --systrace -o out.pftrace puppet 'tid; begin app outer'"
		" 'instant app moment; counter app queue value=7; end app'"
		" 'async-begin app request 5; async-end app request 5';"
		"status=$?; cp $TRACEDD_TRACEFS/trace marks; rmdir $TRACEDD_TRACEFS; exit $status");
	ck_assert_msg(result.status == 0, "%s", result.err);
	ck_assert_uint_eq(summary_count(result.err, "events"), 6);
	pid = (int)number_in(lines_of(result.out)[0]);
	assert_trace("marks",
		     formatted("SELECT name || ' ' || state FROM event"
			       " WHERE pid = %d ORDER BY ts, id",
			       pid),
		     "outer whole\nmoment whole\nrequest whole",
		     "SELECT name || ' ' || value FROM counter"
		     " JOIN process_counter_track t ON t.id = track_id",
		     "queue 7.0");
}
