/* Makes a program's text safe to show: it cannot move the cursor, recolour or reorder a line. */
#pragma once

#include "proto/event/event.h"

/* False for control characters, line separators and the marks that change the text's direction. */
bool terminal_is_safe(gunichar character);

/*
 * Appends the text with unsafe characters and invalid UTF-8 spelt out, as in \n, \x1b or \u202e.
 * Returns how many columns that takes.
 */
size_t terminal_append(GString *out, struct text text);

/* The same as a copy to g_free(). */
char *terminal_escape(const char *string);
