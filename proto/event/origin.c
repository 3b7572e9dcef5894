#include "proto/event/origin.h"

#include <glib.h>

#include "shm/clock.h"

struct origin origin_here(void)
{
	struct origin origin = { .time = clock_now(), .wall = clock_ns(CLOCK_REALTIME) };
	g_autofree char *boot_id = nullptr;

	g_strlcpy(origin.host, g_get_host_name(), sizeof(origin.host));
	if (g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, nullptr, nullptr))
		g_strlcpy(origin.boot_id, g_strchomp(boot_id), sizeof(origin.boot_id));
	return origin;
}
