/* A program's TRACEDD_ARG_JSON text, checked and made fit for a file. */
#pragma once

#include "proto/event/event.h"

/*
 * Appends the value on one line, in a form that Perfetto imports whole. What it would drop or show
 * wrongly becomes a string: null, {}, [] and numbers out of its range. Returns false, with nothing
 * appended, if the text should be written as a plain string instead: it is malformed, too deeply
 * nested, or has half a surrogate pair.
 */
bool json_value_append(GString *out, struct text value);

/* The same for any other reader of JSON: null, {}, [] and all numbers stay as they are. */
bool json_value_append_exact(GString *out, struct text value);
