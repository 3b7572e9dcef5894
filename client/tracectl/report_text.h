/* The cells of tables of spans, for people. */
#pragma once

#include "client/tracectl/message.h"
#include "proto/stats/profile.h"

enum {
	WIDTH_UNLIMITED = INT_MAX
};

/* The columns that a line of standard output may take. */
int output_width(void);

/* Three digits and a unit, in six columns at most: "87ns", "1.50ms". */
struct phrase phrase_time(double ns);
/* "12.5%" */
struct phrase phrase_share(uint64_t part, uint64_t whole);
/* Of a row's percentile, 100 being its maximum; "-" if it has none. */
struct phrase phrase_percentile(const struct row *row, unsigned percent);
struct phrase phrase_total(const struct row *row);
int digits_in(uint64_t number);
/* The columns that it takes once it is safe. */
int text_width(const char *text);

/* Appends valid UTF-8 safely, with ".." for its middle if need be. Returns the columns taken. */
int append_fitted(GString *out, const char *text, int width);
/* Appends "CATEGORY/NAME" likewise. The category gives way first. */
int append_span_name(GString *out, const struct span_name *name, int width);
/* As in "server[812] worker[815] context 7". With no `ids`, the brackets are left out. */
char *group_title(const struct group *group, unsigned grouping, bool ids);

/* Writes the line and a newline to standard output, and empties it. */
void print_line(GString *line);
