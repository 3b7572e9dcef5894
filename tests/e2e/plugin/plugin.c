/* A traced plugin for host.c. */
#include <tracedd.h>

void plugin_run(void);

void plugin_run(void)
{
	TRACEDD_SCOPE("plugin", "run", TRACEDD_ARG("key", "text"));
}

__attribute__((destructor)) static void unload(void)
{
	TRACEDD_INSTANT("plugin", "unload");
}
