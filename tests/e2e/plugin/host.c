/* Loads, uses and unloads ./plugin.so twice, and then does what would call into a stale one. */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <sys/wait.h>
#include <tracedd.h>
#include <unistd.h>

#define PLUGIN "./plugin.so"

static pthread_barrier_t step;

/* It exits only once the plugin that it has used is gone. */
static void *use_and_linger(void *run)
{
	((void (*)(void))run)();
	pthread_barrier_wait(&step);
	pthread_barrier_wait(&step);
	return NULL;
}

static void use_plugin(void)
{
	void *plugin = dlopen(PLUGIN, RTLD_NOW), *run;
	pthread_t thread;

	if (!plugin || !(run = dlsym(plugin, "plugin_run")))
		errx(1, "%s", dlerror());
	((void (*)(void))run)();
	pthread_create(&thread, NULL, use_and_linger, run);
	pthread_barrier_wait(&step);

	if (dlclose(plugin) != 0 || dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD))
		errx(1, "the plugin is still loaded");
	pthread_barrier_wait(&step);
	pthread_join(thread, NULL);
}

int main(void)
{
	int status = 1;

	TRACEDD_SCOPE("host", "main");
	pthread_barrier_init(&step, NULL, 2);
	use_plugin();
	use_plugin();
	if (fork() == 0)
		_exit(0);
	wait(&status);
	return status != 0;
}
