/* `tracectl top`, piped and in a real terminal. */
#include <signal.h>

#include "tests/support/puppet.h"

static struct child *puppet;

static void start_shop(const char *variables)
{
	puppet = start_puppet(variables);
	ask(puppet, "name-process shop; name-thread main");
}

static struct child *start_piped(const char *options)
{
	struct child *top = start_child("tracectl top %s", options);

	wait_until(ask_number(puppet, "enabled app"));
	return top;
}

static const char *line_with(struct child *top, const char *part)
{
	const char *line;

	do
		line = hear(top);
	while (!strstr(line, part));
	ck_assert_ptr_null(strchr(line, '\033'));
	return line;
}

TEST(snapshots_count_every_span_once_and_show_what_is_open)
{
	struct child *top;
	uint64_t spans = 0;

	start_daemon("");
	start_shop("");
	top = start_piped("-i 20ms");
	ask(puppet, "begin app request; begin db \033[2J; spans 700; sleep 30; spans 300");
	while (spans < 1000)
		spans += g_ascii_strtoull(line_with(top, "bulk/span") +
						  strlen("  SELF   SHARE   TOTAL"),
					  nullptr, 10);
	ck_assert_uint_eq(spans, 1000);
	assert_contains(line_with(top, "request > \\x1b[2J"),
			formatted("shop[%d] main[%d]", puppet->pid, puppet->pid));

	/* It began many snapshots ago. */
	ask(puppet, "end db; end app");
	line_with(top, "app/request");
	ck_assert_int_eq(finish_with(top, SIGINT).status, 0);
	ck_assert_str_eq(ask_status(".sessions | length"), "0");
}

TEST(a_killed_thread_is_inside_nothing)
{
	struct child *top;

	start_daemon("");
	start_shop("");
	top = start_piped("-i 20ms");
	ask(puppet, "begin app doomed");
	line_with(top, "doomed");
	finish_with(puppet, SIGKILL);
	line_with(top, "no running thread");
}

TEST(lost_events_are_shown)
{
	struct child *daemon = start_daemon(""), *top;
	const char *line;

	start_shop("TRACEDD_BUFFER=32K");
	top = start_piped("-i 20ms");
	freeze(daemon);
	ask(puppet, "spans 20000");
	thaw(daemon);
	settle();
	ask(puppet, "spans 1");
	line = formatted("(%s in all)", ask_status(".sessions[0].lost"));
	line_with(top, line);
}

TEST(arguments_take_no_room_and_other_sessions_keep_them)
{
	struct child *top;
	struct result result;

	start_daemon("");
	start_shop("");
	top = start_piped("-s top -i 1h -b 64K");
	shell_ok("tracectl start -s ring");
	freeze(top);
	for (int i = 0; i < 1000; i++)
		ask(puppet, "begin app query padding=4000; annotate app rows=1; end app");
	ask(puppet, "counter app queue value=7 padding=9; async-begin app job 5 padding=9");
	ask(puppet, "async-end app job 5 padding=9");
	thaw(top);

	shell_ok("tracectl stop -s ring -o ring.pftrace && tracectl stop -s top");
	result = finish(top);
	assert_contains(result.out, ": 2003 events");
	assert_contains(result.out, " 0 lost");
	assert_contains(result.out, "app/job");
	assert_trace("ring.pftrace",
		     "SELECT count(*) FROM slice WHERE length(extract_arg(arg_set_id, "
		     "'debug.padding')) = 4000",
		     "1000");
}

TEST(old_events_are_said_to_be_old)
{
	struct child *daemon = start_daemon(""), *top;

	start_shop("");
	top = start_piped("-i 20ms");
	line_with(top, "SELF");
	freeze(daemon);
	ask(puppet, "spans 1; sleep 1500");
	thaw(daemon);
	line_with(top, "behind");
}

TEST(it_ends_with_its_count_its_reader_its_session_or_its_daemon)
{
	struct child *daemon, *top;
	struct result result = shell("tracectl top");

	ck_assert_int_eq(result.status, 1);
	daemon = start_daemon("");
	start_shop("");
	ck_assert_str_eq(shell_ok("tracectl top -n 3 -i 10ms | grep -c SELF").out, "3\n");
	ck_assert_str_eq(shell_ok("(tracectl top -i 10ms || echo failed >&2) | head -n 1").err, "");

	assert_contains(shell("tracectl top -i 10ms >/dev/full").err, "No space left");

	top = start_piped("-s mine -i 1h -c app");
	ask(puppet, "begin app last; end app; spans 1");
	shell_ok("tracectl stop -s mine");
	result = finish(top);
	ck_assert_int_eq(result.status, 0);
	assert_contains(result.out, "app/last");
	assert_lacks(result.out, "bulk");

	top = start_piped("");
	finish_with(daemon, SIGKILL);
	ck_assert_int_eq(finish(top).status, 1);
}

/* ---- Under tmux ---- */

#define tmux(format, ...) shell_ok("tmux -u -S tmux.socket " format, ##__VA_ARGS__).out
#define wait_for_text(text) wait_until(strstr(tmux("capture-pane -p"), text))

/* The shell is one that leaves the terminal's modes as its jobs do. */
static void start_terminal(void)
{
	require_tool("tmux");
	g_setenv("LC_ALL", "C.UTF-8", true);
	start_child("tmux -u -S tmux.socket -f /dev/null -D");
	wait_until(shell("tmux -N -S tmux.socket start-server").status == 0);
	(void)tmux("new-session -d -x 80 -y 24 env PS1=ready: sh -i");
	wait_for_text("ready:");
}

static const char *terminal_state(void)
{
	return formatted("%s%s", tmux("display -p '#{alternate_on} #{cursor_flag} #{keypad_flag}'"),
			 tmux("display -p '#{pane_tty}' | xargs stty -g -F"));
}

static void start_on_screen(void)
{
	(void)tmux("send-keys 'clear; tracectl top -i 50ms; echo status=$?' Enter");
	wait_for_text("q quit");
}

/* The screen after one more round of work, in which `rare` takes longest. */
static const char *busy_screen(void)
{
	ask(puppet, "begin app rare; sleep 5; end app; spans 50; begin caf\u00e9 " //
		    "a_name_that_is_far_too_long_for_eighty_columns; end caf\u00e9");
	return tmux("capture-pane -p");
}

static bool shows_in_order(const char *first, const char *second)
{
	const char *found = strstr(busy_screen(), first);

	return found && strstr(found, second);
}

TEST(keys_sort_filter_and_pause_and_the_table_follows_resizes)
{
	const char *paused;

	start_daemon("");
	start_shop("");
	start_terminal();
	start_on_screen();
	ask(puppet, "thread 1; name-thread clerk; begin app serving; thread 0");
	wait_until(shows_in_order("app/rare", "bulk/span"));
	wait_until(shows_in_order("caf\u00e9/a_name_th..y_columns\n", "serving"));

	(void)tmux("send-keys s s");
	wait_for_text("sort: rate");
	wait_until(shows_in_order("bulk/span", "app/rare"));

	(void)tmux("resize-window -x 50");
	wait_until(shows_in_order("SELF  RATE/s     P99  CATEGORY/NAME", "bulk/span"));
	(void)tmux("resize-window -x 130 -y 12");
	wait_until(shows_in_order("a_name_that_is_far_too_long_for_eighty_columns", "q quit"));

	(void)tmux("send-keys / R A q BSpace R Enter");
	wait_until(shows_in_order("app/rare", "/ filter: RAR\n"));
	assert_lacks(busy_screen(), "bulk/span");
	(void)tmux("send-keys Escape");
	wait_until(shows_in_order("bulk/span", "/ filter\n"));

	(void)tmux("send-keys Space");
	wait_for_text("PAUSED");
	paused = busy_screen();
	ask(puppet, "begin app meanwhile; sleep 150");
	ck_assert_str_eq(busy_screen(), paused);
	(void)tmux("send-keys Space");
	wait_for_text("meanwhile");
}

static const struct {
	const char *keys;
	int signal;
	const char *status;
} exits[] = {
	{ "q", 0, "status=0" },
	{ "C-c", 0, "status=0" },
	{ nullptr, SIGTERM, "status=0" },
	{ nullptr, SIGUSR1, "status=138" },
};

TEST(every_way_out_restores_the_terminal)
{
	struct child *daemon = start_daemon("");
	const char *before;

	start_terminal();
	before = terminal_state();
	for (size_t i = 0; i < G_N_ELEMENTS(exits); i++) {
		start_on_screen();
		ck_assert_str_ne(terminal_state(), before);
		if (exits[i].keys)
			(void)tmux("send-keys %s", exits[i].keys);
		else
			kill((pid_t)number_in(ask_status(".sessions[0].name[4:]")),
			     exits[i].signal);
		wait_for_text(exits[i].status);
		ck_assert_str_eq(terminal_state(), before);
	}

	start_on_screen();
	(void)tmux("send-keys C-z");
	wait_for_text("Stopped");
	ck_assert_str_eq(terminal_state(), before);
	(void)tmux("send-keys fg Enter");
	wait_for_text("q quit");

	stop_daemon(daemon);
	wait_for_text("was stopped");
	ck_assert_str_eq(terminal_state(), before);
}

TEST(report_fits_its_terminal)
{
	shell_ok("tracectl record -c all -o out.pftrace puppet"
		 " 'begin disabled-by-default-v8.compile ParseProgram; end "
		 "disabled-by-default-v8.compile'");
	start_terminal();
	(void)tmux("send-keys 'tracectl report out.pftrace' Enter");
	wait_for_text("disab..mpile/ParseProgram\n");

	(void)tmux("resize-window -x 130");
	(void)tmux("send-keys 'tracectl report out.pftrace' Enter");
	wait_for_text("MAX_AT");
	wait_for_text("disabled-by-default-v8.compile/ParseProgram\n");
}
