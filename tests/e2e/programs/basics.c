/* Spans, instants and names. It exits with 1 if tracing had an effect on it. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <tracedd.h>

static int leave_early(int early)
{
	TRACEDD_SCOPE("app", __func__);

	if (early)
		return 1;
	TRACEDD_INSTANT("app", "stayed");
	return 0;
}

static void *work(void *name)
{
	prctl(PR_SET_NAME, "from-kernel");
	if (name)
		tracedd_set_thread_name(name);
	TRACEDD_INSTANT("app", "work");
	return NULL;
}

static void run_thread(char *name)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work, name);
	pthread_join(thread, NULL);
}

int main(void)
{
	char name[] = "a worker with a long name";
	int evaluated = 0;

	errno = EDOM;
	TRACEDD_BEGIN("app", "main", TRACEDD_ARG("evaluated", ++evaluated));
	{
		TRACEDD_SCOPE("app", "outer");
		TRACEDD_SCOPE("db", "inner");
		TRACEDD_SCOPE("hidden", "unseen", TRACEDD_ARG("evaluated", evaluated += 10));
		TRACEDD_INSTANT("db", "moment");
	}
	TRACEDD_COUNTER("hidden", "unseen", evaluated += 10);
	leave_early(1);
	leave_early(0);
	TRACEDD_END("app");
	tracedd_set_thread_name("first");
	if (errno != EDOM)
		return 1;

	run_thread(name);
	run_thread(NULL);
	printf("app=%d hidden=%d evaluated=%d\n", TRACEDD_ENABLED("app"), TRACEDD_ENABLED("hidden"),
	       evaluated);
	return 0;
}
