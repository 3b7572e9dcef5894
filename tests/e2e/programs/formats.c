/* Prints where TRACEDD_ARGF and snprintf() disagree, and then how many formats it compared. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>
#include <tracedd.h>

static char expected[64 * 1024];
static int compared;

#define COMPARE(...)                                                             \
	compare(#__VA_ARGS__, snprintf(expected, sizeof(expected), __VA_ARGS__), \
		TRACEDD_ARGF("", __VA_ARGS__))

static void compare(const char *source, int size, struct tracedd_extra extra)
{
	if (extra.size != (uint32_t)size || memcmp(extra.value.text, expected, extra.size) != 0)
		printf("%s: %.*s, not %s\n", source, (int)extra.size, extra.value.text, expected);
	tracedd_emit(NULL, &extra, 1);
	compared++;
}

static void numbers(unsigned long long n)
{
	COMPARE("%d %u", (int)n, (unsigned)n);
	COMPARE("%ld%lu.", (long)n, (unsigned long)n);
	COMPARE("<%lld %llu %zd %zu %d>", (long long)n, n, (ssize_t)n, (size_t)n, -1);
	/* Each starts simply, and then is not. */
	COMPARE("%d %5d %-3u|%#x %X %hd %c %%", 1, (int)n, (unsigned)n, (unsigned)n, (unsigned)n,
		(short)n, 'c');
	COMPARE("%s %.2f %lf %d", "real", (double)n, (double)n, (int)n);
}

int main(void)
{
	static char text[32 * 1024];
	const char *volatile null = NULL;

	for (unsigned long long ten = 1, bit = 1; bit; bit <<= 1, ten *= 10) {
		numbers(bit);
		numbers(bit - 1);
		numbers(-bit);
		numbers(ten);
		numbers(ten - 1);
	}
	COMPARE("plain");
	COMPARE("%s%s %s", "", "two", "three");
	COMPARE("[%s] %.2s %ls", null, "cut", L"wide");
	/* Up to the longest text that an event holds. */
	for (size_t size = sizeof(text) - 60; size <= sizeof(text) - 20; size++)
		COMPARE("%s%lld", (char *)memset(text, 't', size), LLONG_MIN);
	printf("%d\n", compared);
	return 0;
}
