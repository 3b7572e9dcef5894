#include "client/tracectl/report_records.h"

#include <stdio.h>
#include <unistd.h>

#include "client/tracectl/report_text.h"
#include "proto/json/write.h"
#include "proto/text/digits.h"
#include "proto/text/terminal.h"

void records_start(struct records *records, bool json)
{
	*records = (struct records){
		.json = json,
		.to_terminal = isatty(STDOUT_FILENO),
		.keys = g_string_new(NULL),
		.line = g_string_new(NULL),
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

	g_string_append(out, formula ? "\"'" : quoted ? "\"" : "");
	for (; *text; text++) {
		if (*text == '"')
			g_string_append_c(out, '"');
		g_string_append_c(out, *text);
	}
	if (quoted)
		g_string_append_c(out, '"');
}

void records_text(struct records *records, const char *key, const char *text)
{
	g_autofree char *safe = records->to_terminal ? terminal_escape(text) : NULL;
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

	g_string_append(line, digits ? digits : records->json ? "null" : "");
	g_string_append_c(line, ',');
}

void records_count(struct records *records, const char *key, bool known, uint64_t count)
{
	char digits[DIGITS_MAX + 4];

	*put_uint(digits, count) = '\0';
	records_number(records, key, known ? digits : NULL);
}

static void add_id(struct records *records, const char *key, int32_t id)
{
	records_number(records, key, id ? phrase_new("%d", id).text : NULL);
}

static void add_context(struct records *records, uint64_t context)
{
	if (!records->json || context == 0) {
		records_count(records, "context", context != 0, context);
		return;
	}
	json_append_argument_value(start_field(records, "context"),
				   &(struct extra){ .type = EXTRA_UINT, .word = context },
				   JSON_FOR_JAVASCRIPT);
	g_string_append_c(records->line, ',');
}

void records_group(struct records *records, const struct group *group, unsigned grouping, bool ids)
{
	if (grouping & GROUP_BY_PROCESS && ids)
		add_id(records, "pid", group->pid);
	if (grouping & GROUP_BY_PROCESS)
		records_text(records, "process", group->thread->process->name);
	if (grouping & GROUP_BY_THREAD && ids)
		add_id(records, "tid", group->tid);
	if (grouping & GROUP_BY_THREAD)
		records_text(records, "thread", group->tid ? group->thread->name : "");
	if (grouping & GROUP_BY_CONTEXT)
		add_context(records, group->context);
}

void records_next(struct records *records)
{
	GString *line = records->line;

	g_string_truncate(line, line->len - 1);
	if (records->json) {
		printf("%s\n{%s}", records->written > 0 ? "," : "[", line->str);
		g_string_truncate(line, 0);
	} else {
		if (records->written == 0)
			print_line(records->keys);
		print_line(line);
	}
	records->written++;
}

void records_finish(struct records *records)
{
	if (records->json)
		puts("\n]");
	g_string_free(records->keys, true);
	g_string_free(records->line, true);
}
