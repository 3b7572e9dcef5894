#include "daemon/log.h"

#include <glib.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static int most_verbose = LOG_INFO;
static bool to_journal;

void log_setup(int level)
{
	most_verbose = level;
	to_journal = g_log_writer_is_journald(STDERR_FILENO);
}

void log_message(int priority, const char *format, ...)
{
	g_autofree char *text = nullptr;
	va_list arguments;

	if (priority > most_verbose)
		return;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	if (to_journal)
		(void)fprintf(stderr, "<%d>%s\n", priority, text);
	else
		(void)fprintf(stderr, "tracedd: %s\n", text);
}
