#pragma once

#include <stdint.h>
#include <sys/resource.h>

/* The process's soft limit. */
static inline uint64_t limit_of(__rlimit_resource_t resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}
