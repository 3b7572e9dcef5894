/* Puts one of tracedd's libraries into a command that was built without it. */
#pragma once

#include <glib.h>

/*
 * Adds the library to `list`, for the LD_PRELOAD of `program`. `option` is for messages, and
 * `scratch` a private folder that outlasts the command. Says why and returns false if the library
 * is missing or the program cannot load it.
 */
bool preload_add(GString *list, const char *program, const char *library, const char *option,
		 const char *scratch);
/* In the child that is about to execute the program. What is in LD_PRELOAD already comes last. */
void preload_apply(const GString *list);
