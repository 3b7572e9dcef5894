/* Puts one of tracedd's libraries into a command that was built without it. */
#pragma once

/*
 * Returns the LD_PRELOAD to run `program` with, to g_free(): the library and then what is there
 * already. `option` is for messages, and `scratch` a private folder that outlasts the command.
 * Says why and returns NULL if the library is missing or the program cannot load it.
 */
char *preload_for(const char *program, const char *library, const char *option,
		  const char *scratch);
/* In the child that is about to execute the program. */
void preload_apply(const char *list);
