#include "proto/read/remarks.h"

void remarks_init(struct read_result *remarks)
{
	*remarks = (struct read_result){
		.warnings = g_ptr_array_new_with_free_func(g_free),
		.omissions = g_array_new(false, false, sizeof(struct omission)),
	};
}

void read_result_clear(struct read_result *result)
{
	g_clear_pointer(&result->error, g_free);
	g_clear_pointer(&result->warnings, g_ptr_array_unref);
	g_clear_pointer(&result->omissions, g_array_unref);
}

void remarks_warn(struct read_result *remarks, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_ptr_array_add(remarks->warnings, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}

static void count(GArray *omissions, const char *what, bool may_be_spans)
{
	for (unsigned i = 0; i < omissions->len; i++) {
		struct omission *known = &g_array_index(omissions, struct omission, i);

		if (g_str_equal(known->what, what)) {
			known->count++;
			return;
		}
	}
	g_array_append_vals(omissions, &(struct omission){ what, 1, may_be_spans }, 1);
}

void remarks_omit(struct read_result *remarks, const char *what)
{
	count(remarks->omissions, what, false);
}

void remarks_omit_span(struct read_result *remarks, const char *what)
{
	count(remarks->omissions, what, true);
}

int remarks_fail(struct read_result *remarks, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!remarks->error)
		remarks->error = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return error;
}
