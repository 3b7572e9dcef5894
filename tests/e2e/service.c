/* The installed units under a real systemd. */
#include "tests/support/guest.h"
#include "tests/support/install.h"
#include "tests/support/puppet.h"
#include "tests/support/states.h"

#define AS_NOBODY "setpriv --reuid nobody --regid nogroup "

static void install_service(void)
{
	enter_guest();
	run_make("install");
	/* The build folder may be closed to other users. */
	shell_ok("cp '" TEST_BUILD "/tests/programs/puppet' /usr/local/bin && ldconfig &&"
		 " mkdir /etc/tracedd && systemd-sysusers tracedd.conf &&"
		 " systemctl enable --now tracedd.socket");
}

static const char *property(const char *unit, const char *name)
{
	return lines_of(shell_ok("systemctl show -P %s %s", name, unit).out)[0];
}

static void assert_property(const char *unit, const char *name, const char *value)
{
	const char *actual = property(unit, name);

	if (!g_str_equal(actual, value))
		ck_abort_msg("%s has %s=%s\n%.2000s", unit, name, actual, journal_of(unit));
}

static void wait_for_property(const char *unit, const char *name, const char *value)
{
	wait_until(g_str_equal(property(unit, name), value));
}

/* The names of the programs' instants in JSON traces, with commas between. */
static const char *instants_in(const char *files)
{
	const char *names = "[.[][] | select(.ph == \"i\" and .cat != \"tracedd\").name]";

	return lines_of(shell_ok("jq -rs '%s | join(\",\")' %s", names, files).out)[0];
}

TEST(first_program_starts_an_unprivileged_daemon_that_logs_to_the_journal)
{
	const char *status;

	install_service();
	assert_property("tracedd", "ActiveState", "inactive");
	start_puppet("");
	assert_property("tracedd", "ActiveState", "active");
	assert_contains(journal_of("tracedd"), "\nlistening in /run/tracedd\n");

	status = read_file(formatted("/proc/%s/status", property("tracedd", "MainPID")), nullptr);
	assert_lacks(status, "Uid:\t0\t");
	assert_contains(status, "CapBnd:\t0000000000000000");
	assert_contains(status, "Seccomp:\t2");
}

TEST(sandbox_lets_the_daemon_see_parents_and_groups)
{
	struct child *parent;

	install_service();
	parent = start_child("sh -c 'echo $$; puppet; exit'");
	shell_ok("tracectl start -p %s -o out.json", hear(parent));
	ask(parent, "instant app descendant");
	shell_ok("tracectl stop");
	ck_assert_str_eq(instants_in("out.json"), "descendant");

	assert_lacks(shell_ok(AS_NOBODY "--clear-groups tracectl status").out, "puppet");
	assert_contains(shell_ok(AS_NOBODY "--groups tracedd tracectl status").out, "puppet");
}

TEST(restart_keeps_programs_and_settings_and_completes_streams)
{
	struct child *puppet;

	install_service();
	puppet = start_puppet("");
	shell_ok("tracectl start -s ring -c app -b 1M && tracectl start -s stream -o stream.json");
	ask(puppet, "instant app one; instant app two");

	shell_ok("systemctl restart tracedd");
	ck_assert_str_eq(instants_in("stream.json"), "one,two");
	/* The region and the settings, before any tracectl could have found the program. */
	wait_for_property("tracedd", "NFileDescriptorStore", "2");
	ask(puppet, "instant app after; instant other unwanted");
	shell_ok("tracectl dump -s ring -o ring.json");
	ck_assert_str_eq(instants_in("ring.json"), "after");

	ck_assert_str_eq(
		ask_status(".sessions[] | select(.name == \"ring\") | [.state, .categories,"
			   " .buffer_size, .restart.discarded, .restart.killed]"),
		"[\"running\",\"app\",1048576,2,false]");
	ck_assert_str_ne(ask_status(".sessions[] | select(.name == \"stream\").state"), "running");
	assert_contains(shell_ok("tracectl status -s ring").out, "discarded 2 events");

	finish(puppet);
	wait_for_property("tracedd", "NFileDescriptorStore", "1");
}

TEST(killed_daemon_comes_back_and_keeps_what_was_written_meanwhile)
{
	struct child *puppet;

	install_service();
	shell_ok("tracectl start -c app");
	puppet = start_child(AS_NOBODY "--clear-groups puppet");
	ask(puppet, "instant app before");
	settle();

	shell_ok("systemctl kill -s STOP tracedd");
	ask(puppet, "instant app meanwhile");
	shell_ok("systemctl kill -s KILL tracedd");
	wait_for_property("tracedd", "NRestarts", "1");
	ask(puppet, "instant app after");

	shell_ok("tracectl dump -o out.json");
	/* A block that its thread has not finished is read from its start. */
	ck_assert_str_eq(instants_in("out.json"), "before,meanwhile,after");
	ck_assert_str_eq(ask_status("[.sessions[0].restart.killed, .processes[].uid]"),
			 "[true,65534]");
	assert_contains(shell_ok("tracectl status").out, "restart");
}

TEST(stop_completes_a_stream_and_tracectl_finds_the_programs_again)
{
	struct child *puppet;

	install_service();
	puppet = start_puppet("");
	shell_ok("tracectl start -o first.json");
	ask(puppet, "instant app first");
	shell_ok("systemctl stop tracedd");
	assert_property("tracedd", "Result", "success");
	ck_assert_str_eq(instants_in("first.json"), "first");

	shell_ok("tracectl start");
	ask(puppet, "instant app second");
	shell_ok("tracectl stop -o second.json");
	ck_assert_str_eq(instants_in("second.json"), "second");
}

TEST(watchdog_is_fed_and_replaces_a_frozen_daemon)
{
	const char *first_ping;

	install_service();
	shell_ok("mkdir /etc/systemd/system/tracedd.service.d");
	write_file("/etc/systemd/system/tracedd.service.d/short.conf",
		   "[Service]\nWatchdogSec=1s\nWatchdogSignal=KILL\n");
	shell_ok("systemctl daemon-reload && tracectl start -c app");
	first_ping = property("tracedd", "WatchdogTimestampMonotonic");
	wait_until(!g_str_equal(property("tracedd", "WatchdogTimestampMonotonic"), first_ping));

	shell_ok("systemctl kill -s STOP tracedd");
	wait_until(!g_str_equal(property("tracedd", "NRestarts"), "0"));
	assert_contains(journal_of("tracedd"), "Watchdog timeout");
	ck_assert_str_eq(ask_status(".sessions[] | [.state, .categories]"),
			 "[\"running\",\"app\"]");
}

TEST(session_unit_starts_at_boot_and_never_loses_a_buffer_by_stopping)
{
	struct child *puppet;

	install_service();
	/* It has to be found, with the unit's few rights. */
	shell_ok("systemctl stop tracedd.socket");
	puppet = start_child(AS_NOBODY "--clear-groups puppet");
	ask(puppet, "tid");

	write_file("/etc/tracedd/flight.conf", "OPTIONS=\"-b 1M -c 'ap*, db'\"\n");
	shell_ok("systemctl enable tracedd-session@flight tracedd-session@plain &&"
		 " systemctl start multi-user.target tracedd-session@flight tracedd-session@plain");
	assert_contains(property("multi-user.target", "Wants"), "tracedd-session@flight.service");
	ask(puppet, "instant app precious");
	ck_assert_str_eq(ask_status("[.sessions[] | [.name, .categories, .events]] | sort"),
			 "[[\"flight\",\"ap*, db\",1],[\"plain\",\"*\",1]]");

	shell_ok("systemctl stop tracedd-session@flight && systemctl start tracedd-session@flight");
	shell_ok("grep -q precious /var/lib/tracedd/flight/trace-*.pftrace");
	ck_assert_str_eq(
		ask_status(".sessions[] | select(.name == \"flight\") | [.state, .events]"),
		"[\"running\",0]");

	shell_ok("systemctl restart tracedd");
	ask(puppet, "instant app later");
	shell_ok("systemctl stop tracedd-session@flight && tracectl dump -s flight -o out.json");
	ck_assert_str_eq(instants_in("out.json"), "later");

	/* With nowhere to save it, it stays where it is. */
	shell_ok("systemctl restart tracedd-session@plain && rm /var/lib/tracedd/plain/*");
	ask(puppet, "instant app unsaved");
	shell_ok("mount -t tmpfs -o nr_inodes=1,mode=700 full /var/lib/tracedd/plain");
	ck_assert_int_ne(shell("systemctl restart tracedd-session@plain").status, 0);
	shell_ok("tracectl dump -s plain -o out.json");
	ck_assert_str_eq(instants_in("out.json"), "unsaved");
}

static void wait_for_recording(void)
{
	wait_until(g_str_equal(ask_status(".sessions[].state"), "running"));
}

static const char *const recordings[] = {
	"--format json",
	"--format json --rotate 1M --keep 5 -o .",
	"--format json --save-on one --save-on two -o .",
};

TEST_EACH(record_unit_comes_back_with_the_daemon_and_overwrites_nothing, recordings)
{
	struct child *puppet;

	install_service();
	puppet = start_puppet("");
	write_file("/etc/tracedd/files.conf", formatted("OPTIONS=-c app %s\n", recordings[_i]));
	shell_ok("systemctl enable --now tracedd-record@files");
	wait_for_recording();
	ask(puppet, "instant app one");

	shell_ok("systemctl restart tracedd");
	wait_for_recording();
	ask(puppet, "instant app two");
	shell_ok("systemctl stop tracedd-record@files");
	assert_property("tracedd-record@files", "Result", "success");
	ck_assert_str_eq(instants_in("$(ls -tr /var/lib/tracedd/files/*.json)"), "one,two");
}

TEST(record_unit_saves_on_another_users_crash)
{
	install_service();
	write_file("/etc/tracedd/crashes.conf", "OPTIONS=--save-on crash --format json -o .\n");
	shell_ok("systemctl start tracedd-record@crashes");
	wait_for_recording();
	(void)shell(AS_NOBODY "--clear-groups puppet 'instant app last; die'");
	settle();
	shell_ok("systemctl stop tracedd-record@crashes");
	ck_assert_str_eq(instants_in("/var/lib/tracedd/crashes/*.json"), "last");
}

TEST(session_unit_that_may_have_sched_keeps_it_over_a_restart)
{
	struct child *puppet;

	require_switches();
	install_service();
	puppet = start_child(AS_NOBODY "--clear-groups puppet");
	write_file("/etc/tracedd/why.conf", "OPTIONS=--sched\n");
	ck_assert_int_ne(shell("systemctl start tracedd-session@why").status, 0);
	assert_contains(shell_ok("journalctl --sync && journalctl -t tracectl").out,
			"SystemCallFilter=");

	shell_ok("cd /etc/systemd/system && mkdir tracedd-session@why.service.d && printf"
		 " '[Service]\\nSystemCallFilter=perf_event_open\\n' "
		 ">tracedd-session@why.service.d/a.conf"
		 " && systemctl daemon-reload && systemctl start tracedd-session@why");
	for (int i = 0; i < 2; i++) {
		wait_until(ask(puppet, "instant app awake") &&
			   g_str_equal(ask_status(".sessions[0].sched.switches > 0"), "true"));
		ck_assert_str_eq(ask_status(".sessions[0].sched | [.error, .refusal]"),
				 "[null,null]");
		shell_ok("systemctl restart tracedd");
	}
}

TEST(record_unit_gives_up_on_bad_options)
{
	install_service();
	write_file("/etc/tracedd/typo.conf", "OPTIONS=--no-such-option\n");
	(void)shell("systemctl start tracedd-record@typo");
	wait_for_property("tracedd-record@typo", "ActiveState", "failed");
	assert_property("tracedd-record@typo", "NRestarts", "0");
	assert_contains(shell_ok("journalctl --sync && journalctl -t tracectl").out,
			"--no-such-option");
}

TEST(units_are_valid_in_an_awkward_prefix)
{
	enter_guest();
	run_make("install PREFIX='/opt/a b&%c'");
	ck_assert_str_eq(shell_ok("cd /opt/a*/lib/systemd/system &&"
				  " systemd-analyze verify --man=no --recursive-errors=no ./*")
				 .err,
			 "");
}
