#include "client/tracectl/phrase.h"

#include <inttypes.h>

#include "proto/text/digits.h"
#include "shm/clock.h"

struct phrase phrase_new(const char *format, ...)
{
	struct phrase phrase;
	va_list arguments;

	va_start(arguments, format);
	g_vsnprintf(phrase.text, sizeof(phrase.text), format, arguments);
	va_end(arguments);
	return phrase;
}

struct phrase phrase_count(uint64_t count)
{
	struct phrase phrase;

	*put_uint(phrase.text, count) = '\0';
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

struct phrase phrase_time(double ns)
{
	static const struct unit {
		const char *name;
		double next; /* how many of it make the next */
	} units[] = { { "ns", 1000 }, { "us", 1000 }, { "ms", 1000 }, { "s", 60 },
		      { "m", 60 },    { "h", 24 },    { "d", 0 } };
	const struct unit *unit = units;
	struct phrase phrase;
	double value = ns;

	for (; value >= 999.5 && unit->next > 0; unit++)
		value /= unit->next;
	stpcpy(unit == units ? put_decimal(phrase.text, value, 0)
			     : put_three_digits(phrase.text, value),
	       unit->name);
	return phrase;
}

struct phrase phrase_rate(uint64_t count, uint64_t ns)
{
	const char *const prefixes[] = { "", "k", "M", "G" }, *const *prefix = prefixes;
	double rate = (double)count * NS_PER_S / (double)MAX(ns, 1);
	struct phrase phrase = { "0" };

	for (; rate >= 999.5 && **prefix != 'G'; prefix++)
		rate /= 1000;
	if (count > 0)
		stpcpy(put_three_digits(phrase.text, rate), *prefix);
	return phrase;
}

struct phrase phrase_share(uint64_t part, uint64_t whole)
{
	double percent = whole > 0 ? 100 * (double)part / (double)whole : 0;
	struct phrase phrase;

	stpcpy(put_decimal(phrase.text, percent, 1), "%");
	return phrase;
}

struct phrase phrase_processes(uint64_t count)
{
	return phrase_new("%" PRIu64 " process%s", count, count == 1 ? "" : "es");
}

struct phrase phrase_session_option(const char *name)
{
	return g_str_equal(name, "default") ? (struct phrase){ "" } : phrase_new(" -s %s", name);
}
