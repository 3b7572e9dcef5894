/*
 * Category patterns, such as "db*,net,-db.pool".
 *
 * A list is split at commas, with blanks around each pattern ignored. `*` and `?` are wildcards.
 * A category is on if some pattern matches it and none with a leading `-` does; a list of nothing
 * but exclusions starts from `*`. One that starts with "disabled-by-default-" is matched only by a
 * pattern that starts the same way, or by `all`. A group "a,b" is on if either member is.
 */
#pragma once

enum {
	PATTERNS_MAX = 1024
}; /* bytes in one list */

/* `lists` holds one list a line, and the category is on if any of them says so. */
bool patterns_match(const char *lists, const char *category);
/* For a function, whose commas make no group. Its `category`, if any, counts as a second name. */
bool patterns_match_name(const char *list, const char *name, const char *category);
/* nullptr if `list` is a usable single list, otherwise what is wrong with it. */
const char *patterns_problem(const char *list);
