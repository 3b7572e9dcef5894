/* Two real users: neither sees, stops or starves the other, and each limit is one user's own. */
#include <fcntl.h>
#include <unistd.h>

#include "shm/socket.h"
#include "tests/support/forger.h"
#include "tests/support/isolation.h"
#include "tests/support/puppet.h"

#define ALICE_DOES AS(ALICE) "tracectl "
#define BOB_DOES AS(BOB) "tracectl "

static struct child *alice, *bob;

/* The daemon needs no privilege, so it is a third user's. */
static struct child *start_scene(const char *wrapper)
{
	struct child *daemon;

	admit_other_users();
	shell_ok("install -d -o %d \"$TRACEDD_DIR\" && cp '" TEST_BUILD "/bin/tracedd' .", CAROL);
	daemon = start_daemon_under(formatted("%s " AS(CAROL) "env PATH=.", wrapper), "");
	alice = start_child(AS(ALICE) "puppet");
	bob = start_child(AS(BOB) "puppet");
	ask(alice, "name-process alices-program; enabled alices-category");
	ask(bob, "name-process bobs-program; enabled bobs-category");
	return daemon;
}

static void assert_refused(const char *command, const char *reason)
{
	struct result result = shell("%s", command);

	ck_assert_msg(result.status == 1, "%s: status %d\n%s", command, result.status, result.err);
	assert_contains(result.err, reason);
}

/* With a new session, a new program and a dump. */
static void assert_bob_is_served(void)
{
	const char *summary;

	shell_ok(BOB_DOES "start -s new && " AS(BOB) "puppet 'spans 1000'");
	ask(bob, "ticks 5");
	summary = shell_ok(BOB_DOES "stop -s new -o bobs").err;
	ck_assert_uint_eq(summary_count(summary, "events"), 2005);
	assert_contains(summary, " 0 lost");
}

TEST(users_see_only_their_own_and_root_sees_all)
{
	const char *const views[] = {
		"status",
		"status --json",
		"dump --format json -o -",
		"dump -o -",
		"start -s picky -c nothing",
		"stop -s picky",
	};

	start_scene("");
	shell_ok(ALICE_DOES "start -c all && " BOB_DOES "start -s bobs-session && tracectl start");
	ask(alice, "instant alices-category alices-event");
	ask(bob, "name-thread bobs-thread; instant bobs-category bobs-event bobs-key=1");

	for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
		const char *seen = shell_ok(ALICE_DOES "%s 2>&1 | tr -d '\\0'", views[i]).out;

		assert_lacks(seen, "bobs-");
		if (i < 4)
			assert_contains(seen, "alices-program");
	}
	assert_contains(shell_ok(ALICE_DOES "status --json").out, "\"hidden_processes\":1");
	ck_assert_str_eq(ask_status("[.processes[].name] | sort"),
			 "[\"alices-program\",\"bobs-program\"]");
	ck_assert_uint_eq(summary_count(shell_ok("tracectl stop").err, "events"), 2);
}

TEST(live_views_say_that_they_are_empty_for_want_of_rights)
{
	start_scene("");
	assert_contains(shell_ok(AS(CAROL) "tracectl top -n 1 -i 10ms").out,
			"2 processes of other users hidden");
	assert_contains(shell_ok(AS(CAROL) "tracectl tail -t 10ms").err, "may not see 2");
}

TEST(session_cannot_pick_or_switch_on_another_users_program)
{
	start_scene("");
	shell_ok(ALICE_DOES "start -c all && " ALICE_DOES "start -s name --process 'bobs*'");
	(void)shell(ALICE_DOES "start -s pid -p %d", bob->pid);
	ck_assert_uint_eq(ask_number(bob, "enabled bobs-category"), 0);

	shell_ok(BOB_DOES "start");
	ask(bob, "ticks 3");
	ck_assert_str_eq(ask_status("[.sessions[] | select(.events > 0) | .uid, .events]"),
			 "[" G_STRINGIFY(BOB) ",3]");
}

/* As tracectl hands over the regions that it finds, but with a false owner. */
TEST(user_cannot_pass_a_region_off_as_anothers)
{
	struct introduction claim;
	struct forger forger;
	int socket;

	start_scene("");
	claim = (struct introduction){ { REGION_MAGIC, REGION_VERSION }, bob->pid, getpid() };
	ck_assert_int_eq(seteuid(ALICE), 0);
	forger_open(&forger, (struct region_shape){ BLOCKS_MIN, 1, 0 }, F_SEAL_SHRINK);
	socket = forger_connect(SOCKET_CLIENTS, 0);
	ck_assert_int_eq(seteuid(0), 0);
	ck_assert_int_gt(socket_send(socket, &claim, sizeof(claim), forger.fd), 0);
	forger_await(socket);

	ck_assert_str_eq(ask_status(".processes | length"), "2");
	assert_bob_is_served();
}

TEST(group_tracedd_sees_all)
{
	admit_other_users();
	enter_private_mounts();
	shell_ok("echo tracedd:x:%d: >group && mount --bind group /etc/group", CAROL);
	start_daemon("");
	shell_ok("setpriv --reuid %d --regid %d --groups %d tracectl start", ALICE, ALICE, CAROL);
	shell_ok(AS(BOB) "puppet 'ticks 3'");
	ck_assert_str_eq(ask_status(".sessions[].events"), "3");
}

TEST(user_cannot_stop_change_or_dump_anothers_session)
{
	static const char *const commands[] = { "stop", "clear", "set -c none", "dump -o loot" };

	start_scene("");
	shell_ok(BOB_DOES "start");
	ask(bob, "ticks 3");
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		assert_refused(formatted(ALICE_DOES "%s", commands[i]), "no session 'default'");

	shell_ok(ALICE_DOES "start && " ALICE_DOES "stop && " ALICE_DOES "clear");
	ask(bob, "ticks 3");
	ck_assert_str_eq(ask_status("[.sessions[] | .state, .events]"), "[\"running\",6]");
}

TEST(private_daemon_serves_nobody_but_its_owner_and_the_command)
{
	struct child *record;

	admit_other_users();
	record = start_child("tracectl record -o out sh -c"
			     " 'echo $TRACEDD_DIR; " AS(BOB) "puppet \"ticks 3\"; cat'");
	g_setenv("TRACEDD_DIR", hear(record), true);
	shell_ok(AS(ALICE) "puppet 'ticks 100'");
	ck_assert_int_eq(shell(ALICE_DOES "status").status, 1);
	ck_assert_uint_eq(summary_count(finish(record).err, "events"), 3);
}

TEST(limit_on_sessions_is_each_users_own)
{
	start_scene("");
	shell_ok("for n in $(seq 32); do " ALICE_DOES "start -s s$n -b 1M || exit; done");
	assert_refused(ALICE_DOES "start -b 1M", "limit of 32 sessions");
	assert_bob_is_served();
	shell_ok(ALICE_DOES "stop -s s1 && " ALICE_DOES "clear -s s1 && " ALICE_DOES "start -b 1M");
}

TEST(limit_on_memory_is_each_users_own)
{
	const char *limit;

	start_scene("");
	/* An endless session's size is the limit. */
	shell_ok(ALICE_DOES "start --mode endless");
	limit = ask_status(".sessions[0].buffer_size");
	shell_ok(ALICE_DOES "stop && " ALICE_DOES "clear && " ALICE_DOES "start -b %s", limit);
	assert_refused(ALICE_DOES "start -s more -b 1M", "memory limit");
	assert_bob_is_served();
}

TEST(limit_on_dumps_is_each_users_own_and_stalled_readers_hold_up_nobody)
{
	struct child *dumps[8];

	start_scene("");
	shell_ok(ALICE_DOES "start");
	ask(alice, "spans 50000");
	for (size_t i = 0; i < G_N_ELEMENTS(dumps); i++) {
		dumps[i] = start_child(ALICE_DOES "dump -o -");
		ck_assert_int_ne(fgetc(dumps[i]->out), EOF);
	}
	assert_refused(ALICE_DOES "dump -o more", "limit of 8 dumps");
	assert_bob_is_served();

	for (size_t i = 0; i < G_N_ELEMENTS(dumps); i++)
		ck_assert_uint_eq(summary_count(finish(dumps[i]).err, "events"), 100000);
	shell_ok(ALICE_DOES "dump -o more");
}

/* They say nothing, and stay open. */
static void connect_as_alice(const char *name, int *ret, size_t count)
{
	ck_assert_int_eq(seteuid(ALICE), 0);
	for (size_t i = 0; i < count; i++)
		ret[i] = forger_connect(name, 0);
	ck_assert_int_eq(seteuid(0), 0);
}

TEST(limit_on_connections_is_each_users_own)
{
	int sockets[500];

	start_scene("prlimit --nofile=256");
	connect_as_alice(SOCKET_CONTROL, sockets, G_N_ELEMENTS(sockets));
	assert_refused(ALICE_DOES "status", "limit of 64 connections");
	assert_bob_is_served();

	for (size_t i = 0; i < G_N_ELEMENTS(sockets); i++)
		close(sockets[i]);
	wait_until(shell(ALICE_DOES "status").status == 0);
}

TEST(limit_on_programs_is_each_users_own)
{
	struct child *daemon = start_scene("prlimit --nofile=256");
	int sockets[500];

	shell_ok(ALICE_DOES "start");
	connect_as_alice(SOCKET_CLIENTS, sockets, G_N_ELEMENTS(sockets));
	shell_ok(AS(ALICE) "puppet 'ticks 100'");
	assert_contains(errors_of(daemon), "has reached the limit of 64 programs");
	assert_bob_is_served();

	/* What she had before goes on. */
	ask(alice, "ticks 3");
	ck_assert_uint_eq(summary_count(shell_ok(ALICE_DOES "stop").err, "events"), 3);
}

TEST(user_whose_programs_never_pause_costs_another_no_event)
{
	struct child *noise;

	start_scene("");
	shell_ok(ALICE_DOES "start -b 1M && tracectl start -b 4M");
	noise = start_child(AS(ALICE) "env TRACEDD_BUFFER=8M busy tally 2 100000 0");
	hear(noise);
	wait_until(g_str_equal(ask_status(".sessions[1].overwritten > 0"), "true"));
	assert_bob_is_served();

	/* Nor in a ring that they share. */
	ck_assert_int_eq(finish(noise).status, 0);
	ck_assert_uint_eq(
		summary_count(shell_ok("tracectl dump -p %d -o out", bob->pid).err, "events"), 5);
}
