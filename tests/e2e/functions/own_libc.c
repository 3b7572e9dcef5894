/*
 * Has its own versions of libc functions that tracedd calls, as shells, allocators and I/O tracers
 * do. They write events, and are built with and without -finstrument-functions.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <tracedd.h>
#include <unistd.h>

char *getenv(const char *name)
{
	size_t size = strlen(name);

	for (char **variable = environ; variable && *variable; variable++)
		if (strncmp(*variable, name, size) == 0 && (*variable)[size] == '=')
			return *variable + size + 1;
	return NULL;
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
	TRACEDD_SCOPE("libc", "map");
	return (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset); /* NOLINT */
}

int close(int fd)
{
	TRACEDD_SCOPE("libc", "shut");
	return (int)syscall(SYS_close, fd);
}

/* Its end is the same site as that of main()'s span, and so may be known before its begin. */
static void end(void)
{
	TRACEDD_END("app");
}

int strcmp(const char *s1, const char *s2)
{
	TRACEDD_BEGIN("app", "compare");
	for (; *s1 && *s1 == *s2; s1++)
		s2++;
	end();
	return (unsigned char)*s1 - (unsigned char)*s2;
}

int main(void)
{
	TRACEDD_BEGIN("app", "first");
	end();
	TRACEDD_BEGIN("app", "outer");
	TRACEDD_INSTANT("new", "inner");
	close(-1);
	end();
	return 0;
}
