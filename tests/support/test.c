/* Small conveniences for the body of a test. */
#include "tests/support/test.h"

void *kept(void *memory)
{
	static GSList *all;

	all = g_slist_prepend(all, memory);
	return memory;
}

void require_tool(const char *name)
{
	if (kept(g_find_program_in_path(name)))
		return;
	ck_assert_msg(g_strcmp0(g_getenv("CI"), "true") != 0, "%s is not in PATH", name);
	skip_test(formatted("%s is not in PATH", name));
}

char *read_file(const char *path, size_t *ret_size)
{
	GError *error = nullptr;
	char *contents;

	if (!g_file_get_contents(path, &contents, ret_size, &error))
		ck_abort_msg("%s", error->message);
	return kept(contents);
}

void write_file(const char *path, const char *text)
{
	GError *error = nullptr;

	if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0666, &error))
		ck_abort_msg("%s", error->message);
}

char **lines_of(const char *text)
{
	size_t size = strlen(text) - (g_str_has_suffix(text, "\n") ? 1 : 0);
	GPtrArray *lines = g_ptr_array_new();

	/* Not g_strsplit(), which under ASan measures the whole text again for each line. */
	for (char *rest = size ? kept(g_strndup(text, size)) : nullptr; rest;)
		g_ptr_array_add(lines, strsep(&rest, "\n"));
	g_ptr_array_add(lines, nullptr);
	return kept(g_ptr_array_free(lines, false));
}

void assert_contains_at(const char *file, int line, const char *text, const char *part, bool wanted)
{
	if ((strstr(text, part) != nullptr) != wanted)
		fail_at(file, line, "%s \"%s\" in:\n%s", wanted ? "no" : "unwanted", part, text);
}
