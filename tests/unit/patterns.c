#include "shm/patterns.h"

#include <fnmatch.h>

#include "tests/support/test.h"

static const struct {
	const char *lists, *category;
	bool on;
} matches[] = {
	{ "db", "db", true },
	{ "db", "db.pool", false },
	{ "db", "DB", false },
	{ "db*,net,-db.pool", "db.query", true },
	{ "db*,net,-db.pool", "net", true },
	{ "db*,net,-db.pool", "db.pool", false },
	{ "-db.pool,db*", "db.pool", false },
	{ " db ,\tnet,, ", "net", true },
	{ "two words", "two words", true },
	{ "[ab]", "a", false },
	{ "[ab]", "[ab]", true },
	{ "*", "", true },
	{ "", "db", false },
	{ " , ", "db", false },

	/* Exclusions alone. */
	{ "-db", "net", true },
	{ "-db", "db", false },
	{ "-db", "disabled-by-default-gc", false },

	/* Hidden categories. */
	{ "*", "disabled-by-default-gc", false },
	{ "disabled*", "disabled-by-default-gc", false },
	{ "disabled-by-default-*", "disabled-by-default-gc", true },
	{ "disabled-by-default-*", "gc", false },
	{ "all", "disabled-by-default-gc", true },
	{ "all", "db", true },
	{ "all,-*gc", "disabled-by-default-gc", false },
	{ "alloc", "db", false },

	/* Groups. */
	{ "net", "db,net", true },
	{ "net", "db, net", true },
	{ "*,-db", "db,net", true },
	{ "*,-db,-net", "db,net", false },
	{ "db*net", "db,net", false },
	{ "*", "disabled-by-default-gc,db", true },

	/* One list's exclusions do not reach into another. */
	{ "*,-db\ndb\n", "db", true },
	{ "db\n-db\n", "db", true },
	{ "db\n\nnet", "net", true },
	{ "db\nnet\n", "gfx", false },
};

TEST(categories_match_as_described)
{
	for (size_t i = 0; i < G_N_ELEMENTS(matches); i++)
		ck_assert_msg(patterns_match(matches[i].lists, matches[i].category) ==
				      matches[i].on,
			      "'%s' under '%s' should be %s", matches[i].category, matches[i].lists,
			      matches[i].on ? "on" : "off");
}

static void random_text(GRand *random, const char *alphabet, char ret[static 9])
{
	int size = g_rand_int_range(random, 1, 9);

	for (int i = 0; i < size; i++)
		ret[i] = alphabet[g_rand_int_range(random, 0, (int)strlen(alphabet))];
	ret[size] = '\0';
}

TEST(wildcards_agree_with_fnmatch)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	char pattern[9], category[9];

	for (int i = 0; i < 100000; i++) {
		random_text(random, "aab*?", pattern);
		random_text(random, "aaab*", category);
		if (patterns_match(pattern, category) != (fnmatch(pattern, category, 0) == 0))
			ck_abort_msg("they differ on '%s' under '%s'", category, pattern);
	}
}

static const struct {
	const char *list, *problem;
} unusable[] = {
	{ "", "names nothing" },  { " , ", "names nothing" }, { "db\nnet", "line break" },
	{ "db\r", "line break" }, { "db,-", "'-'" },          { "- db", "'-'" },
};

TEST(unusable_list_is_told_what_is_wrong)
{
	for (size_t i = 0; i < G_N_ELEMENTS(unusable); i++) {
		ck_assert_ptr_nonnull(patterns_problem(unusable[i].list));
		assert_contains(patterns_problem(unusable[i].list), unusable[i].problem);
	}
	ck_assert_ptr_null(patterns_problem("db*, net,-db.pool,"));
	ck_assert_ptr_null(patterns_problem("-db"));
}

TEST(list_may_be_as_long_as_the_limit)
{
	ck_assert_ptr_null(patterns_problem(kept(g_strnfill(PATTERNS_MAX, 'a'))));
	assert_contains(patterns_problem(kept(g_strnfill(PATTERNS_MAX + 1, 'a'))),
			formatted("longer than %d bytes", PATTERNS_MAX));
}
