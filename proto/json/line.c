#include "proto/json/line.h"

#include "proto/json/write.h"

void line_start_metadata(GString *out, const char *what, int32_t pid, int32_t tid)
{
	APPEND_LITERAL(out, "{\"ph\":\"M\"");
	string_commit(out, line_put_row(string_reserve(out, LINE_HEAD_MAX), pid, tid));
	APPEND_LITERAL(out, ",\"name\":");
	json_append_string(out, what);
}

void line_append_name(GString *out, const char *what, int32_t pid, int32_t tid, const char *name)
{
	if (!*name)
		return; /* an import error */

	line_start_metadata(out, what, pid, tid);
	APPEND_LITERAL(out, ",\"args\":{\"name\":");
	json_append_string(out, name);
	APPEND_LITERAL(out, "}");
	line_end(out);
}

void line_append_gone(GString *out, int32_t pid, int32_t tid)
{
	line_start_metadata(out, "tracedd_gone", pid, tid);
	line_end(out);
}
