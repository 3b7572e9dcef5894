/* One party stops, dies or runs out of something; the others go on, and the counts stay true. */
#include <signal.h>
#include <sys/resource.h>

#include "tests/support/isolation.h"
#include "tests/support/puppet.h"
#include "tests/support/tally.h"

#define COUNTS "[.sessions[] | .events, .lost]"

/* It never pauses for long, so a signal finds it at any step of writing, handing over or losing. */
static struct child *start_busy(const char *buffer)
{
	struct child *busy = start_child(
		"env -u TRACEDD_WAIT_MS TRACEDD_BUFFER=%s busy tally 2 2000 50", buffer);

	hear(busy);
	return busy;
}

static void pause_at_random(void)
{
	g_usleep((gulong)g_random_int_range(0, 3000));
}

TEST(programs_killed_or_frozen_at_any_step_are_accounted_for)
{
	struct tally tally = { 0, 0 };
	const char *ring;

	start_daemon("");
	shell_ok("tracectl start -b 1M && tracectl start -s stream -o /dev/null");
	for (int i = 0; i < 30; i++) {
		struct child *busy = start_busy(i % 3 ? "32K" : "1M");

		pause_at_random();
		if (i % 2) {
			freeze(busy);
			settle();
			thaw(busy);
			pause_at_random();
		}
		finish_with(busy, SIGKILL);
		tally_add(&tally, "tally");
	}
	ring = shell_ok("tracectl stop -o out").err;
	assert_accounted(ring, tally);
	ck_assert_uint_eq(summary_total(shell_ok("tracectl stop -s stream").err),
			  summary_total(ring));
	ck_assert_str_eq(ask_status(".processes"), "[]");
	assert_trace("out", "SELECT count(*) FROM slice WHERE dur < -1", "0");
}

TEST(programs_killed_while_they_start_leave_nothing_behind)
{
	struct child *daemon = start_daemon("");
	unsigned descriptors;

	shell_ok("tracectl start");
	descriptors = count_descriptors(daemon);
	for (gulong us = 0; us < 3000; us += 30) {
		struct child *puppet = start_child("puppet");

		g_usleep(us);
		finish_with(puppet, SIGKILL);
	}
	shell_ok("puppet 'ticks 3'");
	ck_assert_str_eq(ask_status(COUNTS), "[3,0]");
	wait_until(count_descriptors(daemon) <= descriptors);
}

TEST(daemon_frozen_at_any_moment_accounts_for_every_event)
{
	struct child *daemon = start_daemon("");
	struct tally tally = { 0, 0 };

	shell_ok("tracectl start -b 1M");
	for (int i = 0; i < 4; i++) {
		struct child *busy;

		if (i % 2)
			freeze(daemon);
		busy = start_busy("64K");
		for (int n = 0; n < 15; n++) {
			thaw(daemon);
			pause_at_random();
			freeze(daemon);
			pause_at_random();
		}
		ck_assert_int_eq(finish(busy).status, 0);
		thaw(daemon);
		tally_add(&tally, "tally");
	}
	assert_accounted(shell_ok("tracectl stop -o out").err, tally);
	assert_trace("out",
		     "SELECT DISTINCT parent FROM event WHERE name = 'query' AND"
		     " parent != 'request'",
		     "");
}

TEST(annotation_of_a_span_whose_begin_was_lost_is_counted)
{
	struct child *daemon = start_daemon(""), *puppet = start_puppet("TRACEDD_BUFFER=32K");

	shell_ok("tracectl start -o out");
	freeze(daemon);
	ask(puppet, "ticks 5000; begin app lost");
	thaw(daemon);
	settle();
	ask(puppet, "annotate app n=1; end app");
	ck_assert_uint_eq(summary_total(shell_ok("tracectl stop").err), 5003);
}

TEST(daemon_killed_at_any_moment_harms_no_program_and_the_next_takes_over)
{
	struct child *busy = start_busy("256K");

	for (int i = 0; i < 8; i++) {
		struct child *daemon = start_daemon("");

		shell_ok("tracectl start -b 256K");
		wait_until(!g_str_equal(
			ask_status("[.processes[].problem // empty, .sessions[].events > 0]"),
			"[false]"));
		ck_assert_str_eq(ask_status("[.processes[] | .name, .problem]"), "[\"busy\",null]");
		if (i == 7)
			shell_ok("tracectl dump -o out");
		finish_with(daemon, SIGKILL);
	}
	ck_assert_int_eq(finish(busy).status, 0);
	assert_trace("out", "SELECT DISTINCT process FROM event WHERE name = 'request'", "busy");
}

static const char *const daemon_options[] = { "", "--no-io-uring" };

/* The dump is larger than a pipe, whose reader takes only its first byte. */
static struct child *start_stalled_dump(void)
{
	struct child *dump = start_child("tracectl dump -o -");

	ck_assert_int_ne(fgetc(dump->out), EOF);
	return dump;
}

TEST_EACH(dump_whose_tracectl_or_reader_goes_costs_only_itself, daemon_options)
{
	struct child *daemon = start_daemon(daemon_options[_i]), *dump;
	unsigned descriptors;

	shell_ok("tracectl start && puppet 'spans 100000' && tracectl dump -o /dev/null");
	wait_until(g_str_equal(ask_status(".processes"), "[]"));
	descriptors = count_descriptors(daemon);

	/* More than may run at once. finish() returns only when the daemon has closed the pipe. */
	for (int i = 0; i < 10; i++)
		finish_with(start_stalled_dump(), SIGKILL);
	shell_ok("tracectl dump -o - | head -c 1");

	dump = start_stalled_dump();
	shell_ok("puppet 'ticks 5'");
	ck_assert_uint_eq(summary_total(shell_ok("tracectl dump -o out").err), 200005);
	shell_ok("tracectl clear");
	ck_assert_uint_eq(summary_total(finish(dump).err), 200000);
	wait_until(count_descriptors(daemon) <= descriptors);
}

TEST(tracectl_killed_during_a_dump_leaves_the_old_file_and_the_buffer)
{
	struct child *dump;

	start_daemon("");
	shell_ok("tracectl start && puppet 'spans 1000000' && tracectl stop");
	write_file("out.json.gz", "old");
	dump = start_child("tracectl dump -o out.json.gz");
	while (shell("test -s partial-*").status != 0 && *errors_of(dump) == '\0')
		continue;
	if (finish_with(dump, SIGKILL).status == 0)
		skip_test("the dump was over before it could be killed");

	ck_assert_str_eq(read_file("out.json.gz", nullptr), "old");
	ck_assert_uint_eq(summary_total(shell_ok("tracectl dump -o /dev/null").err), 2000000);
}

TEST_EACH(stream_whose_reader_closes_its_pipe_ends_alone, daemon_options)
{
	struct child *puppet;

	start_daemon(daemon_options[_i]);
	puppet = start_puppet("");
	shell_ok("tracectl start && tracectl start -s piped -o - | head -c 1");
	wait_until(ask_number(puppet, "enabled bulk"));
	ask(puppet, "spans 50000");
	wait_until(g_str_equal(ask_status(".sessions[1].state"), "failed"));
	assert_contains(ask_status(".sessions[1].error"), "Broken pipe");
	ask(puppet, "spans 5");
	ck_assert_str_eq(ask_status(".sessions[0] | [.events, .lost]"), "[100010,0]");
}

static const struct {
	const char *options, *file;
} full_disks[] = { { "", "disk/out" }, { "--no-io-uring", "disk/out.json" } };

TEST_EACH(full_disk_ends_its_session_with_a_valid_file_and_no_other, full_disks)
{
	const char *file = full_disks[_i].file;
	struct result result;

	enter_private_mounts();
	shell_ok("mkdir disk && mount -t tmpfs -o size=200k tmpfs disk");
	start_daemon(full_disks[_i].options);
	shell_ok("tracectl start && tracectl start -s disk -o %s && puppet 'spans 50000'", file);

	result = shell("tracectl stop -s disk");
	ck_assert_int_eq(result.status, 1);
	assert_contains(result.err, "No space left");
	assert_contains(result.err, "valid trace");
	assert_trace(file, "SELECT count(*) > 500 FROM slice WHERE name = 'span'", "1");

	result = shell("tracectl dump -o disk/second");
	ck_assert_int_eq(result.status, 1);
	assert_contains(result.err, "No space left");
	ck_assert_str_eq(ask_status(COUNTS), "[100000,0]");
}

TEST(daemon_that_is_refused_io_uring_writes_all_the_same)
{
	struct child *daemon;

	if (shell("without_io_uring true").status != 0)
		skip_test("seccomp filters are not allowed here");
	daemon = start_daemon_under("without_io_uring", "");
	shell_ok("tracectl start -o out && puppet 'spans 20000' && tracectl stop");
	assert_contains(errors_of(daemon), "io_uring is unavailable: Operation not permitted");
	assert_trace("out", "SELECT count(*) FROM slice WHERE dur >= 0", "20000");
}

static void set_limit(const struct child *daemon, __rlimit_resource_t resource, rlim_t value)
{
	struct rlimit limit;

	ck_assert_int_eq(prlimit(daemon->pid, resource, nullptr, &limit), 0);
	limit.rlim_cur = MIN(value, limit.rlim_max);
	ck_assert_int_eq(prlimit(daemon->pid, resource, &limit, nullptr), 0);
}

/* Taking in a program or a dump takes several descriptors; each in turn is the one too many. */
TEST(daemon_out_of_descriptors_keeps_its_programs_and_recovers)
{
	struct child *daemon = start_daemon(""), *puppet = start_puppet(""), *late[4];
	unsigned events = 0;

	shell_ok("tracectl start -c bulk");
	for (unsigned spare = 0; spare < G_N_ELEMENTS(late); spare++) {
		struct result dump;

		set_limit(daemon, RLIMIT_NOFILE, count_descriptors(daemon) + spare);
		dump = shell("tracectl dump -o out");
		ck_assert_msg(dump.status == 0 || (dump.status == 1 && *dump.err), "%s", dump.err);
		late[spare] = start_puppet("");
		ask(puppet, "ticks 100");
		events += 100;
		set_limit(daemon, RLIMIT_NOFILE, RLIM_INFINITY);
	}
	assert_contains(errors_of(daemon), "out of file descriptors");

	settle();
	for (unsigned i = 0; i < G_N_ELEMENTS(late); i++, events++)
		ask(late[i], "ticks 1");
	ck_assert_str_eq(ask_status(COUNTS), formatted("[%u,0]", events));
}

static rlim_t address_space_of(const struct child *daemon)
{
	const char *status = shell_ok("grep VmSize /proc/%d/status", daemon->pid).out;

	return g_ascii_strtoull(status + strlen("VmSize:"), nullptr, 10) * 1024;
}

TEST(daemon_without_room_for_a_region_refuses_that_program_alone)
{
	struct child *daemon, *puppet, *late;

	skip_if_sanitized();
	daemon = start_daemon("");
	puppet = start_puppet("");
	shell_ok("tracectl start");
	set_limit(daemon, RLIMIT_AS, address_space_of(daemon) + (16 << 20));

	late = start_puppet("");
	ask(late, "spans 10");
	ask(puppet, "spans 10");
	assert_contains(ask_status(".processes[1].problem"), "could not map");
	ck_assert_str_eq(ask_status(COUNTS), "[20,0]");
	ck_assert_int_eq(finish(late).status, 0);
}

/* It would otherwise promise memory that it cannot have, and die of it with everybody's buffers. */
TEST(daemon_with_a_memory_limit_keeps_its_sessions_within_it)
{
	struct child *puppet;
	struct result result;

	skip_if_sanitized();
	start_daemon_under("prlimit --data=134217728", "");
	puppet = start_puppet("");
	shell_ok("tracectl start -s small -b 1M && tracectl start --mode endless");
	result = shell("tracectl start -s large -b 200M");
	ck_assert_int_eq(result.status, 1);
	assert_contains(result.err, "memory limit");

	while (g_str_equal(ask_status(".sessions[1].state"), "running"))
		ask(puppet, "spans 1000000");
	ck_assert_str_eq(ask_status("[.sessions[].state]"), "[\"running\",\"full\"]");
	shell_ok("tracectl dump -o /dev/null");
}
