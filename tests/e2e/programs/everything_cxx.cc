// What C++ adds: strings, enums, templates, lambdas and exceptions. Also valid as C++11.
#include <stdexcept>
#include <string>
#include <tracedd.h>
#if __cplusplus >= 201703L
#include <string_view>
#endif

enum class colour : unsigned char {
	red = 3
};

template <class T> inline void generic(T value)
{
	TRACEDD_SCOPE("cxx", __func__, TRACEDD_ARG("value", value));
}

static void fail()
{
	TRACEDD_SCOPE("cxx", "throws");
	throw std::runtime_error("no luck");
}

int main()
{
	const std::string text = "longer than a string keeps inline";
#if __cplusplus >= 201703L
	const std::string_view part = std::string_view(text).substr(7, 4);
#else
	const std::string part = text.substr(7, 4);
#endif

	tracedd_set_process_name("c++");
	tracedd_set_thread_name("only");
	TRACEDD_INSTANT("cxx", "strings", TRACEDD_ARG("temporary", text + "!"),
			TRACEDD_ARG("view", part), TRACEDD_ARG("empty", std::string()),
			TRACEDD_NAME("named " + text));
	TRACEDD_INSTANT("cxx", "scalars", TRACEDD_ARG("bool", !text.empty()),
			TRACEDD_ARG("enum", colour::red), TRACEDD_ARG("size", text.size()),
			TRACEDD_ARGF("format", "%s", "text"),
			TRACEDD_ARG_JSON("json", std::string("[1]")));
	generic(-1);
	generic("word");
	try {
		TRACEDD_SCOPE("cxx", "tries");
		[] {
			TRACEDD_SCOPE("cxx", "lambda");
			fail();
		}();
	} catch (const std::exception &error) {
		TRACEDD_INSTANT("cxx", "caught", TRACEDD_ARG("what", error.what()));
	}

	const uint64_t start = tracedd_now();

	TRACEDD_BEGIN("cxx", "pair", TRACEDD_FLOW(&text));
	TRACEDD_ANNOTATE("cxx", TRACEDD_ARG("enabled", TRACEDD_ENABLED("cxx")));
	TRACEDD_END("cxx");
	TRACEDD_INSTANT("cxx", "arrives", TRACEDD_FLOW_END(&text));
	TRACEDD_COUNTER("cxx", "ratio", 0.5);
	TRACEDD_ASYNC_BEGIN("cxx", "task", &text);
	TRACEDD_ASYNC_END("cxx", "task", &text);
	TRACEDD_COMPLETE("cxx", "whole", start, tracedd_now());
	return 0;
}
