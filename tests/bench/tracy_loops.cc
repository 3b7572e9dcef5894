// An empty span in Tracy. No system package has its headers, and the linter must pass without them.
#if __has_include(<tracy/Tracy.hpp>)

#define TRACY_ENABLE
#include <common/TracySocket.hpp>
#include <tracy/Tracy.hpp>

#include "tests/bench/loops.h"

// A built client has no switch for its broadcast, but goes without if this fails.
bool tracy::UdpBroadcast::Open(const char *, uint16_t)
{
	return false;
}

static void span(int64_t events)
{
	for (int64_t i = 0; i < events; i += 2) {
		ZoneScopedN("span");
	}
}

const loop loops[] = { { "span", span }, {} };

#endif
