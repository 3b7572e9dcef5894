/* tracectl: starts and stops the daemon's sessions, and gets their events into files. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/tracectl/commands.h"
#include "client/tracectl/help.h"
#include "client/tracectl/message.h"

/*
 * A trace file that took the number of a closed stderr would get our messages. The stand-ins
 * cannot be written to, and a recorded command finds them closed again.
 */
static void reserve_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			(void)open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static int run(const struct arguments *arguments)
{
	int status = EXIT_SUCCESS;

	if (GIVEN(arguments, HELP))
		help_print(arguments->command);
	else if (GIVEN(arguments, VERSION))
		puts("tracectl " TRACEDD_VERSION);
	else
		status = arguments->command->run(arguments);

	if (fflush(stdout) != 0 || ferror(stdout)) {
		say("cannot write to standard output: %s", g_strerror(errno));
		return EXIT_FAILURE;
	}
	return status;
}

int main(int argc, char **argv)
{
	g_autofree char *problem = nullptr;
	struct arguments arguments;
	int status = EXIT_USAGE;

	reserve_standard_descriptors();
	problem = arguments_parse(command_table, argc, argv, &arguments);
	if (!problem)
		status = run(&arguments);
	else if (arguments.command)
		say("%s (see 'tracectl %s --help')", problem, arguments.command->name);
	else
		say("%s (see 'tracectl --help')", problem);

	arguments_clear(&arguments);
	return status;
}
