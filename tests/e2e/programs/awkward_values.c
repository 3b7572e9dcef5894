/* Values at and past the limits, and text that is not what it should be. */
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <tracedd.h>
#include <unistd.h>

enum {
	WHOLE = 16 * 1024,
	TOO_LONG = 90000,
	TOO_MANY = 200
};

static void long_text(void)
{
	static char text[TOO_LONG + 1];

	memset(text, 'w', WHOLE);
	TRACEDD_INSTANT("long", "string", TRACEDD_ARG("text", text), TRACEDD_ARG("after", 1));
	TRACEDD_INSTANT("long", "format", TRACEDD_ARGF("text", "%s", text),
			TRACEDD_ARG("after", 1));

	/* Three bytes each, so that no power of two falls between characters. */
	for (size_t at = 0; at < TOO_LONG; at += 3)
		memcpy(text + at, "€", sizeof("€"));
	TRACEDD_INSTANT("long", "cut string", TRACEDD_ARG("text", text), TRACEDD_ARG("after", 1));
	TRACEDD_INSTANT("long", "cut format", TRACEDD_ARGF("text", "%s", text),
			TRACEDD_ARG("after", 1));
}

static void many_extras(void)
{
	static char keys[TOO_MANY][3];
	struct tracedd_extra extras[TOO_MANY];

	for (unsigned i = 0; i < TOO_MANY; i++) {
		keys[i][0] = (char)('a' + i / 26);
		keys[i][1] = (char)('a' + i % 26);
		extras[i] = (struct tracedd_extra){ keys[i], TRACEDD_EXTRA_INT, 0, { i } };
	}
	tracedd_emit(tracedd_site_get(TRACEDD_KIND_INSTANT, "many", "extras", NULL, 0), extras,
		     TOO_MANY);
}

/* Reading a byte too many faults. */
static void sized_text(void)
{
	size_t page = (size_t)getpagesize();
	char *end = (char *)mmap(NULL, 2 * page, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) +
		    page;

	mprotect(end, page, PROT_NONE);
	for (char *at = end - 26; at < end; at++)
		*at = (char)('z' + 1 - (end - at));
	for (size_t size = 1; size <= 26; size += 12)
		TRACEDD_INSTANT("sized", "", TRACEDD_NAME_SIZED(end - 26, size),
				TRACEDD_ARG_SIZED("last", end - size, size));
	TRACEDD_INSTANT("sized", "null", TRACEDD_ARG_SIZED("empty", NULL, 0),
			TRACEDD_ARG_SIZED("some", NULL, 3));
}

/* Each twice, since a site's first event takes another way through the library. */
static void run_time_keys(void)
{
	struct tracedd_site *site = tracedd_site_get(TRACEDD_KIND_INSTANT, "keys", "keys", NULL, 0);
	char key[130] = "";
	const struct tracedd_extra firsts[] = {
		{ "short", TRACEDD_EXTRA_STRING, 3, { .text = "cut here" } },
		{ key + 1, TRACEDD_EXTRA_INT, 0, { 128 } },
		{ key, TRACEDD_EXTRA_INT, 0, { 129 } },
		{ NULL, TRACEDD_EXTRA_NAME, TRACEDD_UNTIL_NUL, { .text = "named" } },
		{ "no such type", 14, 0, { 1 } },
	};

	memset(key, 'k', sizeof(key) - 1);
	for (size_t i = 0; i < 2 * sizeof(firsts) / sizeof(*firsts); i++)
		tracedd_emit(site,
			     (struct tracedd_extra[]){ firsts[i / 2], TRACEDD_ARG("after", 1) }, 2);
}

int main(void)
{
	const char *null = NULL;

	long_text();
	many_extras();
	sized_text();
	run_time_keys();
	TRACEDD_INSTANT("text", "null", TRACEDD_ARG("value", null));
	TRACEDD_INSTANT("text", "null json", TRACEDD_ARG_JSON("value", null));
	TRACEDD_INSTANT("text", "invalid",
			TRACEDD_ARG("value", "a\xff"
					     "z"));
	TRACEDD_INSTANT("text", "markup", TRACEDD_ARG("value", "\"},\\\n\033[2J"));
	TRACEDD_INSTANT("text", "malformed", TRACEDD_ARG_JSON("value", "{\"open\":[1,"));
	TRACEDD_INSTANT("text", "two values", TRACEDD_ARG_JSON("value", "1},{\"ph\":\"B\""));
	TRACEDD_INSTANT("text", "", TRACEDD_NAME("bad\xc0\"name\033"),
			TRACEDD_ARG("value", "kept"));
	TRACEDD_INSTANT("numbers", "not finite", TRACEDD_ARG("nan", NAN),
			TRACEDD_ARG("infinity", -INFINITY), TRACEDD_ARG("after", 1));
	TRACEDD_COUNTER("numbers", "gauge", NAN);
	TRACEDD_COUNTER("numbers", "gauge", 1);
	return 0;
}
