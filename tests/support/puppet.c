#include "tests/support/puppet.h"

struct child *start_puppet(const char *variables)
{
	struct child *puppet = start_child("env %s puppet", variables);

	ask(puppet, "enabled bulk");
	return puppet;
}

uint64_t number_in(const char *text)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, &number, nullptr))
		ck_abort_msg("\"%s\" is not a number", text);
	return number;
}

void settle(void)
{
	shell_ok("tracectl status");
}
