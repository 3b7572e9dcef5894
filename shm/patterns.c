#include "shm/patterns.h"

#include <stddef.h>
#include <string.h>

#define HIDDEN_PREFIX "disabled-by-default-"

struct word {
	const char *at, *end;
};

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

/* Takes the next comma-separated word off `rest`. */
static bool next_word(struct word *rest, struct word *ret)
{
	const char *at = rest->at, *end;

	while (at < rest->end && (*at == ',' || is_blank(*at)))
		at++;
	for (end = at; end < rest->end && *end != ',';)
		end++;
	rest->at = end;
	while (end > at && is_blank(end[-1]))
		end--;

	*ret = (struct word){ at, end };
	return at < end;
}

static bool starts_with(struct word word, const char *prefix)
{
	size_t size = strlen(prefix);

	return (size_t)(word.end - word.at) >= size && memcmp(word.at, prefix, size) == 0;
}

/* fnmatch() may allocate, and this runs inside signal handlers. */
static bool glob_match(struct word glob, struct word text)
{
	const char *star = nullptr, *resume = nullptr;

	while (text.at < text.end) {
		if (glob.at < glob.end && *glob.at == '*') {
			star = ++glob.at;
			resume = text.at;
		} else if (glob.at < glob.end && (*glob.at == '?' || *glob.at == *text.at)) {
			glob.at++;
			text.at++;
		} else if (star) {
			glob.at = star;
			text.at = ++resume;
		} else {
			return false;
		}
	}
	while (glob.at < glob.end && *glob.at == '*')
		glob.at++;
	return glob.at == glob.end;
}

/* `alias` is another name for it, or nullptr. */
static bool matches_either(struct word glob, struct word name, const char *alias)
{
	return glob_match(glob, name) ||
	       (alias && glob_match(glob, (struct word){ alias, alias + strlen(alias) }));
}

static bool list_matches(struct word list, struct word category, const char *alias)
{
	bool hidden = starts_with(category, HIDDEN_PREFIX);
	bool included = false, has_inclusion = false, has_exclusion = false;
	struct word pattern;

	while (next_word(&list, &pattern)) {
		if (*pattern.at == '-') {
			pattern.at++;
			has_exclusion = true;
			if (matches_either(pattern, category, alias))
				return false;
			continue;
		}

		has_inclusion = true;
		if (pattern.end - pattern.at == 3 && starts_with(pattern, "all"))
			included = true;
		else if (!hidden || starts_with(pattern, HIDDEN_PREFIX))
			included |= matches_either(pattern, category, alias);
	}
	return has_inclusion ? included : has_exclusion && !hidden;
}

static bool list_matches_group(struct word list, const char *category)
{
	struct word group = { category, category + strlen(category) }, member;

	/* A category with no name at all is still matched by `*`. */
	next_word(&group, &member);
	do {
		if (list_matches(list, member, nullptr))
			return true;
	} while (next_word(&group, &member));
	return false;
}

bool patterns_match(const char *lists, const char *category)
{
	while (*lists) {
		struct word list = { lists, strchrnul(lists, '\n') };

		if (list_matches_group(list, category))
			return true;
		lists = *list.end ? list.end + 1 : list.end;
	}
	return false;
}

bool patterns_match_name(const char *list, const char *name, const char *category)
{
	return list_matches((struct word){ list, list + strlen(list) },
			    (struct word){ name, name + strlen(name) }, category);
}

const char *patterns_problem(const char *list)
{
	struct word rest = { list, list + strlen(list) }, pattern;
	const char *problem = "it names nothing";

	if (rest.end - rest.at > PATTERNS_MAX)
		return "it is longer than 1024 bytes";
	if (strpbrk(list, "\r\n"))
		return "it has a line break; separate patterns with commas";

	for (; next_word(&rest, &pattern); problem = nullptr)
		if (*pattern.at == '-' &&
		    (pattern.at + 1 == pattern.end || is_blank(pattern.at[1])))
			return "a '-' must be followed directly by the pattern to leave out";
	return problem;
}
