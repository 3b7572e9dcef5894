#include "daemon/perf_map.h"

#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

void *perf_map(int fd, size_t size)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree char *target = g_file_read_link(path, nullptr);
	void *mapping = MAP_FAILED;

	/* Any other file might shrink under the mapping, or make a fault wait for ever. */
	if (g_strcmp0(target, "anon_inode:[perf_event]") == 0)
		mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return mapping == MAP_FAILED ? nullptr : mapping;
}

unsigned perf_cpus(void)
{
	return (unsigned)sysconf(_SC_NPROCESSORS_CONF);
}
