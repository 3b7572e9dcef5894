#include "client/tracectl/records.h"

#include <stdio.h>
#include <unistd.h>

#include "proto/json/write.h"
#include "proto/text/append.h"
#include "proto/text/terminal.h"

void records_start(struct records *records, bool json)
{
	*records = (struct records){
		.json = json,
		.to_terminal = isatty(STDOUT_FILENO),
		.keys = g_string_new(nullptr),
		.line = g_string_new(nullptr),
	};
}

/* Each field ends with a comma, of which records_next() takes back the last. */
static GString *start_field(struct records *records, const char *key)
{
	if (records->json) {
		json_append_string(records->line, key);
		g_string_append_c(records->line, ':');
	} else if (records->written == 0) {
		g_string_append_printf(records->keys, "%s%s", records->keys->len ? "," : "", key);
	}
	return records->line;
}

static void append_csv_text(GString *out, const char *text)
{
	/* A spreadsheet would run it. Some split at semicolons and tabs, so those are quoted. */
	bool formula =
		*text == '\t' || *text == '\r' || strspn(text + strspn(text, " "), "=+-@") > 0;
	bool quoted = formula || strpbrk(text, ",;\"\t\r\n");

	if (!quoted) {
		append_string(out, text);
		return;
	}
	append_string(out, formula ? "\"'" : "\"");
	for (; *text; text++) {
		if (*text == '"')
			g_string_append_c(out, '"');
		g_string_append_c(out, *text);
	}
	g_string_append_c(out, '"');
}

void records_text(struct records *records, const char *key, const char *text)
{
	g_autofree char *safe = records->to_terminal ? terminal_escape(text) : nullptr;
	GString *line = start_field(records, key);

	if (records->json)
		json_append_string(line, text);
	else
		append_csv_text(line, safe ? safe : text);
	g_string_append_c(line, ',');
}

void records_number(struct records *records, const char *key, const char *digits)
{
	GString *line = start_field(records, key);

	append_string(line, digits ? digits : records->json ? "null" : "");
	g_string_append_c(line, ',');
}

void records_count(struct records *records, const char *key, bool known, uint64_t count)
{
	if (!known) {
		records_number(records, key, nullptr);
		return;
	}
	json_append_uint(start_field(records, key), count);
	g_string_append_c(records->line, ',');
}

void records_id(struct records *records, const char *key, uint64_t id)
{
	if (!records->json || id == 0) {
		records_count(records, key, id != 0, id);
		return;
	}
	json_append_argument_value(start_field(records, key),
				   &(struct extra){ .type = EXTRA_UINT, .word = id },
				   JSON_FOR_JAVASCRIPT);
	g_string_append_c(records->line, ',');
}

void records_next(struct records *records)
{
	GString *line = records->line;

	line->len--;
	if (records->json)
		(void)fputs(records->written > 0 ? ",\n{" : "[\n{", stdout);
	else if (records->written == 0)
		puts(records->keys->str);
	g_string_append_c(line, records->json ? '}' : '\n');
	(void)fwrite(line->str, 1, line->len, stdout);
	line->len = 0;
	records->written++;
}

void records_finish(struct records *records)
{
	if (records->json)
		puts(records->written > 0 ? "\n]" : "[]");
	g_string_free(records->keys, true);
	g_string_free(records->line, true);
}
