/* The cells of tables of spans, for people. */
#pragma once

#include "client/tracectl/message.h"
#include "proto/stats/profile.h"

enum {
	WIDTH_UNLIMITED = INT_MAX,
	TIME_WIDTH = 6, /* also of a share and a rate */
};

/* The columns that a line of standard output may take. */
int output_width(void);

/* Of a row's percentile, 100 being its maximum; "-" if it has none. */
struct phrase phrase_percentile(const struct row *row, unsigned percent);
struct phrase phrase_total(const struct row *row);
int digits_in(uint64_t number);
/* The columns that it takes once it is safe. */
int text_width(const char *text);

/* Appends ASCII, aligned to the right in `width` columns, and the gap after it. */
void append_cell(GString *out, const char *text, int width);
/* Appends valid UTF-8 safely, with ".." for its middle if need be. Returns the columns taken. */
int append_fitted(GString *out, const char *text, int width);
/* Appends "CATEGORY/NAME" likewise. The category gives way first. */
int append_span_name(GString *out, const struct span_name *name, int width);

/* Writes the line and a newline to standard output, and empties it. */
void print_line(GString *line);
