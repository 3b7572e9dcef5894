/* No trace is destroyed by accident, and no stray file is left. */
#include <signal.h>
#include <unistd.h>

#include "tests/support/daemon.h"
#include "tests/support/trace.h"

#define OLD "an earlier trace"

static const char *listing(void)
{
	return shell_ok("ls -A").out;
}

static void assert_only_the_old_file(void)
{
	ck_assert_str_eq(listing(), "out\n");
	ck_assert_str_eq(read_file("out", nullptr), OLD);
}

static struct child *start_session_with_two_events(void)
{
	struct child *daemon = start_daemon("");

	shell_ok("tracectl start && puppet 'spans 1'");
	return daemon;
}

static const char *const refused[] = {
	"tracectl start -o %s",
	"tracectl dump -s other -o %s",
	"tracectl stop -s other -o %s",
	"tracectl record -s default -o %s",
	"tracectl record -o %s ./missing",
	"tracectl record -o %s -t 5 true",
	"TRACEDD_DIR=$PWD tracectl dump -o %s",
};

TEST_EACH(refused_command_changes_no_file, refused)
{
	start_session_with_two_events();
	write_file("out", OLD);
	ck_assert_int_ne(shell(refused[_i], "out").status, 0);
	ck_assert_int_ne(shell(refused[_i], "new").status, 0);
	assert_only_the_old_file();
}

static const char *const writing[] = {
	"tracectl dump -o %s",
	"tracectl stop -o %s",
	"tracectl record -o %s puppet 'spans 1'",
	"tracectl start -s file -o %s && puppet 'spans 1' && tracectl stop -s file",
};

TEST_EACH(replaced_file_keeps_its_mode_and_its_links, writing)
{
	start_session_with_two_events();
	shell_ok("mkdir real links && echo old >real/out && chmod 640 real/out && "
		 "ln -s ../real/out links/out.json");
	shell_ok(writing[_i], "links/out.json");

	ck_assert_str_eq(shell_ok("stat -c '%%n %%F %%a' real/* links/*").out,
			 "real/out regular file 640\nlinks/out.json symbolic link 777\n");
	assert_contains(read_file("real/out", nullptr), "\"span\"");
}

TEST(link_to_a_missing_file_is_followed)
{
	shell_ok("ln -s target out && tracectl record -o out true && test -L out -a -s target");
}

TEST(file_with_the_longest_name_is_replaced)
{
	const char *name = kept(g_strnfill(255, 'x'));

	shell_ok("f=%s && touch $f && tracectl record -o $f true && test -s $f", name);
	ck_assert_str_eq(listing(), formatted("%s\n", name));
}

TEST(read_only_file_is_not_replaced)
{
	struct result result;

	write_file("out", OLD);
	result = shell("chmod 444 out && %s tracectl record -o out true",
		       geteuid() == 0 ? "setpriv --bounding-set=-all" : "");
	assert_contains(result.err, "Permission denied");
	assert_only_the_old_file();
}

TEST(file_of_a_running_session_is_not_replaced)
{
	start_session_with_two_events();
	write_file("out", OLD);
	shell_ok("tracectl start -s file -o out && puppet 'spans 3'");
	assert_contains(shell("tracectl dump -o out").err, "still being written");

	shell_ok("tracectl stop -s file && cp out streamed && tracectl dump -o out");
	assert_trace("streamed", "SELECT count(*) FROM slice", "3");
}

TEST(dated_names_never_overwrite)
{
	start_session_with_two_events();
	shell_ok("tracectl dump && tracectl dump && tracectl dump && tracectl dump --format "
		 "json.gz");
	ck_assert_str_eq(shell_ok("ls trace-*.pftrace | wc -l").out, "3\n");
	shell_ok("gzip -t trace-*.json.gz");
}

TEST(interrupted_dump_leaves_no_file)
{
	struct child *daemon = start_session_with_two_events(), *dump;

	write_file("out", OLD);
	freeze(daemon);
	dump = start_child("tracectl dump -o out");
	wait_until(strstr(listing(), "partial"));
	ck_assert_int_eq(finish_with(dump, SIGINT).status, 1);
	assert_only_the_old_file();
	thaw(daemon);
}

TEST(recording_that_fails_keeps_its_valid_part_apart)
{
	struct result result;
	char *partial;

	write_file("out", OLD);
	result = shell("prlimit --fsize=300000 tracectl record -o out puppet 'spans 100000'");
	ck_assert_int_eq(result.status, 1);
	assert_contains(result.err, "File too large");
	ck_assert_str_eq(read_file("out", nullptr), OLD);

	partial = lines_of(shell_ok("ls partial-*-out").out)[0];
	assert_contains(result.err, partial);
	assert_trace(partial, "SELECT count(*) > 1000 FROM slice", "1");
}

TEST(fifo_and_inherited_descriptors_are_written_in_place)
{
	start_session_with_two_events();
	shell_ok("mkfifo fifo && { cat fifo >piped & tracectl dump --format json -o fifo && wait; "
		 "}");
	shell_ok("test -p fifo");
	assert_contains(read_file("piped", nullptr), "\"span\"");

	shell_ok("{ echo before; tracectl dump --format json -o /dev/stdout; echo after; } >log");
	ck_assert(g_str_has_prefix(read_file("log", nullptr), "before\n"));
	assert_contains(read_file("log", nullptr), "\"span\"");
	ck_assert(g_str_has_suffix(read_file("log", nullptr), "after\n"));
}

TEST(messages_stay_out_of_the_trace_when_stderr_is_closed)
{
	shell_ok("tracectl record -o out.json true 2>&-");
	assert_lacks(read_file("out.json", nullptr), "tracectl:");
}
