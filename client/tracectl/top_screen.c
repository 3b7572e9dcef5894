#include "client/tracectl/top_screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include "client/tracectl/options.h"
#include "client/tracectl/report_text.h"

enum {
	ESCAPE = 033,
	DELETE = 0177,
	ESCAPE_DELAY_MS = 50,
};

struct screen {
	SCREEN *terminal;
	struct snapshot *snapshot; /* nullptr during the first interval */
	enum sort_key sort;
	GString *filter;
	bool paused, typing;
};

/* What restore_and_die() needs. It cannot call curses, which the signal may have interrupted. */
static struct {
	struct termios modes;
	char *sequence;
	size_t size;
} original;

/* Those that end a process and that signals_catch() does not take. */
static const int fatal_signals[] = { SIGABRT, SIGALRM, SIGBUS,  SIGFPE,  SIGILL,
				     SIGSEGV, SIGTRAP, SIGUSR1, SIGUSR2, SIGXCPU };

static int next_line;

static void restore_and_die(int number)
{
	ssize_t written G_GNUC_UNUSED = write(STDOUT_FILENO, original.sequence, original.size);

	(void)tcsetattr(STDOUT_FILENO, TCSANOW, &original.modes);
	(void)raise(number);
}

static void replace_fatal_handlers(sighandler_t from, sighandler_t to)
{
	struct sigaction action = { .sa_handler = to, .sa_flags = (int)SA_RESETHAND }, current;

	for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
		if (sigaction(fatal_signals[i], nullptr, &current) == 0 &&
		    current.sa_handler == from)
			(void)sigaction(fatal_signals[i], &action, nullptr);
}

static const char *capability(const char *name)
{
	const char *sequence = tigetstr(name);

	return sequence ? sequence : "";
}

static void put_line(const char *line, bool is_heading)
{
	int y = next_line++;

	if (y >= LINES)
		return;

	/* What wraps is cleared by the next line. */
	move(y, 0);
	clrtobot();
	addstr(line);
	if (is_heading)
		mvchgat(y, 0, -1, A_REVERSE, 0, nullptr);
}

static void put_keys(const struct screen *screen)
{
	g_autoptr(GString) line = g_string_new(screen->paused ? "PAUSED  " : "");

	if (!screen->typing)
		g_string_append_printf(line, "q quit  space %s  s sort: %s  / ",
				       screen->paused ? "resume" : "pause",
				       sort_key_names[screen->sort]);
	g_string_append(line, screen->typing || screen->filter->len > 0 ? "filter: " : "filter");
	append_fitted(line, screen->filter->str, MAX(COLS - 1 - (int)line->len, 8));

	next_line = LINES - 1;
	put_line(line->str, false);
}

static void draw(const struct screen *screen)
{
	struct view view = { screen->sort, screen->filter->str, COLS, LINES - 1, put_line };

	next_line = 0;
	if (screen->snapshot)
		snapshot_show(screen->snapshot, &view);
	else
		put_line("Recording the first interval", false);
	put_line("", false);
	put_keys(screen);
	curs_set(screen->typing);
	refresh();
}

static SCREEN *open_terminal(void)
{
	SCREEN *terminal;

	if (!isatty(STDIN_FILENO) || tcgetattr(STDOUT_FILENO, &original.modes) < 0)
		return nullptr;

	(void)setlocale(LC_CTYPE, "");
	/* Its handlers follow resizes, and give the terminal back for Ctrl-Z. */
	terminal = newterm(nullptr, stdout, stdin);
	if (!terminal || *capability("cup"))
		return terminal;

	endwin();
	delscreen(terminal);
	return nullptr;
}

struct screen *screen_open(enum sort_key sort)
{
	SCREEN *terminal = open_terminal();
	struct screen *screen;

	if (!terminal)
		return nullptr;

	original.sequence = g_strconcat(capability("sgr0"), capability("cnorm"), capability("rmkx"),
					capability("rmcup"), nullptr);
	original.size = strlen(original.sequence);
	replace_fatal_handlers(SIG_DFL, restore_and_die);

	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);

	screen = g_new(struct screen, 1);
	*screen = (struct screen){ .terminal = terminal,
				   .sort = sort,
				   .filter = g_string_new(nullptr) };
	draw(screen);
	return screen;
}

void screen_close(struct screen *screen)
{
	if (!screen)
		return;

	endwin();
	delscreen(screen->terminal);
	replace_fatal_handlers(restore_and_die, SIG_DFL);
	g_free(original.sequence);
	snapshot_free(screen->snapshot);
	g_string_free(screen->filter, true);
	g_free(screen);
}

void screen_offer(struct screen *screen, struct snapshot *snapshot)
{
	if (screen->paused && screen->snapshot) {
		snapshot_free(snapshot);
		return;
	}
	snapshot_free(screen->snapshot);
	screen->snapshot = snapshot;
	draw(screen);
}

static void erase_last_character(GString *text)
{
	if (text->len > 0)
		g_string_truncate(text,
				  (size_t)(g_utf8_prev_char(text->str + text->len) - text->str));
}

static void type_into_filter(struct screen *screen, wint_t character)
{
	if (character == '\n' || character == '\r')
		screen->typing = false;
	else if (character == DELETE || character == '\b')
		erase_last_character(screen->filter);
	else if (character == CTRL('U'))
		g_string_truncate(screen->filter, 0);
	else if (g_unichar_isprint(character))
		g_string_append_unichar(screen->filter, character);
}

static void shift_sort(struct screen *screen, int by)
{
	screen->sort = (enum sort_key)(((int)screen->sort + SORT_KEY_COUNT + by) % SORT_KEY_COUNT);
}

static bool take_character(struct screen *screen, wint_t character)
{
	if (character == ESCAPE) {
		g_string_truncate(screen->filter, 0);
		screen->typing = false;
	} else if (character == CTRL('L')) {
		clearok(curscr, true);
	} else if (screen->typing) {
		type_into_filter(screen, character);
	} else if (character == '/' || character == 'f') {
		g_string_truncate(screen->filter, 0);
		screen->typing = true;
	} else if (character == ' ' || character == 'p') {
		screen->paused = !screen->paused;
	} else if (character == 's' || character == '>' || character == '<') {
		shift_sort(screen, character == '<' ? -1 : 1);
	} else if (character == 'q' || character == 'Q') {
		return false;
	}
	return true;
}

static void take_special_key(struct screen *screen, wint_t key)
{
	if (screen->typing && (key == KEY_BACKSPACE || key == KEY_ENTER))
		type_into_filter(screen, key == KEY_ENTER ? '\n' : '\b');
	else if (!screen->typing && (key == KEY_LEFT || key == KEY_RIGHT))
		shift_sort(screen, key == KEY_LEFT ? -1 : 1);
}

bool screen_take_keys(struct screen *screen)
{
	bool changed = false;
	wint_t key;

	for (int kind; (kind = get_wch(&key)) != ERR; changed = true)
		if (kind == KEY_CODE_YES)
			take_special_key(screen, key);
		else if (!take_character(screen, key))
			return false;

	if (changed)
		draw(screen);
	return true;
}
