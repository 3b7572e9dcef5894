/* An encoder of the chosen format, with its compression: events in, pieces of a file out. */
#pragma once

#include "proto/event/encoder.h"

enum format_kind {
	FORMAT_PERFETTO,
	FORMAT_CHROME_JSON,
	FORMAT_LINES,      /* for people, one event a line */
	FORMAT_JSON_LINES, /* for programs, one object a line */
	FORMAT_ATRACE,     /* for the kernel's trace_marker, which needs one write a line */
};

struct format_options {
	enum format_kind kind;
	bool gzip;             /* the whole file */
	bool compress_packets; /* Perfetto only */
	struct encoder_options encoder;
};

struct format;

struct format *format_new(const struct format_options *options);
void format_free(struct format *format);
struct sink *format_sink(struct format *format);
/* For adding whole packets of one's own to its output. */
struct encoder *format_encoder(struct format *format);
/* Bytes that are encoded and not yet taken, before compression. At first, the header. */
size_t format_pending(const struct format *format);
/* The same bytes, for adding whole packets to a Perfetto file. */
GString *format_out(struct format *format);
/* Ends the file; format_take() then gives its last piece. */
void format_finish(struct format *format, const struct totals *totals);
/* Gives the next piece in exchange for an empty string, so that nothing needs copying. */
GString *format_take(struct format *format, GString *empty);
/* How much to keep of a piece of which only `size` bytes were written, for the file to open. */
size_t format_whole_prefix(const struct format *format, const char *piece, size_t size);
