// What C++ adds to tracedd_loops.c.
#include <string>
#include <string_view>
#include <tracedd.h>

#include "tests/bench/loops.h"

// Volatile, so that the compiler knows neither the text nor its length.
static const char *volatile text_of_32_bytes = "/api/v2/customers/4711/orders/42";

static void scope(int64_t events)
{
	for (int64_t i = 0; i < events; i += 2) {
		TRACEDD_SCOPE("bench", __func__);
	}
}

template <class Text> static void with_text(int64_t events)
{
	const Text path = static_cast<const char *>(text_of_32_bytes);

	for (int64_t i = 0; i < events; i++)
		TRACEDD_INSTANT("bench", "text", TRACEDD_ARG("path", path));
}

const loop loops[] = {
	{ "scope", scope },
	{ "string", with_text<std::string> },
	{ "view", with_text<std::string_view> },
	{},
};
