/*
 * A traced program that does what a test tells it. It runs its arguments, or else each line of
 * stdin, as commands with semicolons between them, and answers each with one line: whatever
 * numbers those commands gave.
 */
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <tracedd.h>
#include <unistd.h>

enum {
	THREADS_MAX = 32,
	EXTRAS_MAX = 8,
	PADDING_MAX = 4096
};

/* Only one thread runs at a time, so a script has one outcome. */
static struct actor {
	pthread_t thread;
	sem_t turn;
	bool started, leaving;
} actors[THREADS_MAX];

static struct actor *current = actors;
static void (*pending)(void);
static char *words;
static const char *separator = "";

static const char *word(void)
{
	return strtok_r(NULL, " \n", &words);
}

static uint64_t number(void)
{
	return strtoull(word(), NULL, 0);
}

static void answer(uint64_t value)
{
	printf("%s%" PRIu64, separator, value);
	separator = " ";
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* KEY=NUMBER, or padding=SIZE for a string of that size. */
static struct tracedd_extra parse_argument(char *text)
{
	static char padding[PADDING_MAX];
	struct tracedd_extra extra = { .key = strsep(&text, "="), .type = TRACEDD_EXTRA_INT };

	extra.value.word = strtoull(text, NULL, 0);
	if (strcmp(extra.key, "padding") == 0) {
		extra.type = TRACEDD_EXTRA_STRING;
		extra.size = (uint32_t)extra.value.word;
		extra.value.text = memset(padding, 'x', extra.size);
	}
	return extra;
}

/* CATEGORY [NAME] [ASYNC_ID] [ARGUMENT...] */
static void emit(enum tracedd_kind kind)
{
	const char *category = word();
	const char *name = kind == TRACEDD_KIND_END || kind == TRACEDD_KIND_ANNOTATE ? "" : word();
	struct tracedd_extra extras[EXTRAS_MAX];
	size_t count = 0;

	if (kind >= TRACEDD_KIND_ASYNC_BEGIN)
		extras[count++] =
			(struct tracedd_extra){ .type = TRACEDD_EXTRA_ID, .value.word = number() };
	for (char *text; (text = (char *)word());)
		extras[count++] = parse_argument(text);
	tracedd_emit(tracedd_site_get(kind, category, name, NULL, 0), extras, count);
}

#define EVENT_COMMAND(name, kind)          \
	static void name(void)             \
	{                                  \
		emit(TRACEDD_KIND_##kind); \
	}
EVENT_COMMAND(begin, BEGIN)
EVENT_COMMAND(end, END)
EVENT_COMMAND(annotate, ANNOTATE)
EVENT_COMMAND(instant, INSTANT)
EVENT_COMMAND(counter, COUNTER)
EVENT_COMMAND(async_begin, ASYNC_BEGIN)
EVENT_COMMAND(async_end, ASYNC_END)

static void spans(void)
{
	for (uint64_t left = number(); left > 0; left--) {
		TRACEDD_SCOPE("bulk", "span");
	}
}

/* Instants whose argument counts up from 0 on each thread. */
static void ticks(void)
{
	static _Thread_local int next;

	for (uint64_t left = number(); left > 0; left--, next++)
		TRACEDD_INSTANT("bulk", "tick", TRACEDD_ARG("n", next));
}

static void context(void)
{
	uint64_t id = number();

	tracedd_set_context(id, number());
}

static void fiber(void)
{
	uint64_t id = number();

	tracedd_set_track(id, word());
}

static void name_thread(void)
{
	tracedd_set_thread_name(word());
}

static void name_process(void)
{
	tracedd_set_process_name(word());
}

static void enabled(void)
{
	answer(!!tracedd_site_enabled(tracedd_site_get(TRACEDD_KIND_INSTANT, word(), "", NULL, 0)));
}

static void now(void)
{
	answer(read_clock(CLOCK_BOOTTIME));
}

static void tid(void)
{
	answer((uint64_t)gettid());
}

static void sleep_ms(void)
{
	usleep((useconds_t)number() * 1000);
}

static void spin_ms(void)
{
	uint64_t until = read_clock(CLOCK_THREAD_CPUTIME_ID) + number() * 1000000;

	while (read_clock(CLOCK_THREAD_CPUTIME_ID) < until)
		;
}

static void die(void)
{
	(void)raise(SIGKILL);
}

static void leave(void)
{
	current->leaving = true;
}

static void *act(void *argument)
{
	struct actor *actor = argument;

	while (!actor->leaving) {
		sem_wait(&actor->turn);
		pending();
		sem_post(&actors[0].turn);
	}
	return NULL;
}

static void perform(void (*action)(void))
{
	if (current == actors) {
		action();
		return;
	}
	if (!current->started) {
		current->started = true;
		sem_init(&current->turn, 0, 0);
		pthread_create(&current->thread, NULL, act, current);
	}
	pending = action;
	sem_post(&current->turn);
	sem_wait(&actors[0].turn);
	if (current->leaving) {
		pthread_join(current->thread, NULL);
		*current = (struct actor){ 0 };
		current = actors;
	}
}

static const struct command {
	const char *name;
	void (*action)(void);
} commands[] = {
	{ "begin", begin },               /* CATEGORY NAME [KEY=NUMBER...] */
	{ "end", end },                   /* CATEGORY [KEY=NUMBER...] */
	{ "annotate", annotate },         /* CATEGORY [KEY=NUMBER...] */
	{ "instant", instant },           /* CATEGORY NAME [KEY=NUMBER...] */
	{ "counter", counter },           /* CATEGORY NAME value=NUMBER */
	{ "async-begin", async_begin },   /* CATEGORY NAME ID [KEY=NUMBER...] */
	{ "async-end", async_end },       /* CATEGORY NAME ID [KEY=NUMBER...] */
	{ "spans", spans },               /* COUNT */
	{ "ticks", ticks },               /* COUNT */
	{ "context", context },           /* ID GROUP */
	{ "fiber", fiber },               /* ID [NAME] */
	{ "name-thread", name_thread },   /* [NAME] */
	{ "name-process", name_process }, /* [NAME] */
	{ "enabled", enabled },           /* CATEGORY; gives 0 or 1 */
	{ "now", now },                   /* gives CLOCK_BOOTTIME */
	{ "tid", tid },                   /* gives the thread's id */
	{ "sleep", sleep_ms },            /* MILLISECONDS */
	{ "spin", spin_ms },              /* MILLISECONDS of CPU time */
	{ "die", die },                   /* by SIGKILL */
	{ "leave", leave },               /* ends the thread; thread 0 goes on */
	{ NULL, NULL },
};

static void run_command(char *text)
{
	const char *name = strtok_r(text, " \n", &words);
	const struct command *command = commands;

	if (!name)
		return;
	/* "thread N" chooses who runs the next commands. 0 is the main thread. */
	if (strcmp(name, "thread") == 0) {
		current = &actors[number() % THREADS_MAX];
		return;
	}
	while (command->name && strcmp(command->name, name) != 0)
		command++;
	if (!command->name) {
		(void)fprintf(stderr, "puppet: no command \"%s\"\n", name);
		exit(2);
	}
	perform(command->action);
}

static void run_line(char *line)
{
	while (line)
		run_command(strsep(&line, ";"));
	separator = "";
	putchar('\n');
	(void)fflush(stdout);
}

int main(int argc, char **argv)
{
	char *line = NULL;
	size_t capacity = 0;

	sem_init(&actors[0].turn, 0, 0);
	for (int i = 1; i < argc; i++)
		run_line(argv[i]);
	while (argc == 1 && getline(&line, &capacity, stdin) > 0)
		run_line(line);
	free(line);
	return 0;
}
