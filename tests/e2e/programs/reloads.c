/* Moves each plugin that is named to one path, as a new build would be, and calls its run(). */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *plugin =
			rename(argv[i], "plugin.so") == 0 ? dlopen("./plugin.so", RTLD_NOW) : NULL;

		if (!plugin)
			return 1;
		((void (*)(void))dlsym(plugin, "run"))();
		dlclose(plugin);
	}
	return 0;
}
