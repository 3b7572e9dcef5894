/* What `make install` puts into a prefix, besides the programs and libraries of building.c. */
#include "tests/support/install.h"
#include "tests/support/puppet.h"

#define BASH_COMPLETION "/usr/share/bash-completion/bash_completion"

TEST(cmake_package_works_after_the_prefix_has_moved)
{
	run_make("install PREFIX=\"$PWD/first\"");
	shell_ok("mv first 'moved here'");
	build_with_cmake("-DCMAKE_PREFIX_PATH=\"$PWD/moved here\"");
	assert_records_basics("'moved here/bin/tracectl'", "cmake/shared");
	assert_records_basics("'moved here/bin/tracectl'", "cmake/static");

	shell_ok("sed -i 's/tracedd 0.1/tracedd 99/' CMakeLists.txt");
	assert_contains(shell("cmake -B cmake").err, "compatible");
}

TEST(uninstall_leaves_only_other_peoples_files)
{
	shell_ok("mkdir -p prefix/bin && touch prefix/bin/other");
	run_make("install PREFIX=\"$PWD/prefix\"");
	run_make("uninstall PREFIX=\"$PWD/prefix\"");
	ck_assert_str_eq(shell_ok("find prefix ! -type d").out, "prefix/bin/other\n");
}

TEST(units_are_hardened)
{
	require_tool("systemd-analyze");
	run_make("install PREFIX=\"$PWD/prefix\"");
	shell_ok("for unit in prefix/lib/systemd/system/*.service; do"
		 " systemd-analyze security --offline=true --threshold=20 $unit >&2 || exit; done");
}

static const char *man_page(const char *section_and_name)
{
	struct result page =
		shell_ok("MANWIDTH=1000 man --warnings -M prefix/share/man %s", section_and_name);

	ck_assert_str_eq(page.err, "");
	assert_lacks(page.out, "](");
	assert_lacks(page.out, "|--");
	return page.out;
}

/* `listing` is a command that prints them, one a line. */
static void assert_mentions_all(const char *page, const char *listing)
{
	char **words = lines_of(shell_ok("%s", listing).out);

	ck_assert_ptr_nonnull(*words);
	for (; *words; words++)
		ck_assert_msg(strstr(page, *words), "the man page lacks %s", *words);
}

TEST(man_pages_cover_every_option_and_public_name)
{
	require_tool("lowdown");
	require_tool("man");
	run_make("install PREFIX=\"$PWD/prefix\"");
	assert_mentions_all(man_page("1 tracectl"), "tracectl --help | grep -oe '--[a-z-]*'");
	assert_mentions_all(man_page("8 tracedd"), "tracedd --help | grep -oe '--[a-z-]*'");
	assert_mentions_all(man_page("3 tracedd"),
			    "grep -oiP '\\btracedd_\\w*[^_\\W](?=\\()' prefix/include/tracedd.h");
}

/* What Tab offers at the end of the line, sorted, with blanks between. */
static const char *offers(const char *line)
{
	g_setenv("COMP_LINE", line, true);
	write_file("press-tab", ". " BASH_COMPLETION "\n"
				". '" TEST_SOURCE "/client/tracectl/completion.bash'\n"
				"read -ra COMP_WORDS <<<\"${COMP_LINE//=/ = }\"\n"
				"[[ $COMP_LINE == *' ' ]] && COMP_WORDS+=('')\n"
				"COMP_POINT=${#COMP_LINE} COMP_CWORD=$((${#COMP_WORDS[@]} - 1))\n"
				"_tracectl tracectl\n"
				"printf '%s\\n' \"${COMPREPLY[@]}\" | sort -u | paste -sd ' '\n");
	return lines_of(shell_ok("COMP_LINE=$COMP_LINE bash press-tab").out)[0] ?: "";
}

TEST(completion_follows_the_help_and_the_daemon)
{
	if (!g_file_test(BASH_COMPLETION, G_FILE_TEST_EXISTS))
		skip_test("bash-completion is not installed");
	start_daemon("");
	shell_ok("tracectl start -s flight");
	ask(start_puppet(""), "instant net x; instant net$(bad) x");

	ck_assert_str_eq(offers("tracectl sta"), "start status");
	ck_assert_str_eq(offers("tracectl -s flight du"), "dump");
	ck_assert_str_eq(offers("tracectl set "), "--categories --help --session");
	ck_assert_str_eq(offers("tracectl start --mode "), "endless ring startup");
	ck_assert_str_eq(offers("tracectl dump --format=js"), "json json.gz");
	ck_assert_str_eq(offers("tracectl dump -s "), "flight");
	ck_assert_str_eq(offers("tracectl dump -c db,n"), "db,net");
	ck_assert_str_eq(offers("tracectl dump --process p"), "puppet");
	ck_assert_str_eq(offers("tracectl dump --last "), "");
	ck_assert_str_eq(offers("tracectl dump -o pre"), "press-tab");
	ck_assert_str_eq(offers("tracectl record -c app pupp"), "puppet");
	ck_assert_str_eq(offers("tracectl record -- tracectl sto"), "stop");
}
