#include "client/tracectl/message.h"

#include <inttypes.h>
#include <stdio.h>

#include "proto/text/terminal.h"
#include "shm/clock.h"

void say(const char *format, ...)
{
	g_autofree char *text = NULL;
	g_autofree char *escaped = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	escaped = terminal_escape(text);
	fprintf(stderr, "tracectl: %s\n", escaped);
}

struct phrase phrase_new(const char *format, ...)
{
	struct phrase phrase;
	va_list arguments;

	va_start(arguments, format);
	g_vsnprintf(phrase.text, sizeof(phrase.text), format, arguments);
	va_end(arguments);
	return phrase;
}

struct phrase phrase_size(uint64_t bytes)
{
	const char *prefix = "KMGTPE";
	double size = (double)bytes / 1024;

	if (bytes < 1024)
		return phrase_new("%" PRIu64 " B", bytes);
	while (size >= 999.5) {
		size /= 1024;
		prefix++;
	}
	return phrase_new("%.3g %ciB", size, *prefix);
}

struct phrase phrase_duration(uint64_t ns)
{
	uint64_t seconds = ns / NS_PER_S, minutes = seconds / 60;

	if (minutes >= 60)
		return phrase_new("%" PRIu64 "h%02" PRIu64 "m", minutes / 60, minutes % 60);
	if (minutes > 0)
		return phrase_new("%" PRIu64 "m%02" PRIu64 "s", minutes, seconds % 60);
	if (seconds > 0)
		return phrase_new("%.3gs", (double)ns / NS_PER_S);
	if (ns >= NS_PER_MS)
		return phrase_new("%.4gms", (double)(ns - ns % 100000) / NS_PER_MS);
	return phrase_new("%.6gus", (double)ns / NS_PER_US);
}

struct phrase phrase_processes(uint64_t count)
{
	return phrase_new("%" PRIu64 " process%s", count, count == 1 ? "" : "es");
}

struct phrase phrase_session_option(const char *name)
{
	return g_str_equal(name, "default") ? (struct phrase){ "" } : phrase_new(" -s %s", name);
}
