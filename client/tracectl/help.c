#include "client/tracectl/help.h"

#include <stdio.h>

#include "client/tracectl/commands.h"
#include "client/tracectl/options.h"

static void print_options(uint64_t options)
{
	puts("\nOptions:");
	for (int id = 0; id < OPTION_COUNT; id++) {
		const struct option_info *info = &option_table[id];
		g_autofree char *usage = g_strjoin(" ", info->name, info->value, nullptr);

		if (!(options >> id & 1))
			continue;
		if (info->letter)
			printf("  -%c, ", info->letter);
		else
			printf("      ");
		printf("--%-21s %s\n", usage, info->help);
	}
}

static void print_overview(void)
{
	puts("Usage: tracectl COMMAND [OPTIONS]\n\n"
	     "Records traces of programs that use libtracedd, for https://ui.perfetto.dev.\n\n"
	     "Commands:");
	for (const struct command *command = command_table; command->name; command++)
		printf("  %-8s %s\n", command->name, command->summary);
	print_options(UINT64_MAX);
	puts("\nExamples:\n"
	     "  tracectl record -o run.pftrace ./app      one program and its children\n"
	     "  tracectl start                            flight recorder on\n"
	     "  tracectl dump --last 5s -o slow.pftrace   look back; recording goes on\n\n"
	     "'tracectl COMMAND --help' shows which options a command takes. The daemon is\n"
	     "looked for in $TRACEDD_DIR, else in /run/tracedd.\n"
	     "Exit status: 0 done, 1 failed, 2 bad usage.");
}

void help_print(const struct command *command)
{
	g_autofree char *usage = nullptr;

	if (!command) {
		print_overview();
		return;
	}
	usage = g_strjoin(" ", command->name, "[OPTIONS]", command->operands, nullptr);
	printf("Usage: tracectl %s\n\n%s\n", usage, command->description);
	print_options(command->options | OPTION_BIT(HELP));
}
