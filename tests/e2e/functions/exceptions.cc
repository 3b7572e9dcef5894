/* Built with -finstrument-functions by tests/e2e/functions.c. */
#include <tracedd.h>

namespace app
{
volatile int work;

struct guard {
	~guard()
	{
		work = 1;
	}
};

static void fail(int code)
{
	throw code;
}

template <class A, class B> static void pass_on(A code, B)
{
	fail(code);
}

__attribute__((noinline)) static void guarded()
{
	TRACEDD_SCOPE("app", "scope", TRACEDD_ARG("work", 1));
	guard on_exit;

	pass_on(1, 'b');
}

static void after()
{
	work = 2;
}

static void attempt()
{
	try {
		guarded();
	} catch (int) {
		after();
	}
	try {
		pass_on(2, 'b');
	} catch (int) {
		after();
	}
}
} // namespace app

int main() /* NOLINT(bugprone-exception-escape): attempt() catches them */
{
	for (int i = 0; i < 3; i++)
		app::attempt();
}
