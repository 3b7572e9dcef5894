/*
 * A program that does nothing, built with and without the library. Given an argument, it passes a
 * trace point, says so, and waits for the end of stdin.
 */
#include <tracedd.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	char byte = '\n';

	if (argc == 1)
		return 0;

	TRACEDD_INSTANT("bench", "start", TRACEDD_ARG("why", argv[1]));

	return write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0;
}
