/* Appends the pieces of JSON. Whatever goes in, what comes out is valid and safe on a terminal. */
#pragma once

#include "proto/event/event.h"

/* A quoted string, with U+FFFD for each NUL and each byte that is not UTF-8. */
void json_append_text(GString *out, struct text text);
void json_append_string(GString *out, const char *string);

void json_append_int(GString *out, int64_t value);
void json_append_uint(GString *out, uint64_t value);
/* Reads back exactly. What JSON has no number for is a string: "NaN", "Infinity", "-Infinity". */
void json_append_double(GString *out, double value);
/* An id or an address, as a string such as "0x2a". */
void json_append_hex(GString *out, uint64_t value);

/* Who reads an argument. A number that the reader would get wrong is written as a string. */
enum json_reader {
	JSON_FOR_PERFETTO,   /* integers below 2^63 */
	JSON_FOR_JAVASCRIPT, /* integers below 2^53 */
};

void json_append_argument_value(GString *out, const struct extra *argument,
				enum json_reader reader);
/* The members of an object, each followed by a comma. A counter's value is not among them. */
void json_append_arguments(GString *out, const struct event *event, enum json_reader reader);
/* Closes an object or array with `bracket`, in place of the comma after its last member, if any. */
void json_close(GString *out, char bracket);
