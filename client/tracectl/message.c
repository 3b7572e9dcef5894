#include "client/tracectl/message.h"

#include <stdio.h>

#include "proto/text/terminal.h"

void say(const char *format, ...)
{
	g_autofree char *text = nullptr;
	g_autofree char *escaped = nullptr;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	escaped = terminal_escape(text);
	fprintf(stderr, "tracectl: %s\n", escaped);
}
