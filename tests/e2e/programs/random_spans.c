/*
 * Usage: random_spans SEED THREADS STEPS
 *
 * Threads run random programs of nested spans at once. Each step also notes the slice that it must
 * become, and the notes are printed at the end: "THREAD DEPTH NAME ARGUMENTS".
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <tracedd.h>

enum {
	THREADS_MAX = 64,
	DEPTH_MAX = 20
};

struct worker {
	pthread_t thread;
	unsigned random;
	int steps_left;
	char name[16];
	FILE *notes;
	char *text;
	size_t size;
};

static pthread_barrier_t together;

static int pick(struct worker *worker, int choices)
{
	return rand_r(&worker->random) % choices;
}

static void step(struct worker *worker, int depth);

static void children(struct worker *worker, int depth)
{
	for (int left = pick(worker, 4); left > 0 && depth < DEPTH_MAX; left--)
		step(worker, depth + 1);
}

#define NOTE(format, ...) \
	(void)fprintf(worker->notes, "%s %d " format "\n", worker->name, depth, __VA_ARGS__)

static void step(struct worker *worker, int depth)
{
	int n = --worker->steps_left;
	int width = pick(worker, 50) ? pick(worker, 40) : 1000;

	if (n < 0)
		return;
	switch (pick(worker, 7)) {
	case 0: {
		TRACEDD_SCOPE("a", "scope");
		NOTE("%s ", "scope");
		children(worker, depth);
		break;
	}
	case 1:
		TRACEDD_BEGIN("b", "pair");
		NOTE("%s ", "pair");
		children(worker, depth);
		TRACEDD_END("b");
		break;
	case 2:
		TRACEDD_BEGIN("a", "numbered", TRACEDD_ARG("begin", n));
		NOTE("numbered begin=%d end=%d", n, n);
		children(worker, depth);
		TRACEDD_END("a", TRACEDD_ARG("end", n));
		break;
	case 3: {
		TRACEDD_SCOPE("b", "worded", TRACEDD_ARGF("text", "%0*d", width, n));
		NOTE("worded text=%0*d", width, n);
		children(worker, depth);
		break;
	}
	case 4: {
		TRACEDD_SCOPE("off", "unseen");
		step(worker, depth);
		break;
	}
	case 5:
		TRACEDD_INSTANT("a", "moment", TRACEDD_ARG("n", n));
		NOTE("moment n=%d", n);
		break;
	default:
		if (pick(worker, 20) == 0)
			sched_yield();
	}
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	tracedd_set_thread_name(worker->name);
	pthread_barrier_wait(&together);
	while (worker->steps_left > 0)
		step(worker, 0);
	/* Threads that are done stay, idle, with whatever they hold. */
	pthread_barrier_wait(&together);
	return NULL;
}

int main(int argc, char **argv)
{
	static struct worker workers[THREADS_MAX];
	unsigned count = argc == 4 ? (unsigned)strtoul(argv[2], NULL, 10) : 0;

	if (count == 0 || count > THREADS_MAX)
		return 2;
	pthread_barrier_init(&together, NULL, count);
	for (unsigned i = 0; i < count; i++) {
		struct worker *worker = &workers[i];

		worker->random = (unsigned)strtoul(argv[1], NULL, 10) * THREADS_MAX + i;
		worker->steps_left = (int)strtol(argv[3], NULL, 10);
		worker->notes = open_memstream(&worker->text, &worker->size);
		(void)snprintf(worker->name, sizeof(worker->name), "t%02u", i);
		pthread_create(&worker->thread, NULL, work, worker);
	}
	for (unsigned i = 0; i < count; i++) {
		pthread_join(workers[i].thread, NULL);
		(void)fclose(workers[i].notes);
		(void)fputs(workers[i].text, stdout);
		free(workers[i].text);
	}
	return 0;
}
