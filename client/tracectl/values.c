#include "client/tracectl/values.h"

#include <errno.h>
#include <stdckdint.h>
#include <string.h>

#include "proto/control/wire.h"
#include "shm/clock.h"
#include "shm/size.h"

#define DIGITS "0123456789"
#define NS_PER_MINUTE (60 * NS_PER_S)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

static const char not_a_duration[] = "expected a duration such as 500ms, 1.5s or 2min";
static const char not_a_time[] = "expected a time such as 14:03:07.5, 2025-06-30T14:03:07Z or "
				 "'5s ago', or a trace timestamp in nanoseconds";

static bool matches(const char *pattern, const char *text)
{
	return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

/* Returns the unit in nanoseconds, or 0. */
static uint64_t take_unit(const char **text)
{
	static const struct {
		const char *spellings;
		uint64_t ns;
	} units[] = {
		{ " ns nsec nanosecond nanoseconds ", 1 },
		{ " us \u00b5s \u03bcs usec microsecond microseconds ", NS_PER_US },
		{ " ms msec millisecond milliseconds ", NS_PER_MS },
		{ " s sec secs second seconds ", NS_PER_S },
		{ " m min mins minute minutes ", NS_PER_MINUTE },
		{ " h hr hrs hour hours ", NS_PER_HOUR },
		{ " d day days ", NS_PER_DAY },
	};
	size_t size = strcspn(*text, DIGITS ". ");
	g_autofree char *word = g_strdup_printf(" %.*s ", (int)size, *text);

	*text += size;
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (strcasestr(units[i].spellings, word))
			return units[i].ns;
	return 0;
}

/* Adds a number and its unit to `*sum`, in integers: timestamps have more digits than a double. */
static const char *take_term(const char **text, uint64_t *sum)
{
	const char *whole = *text, *point = whole + strspn(whole, DIGITS), *end = point;
	uint64_t unit, ns, fraction = 0;

	if (*point == '.')
		end += 1 + strspn(point + 1, DIGITS);
	if (point == whole && end <= point + 1)
		return not_a_duration;

	*text = end + strspn(end, " ");
	if (**text == '\0')
		return "the number needs a unit: ns, us, ms, s, min or h";
	unit = take_unit(text);
	if (unit == 0)
		return not_a_duration;

	while (--end > point)
		fraction = (fraction + (uint64_t)(*end - '0') * unit) / 10;
	if (ckd_mul(&ns, g_ascii_strtoull(whole, nullptr, 10), unit) || ns > INT64_MAX ||
	    ckd_add(sum, *sum, ns + fraction) || *sum > INT64_MAX)
		return "that is too long";
	return nullptr;
}

const char *parse_duration(const char *text, uint64_t *ret_ns)
{
	uint64_t sum = 0;

	text += strspn(text, " ");
	if (strcmp(text, "0") == 0) /* the same in every unit */
		text = "0ns";

	do {
		const char *problem = take_term(&text, &sum);

		if (problem)
			return problem;
		text += strspn(text, " ");
	} while (*text);

	*ret_ns = sum;
	return nullptr;
}

static uint64_t back_from(const struct now *now, uint64_t ns)
{
	return now->boottime_ns - MIN(ns, now->boottime_ns);
}

static const char *convert_wall_time(GDateTime *time, const struct now *now, uint64_t *ret_ns)
{
	const GTimeSpan far = INT64_MAX / 2000;
	GTimeSpan ahead;

	if (!time)
		return "there is no such date or time";

	ahead = g_date_time_difference(time, now->wall);
	ahead = CLAMP(ahead, -far, far);
	*ret_ns = ahead < 0 ? back_from(now, (uint64_t)-ahead * NS_PER_US)
			    : now->boottime_ns + (uint64_t)ahead * NS_PER_US;
	return nullptr;
}

/* GLib wants "HH:MM:SS" in full; people leave out the seconds and the hour's leading zero. */
static GDateTime *time_on_date(const char *date, const char *time, const struct now *now)
{
	g_autoptr(GString) text = g_string_new(time);
	g_autofree char *full = nullptr;

	if (matches("^\\d:", text->str))
		g_string_prepend_c(text, '0');
	if (matches("^\\d\\d:\\d\\d([^:]|$)", text->str))
		g_string_insert(text, strlen("HH:MM"), ":00");

	full = g_strconcat(date, "T", text->str, nullptr);
	return g_date_time_new_from_iso8601(full, g_date_time_get_timezone(now->wall));
}

static const char *parse_date_and_time(const char *text, const struct now *now, uint64_t *ret_ns)
{
	g_auto(GStrv) parts = g_strsplit_set(text, "T ", 2);
	g_autoptr(GDateTime) time = time_on_date(parts[0], parts[1] ? parts[1] : "00:00", now);

	return convert_wall_time(time, now, ret_ns);
}

static GDateTime *time_days_ago(int days, const char *time, const struct now *now)
{
	g_autoptr(GDateTime) day = g_date_time_add_days(now->wall, -days);
	g_autofree char *date = g_date_time_format(day, "%F");

	return time_on_date(date, time, now);
}

/* Traces hold the past, so a time that is more than an hour away means yesterday's. */
static const char *parse_time_of_day(const char *text, const struct now *now, uint64_t *ret_ns)
{
	g_autoptr(GDateTime) today = time_days_ago(0, text, now);
	g_autoptr(GDateTime) yesterday = time_days_ago(1, text, now);
	bool ahead = today && g_date_time_difference(today, now->wall) > G_TIME_SPAN_HOUR;

	return convert_wall_time(ahead ? yesterday : today, now, ret_ns);
}

static const char *parse_timestamp(const char *text, const struct now *now, uint64_t *ret_ns)
{
	const uint64_t year = 365 * NS_PER_DAY / NS_PER_S;
	uint64_t ns, unix_time = (uint64_t)g_date_time_to_unix(now->wall);
	g_auto(GStrv) groups = g_strsplit_set(text, " ,_", -1);
	g_autofree char *digits = g_strjoinv("", groups);

	if (!g_ascii_string_to_unsigned(digits, 10, 0, INT64_MAX, &ns, nullptr))
		return "that is too large for a timestamp";
	if (ns > 0 && ns < NS_PER_S)
		return "a bare number is a trace timestamp in nanoseconds, and this one is too "
		       "small; "
		       "to count back from now write '5s ago'";
	if (ns + year > unix_time && ns < unix_time + year)
		return "that could be Unix time or a trace timestamp; write @SECONDS for the "
		       "first, "
		       "or add 'ns'";

	*ret_ns = ns;
	return nullptr;
}

static const char *parse_unix_time(const char *seconds, const struct now *now, uint64_t *ret_ns)
{
	g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
	g_autoptr(GDateTime) time =
		g_date_time_add_seconds(epoch, g_ascii_strtod(seconds, nullptr));

	return convert_wall_time(time, now, ret_ns);
}

static const char *parse_time_ago(const char *text, const struct now *now, uint64_t *ret_ns)
{
	g_autofree char *duration = g_strndup(text, strlen(text) - strlen("ago"));
	uint64_t ns = 0;
	const char *problem = parse_duration(duration, &ns);

	if (!problem)
		*ret_ns = back_from(now, ns);
	return problem;
}

const char *parse_time(const char *text, const struct now *now, uint64_t *ret_ns)
{
	g_autofree char *seconds = g_strconcat(text, "s", nullptr);
	uint64_t ignored;

	if (matches("^\\d\\d?:\\d\\d(:\\d\\d([.,]\\d+)?)?(Z|[+-][\\d:]+)?$", text))
		return parse_time_of_day(text, now, ret_ns);
	if (matches("^(\\d{4}-\\d\\d-\\d\\d([T ]|$)|\\d{8}T)", text))
		return parse_date_and_time(text, now, ret_ns);
	if (matches("^@\\d{1,11}(\\.\\d+)?$", text))
		return parse_unix_time(text + 1, now, ret_ns);
	if (g_str_has_suffix(text, "ago"))
		return parse_time_ago(text, now, ret_ns);
	if (matches("^\\d[\\d ,_]*$", text))
		return parse_timestamp(text, now, ret_ns);

	/* Perfetto and the kernel's log show seconds to the microsecond or better. */
	if (matches("^\\d+\\.\\d{6,}$", text))
		return parse_duration(seconds, ret_ns);
	if (matches("^(\\d+\\.\\d{6,} ?s|\\d+ ?ns)$", text))
		return parse_duration(text, ret_ns);

	if (!parse_duration(text + (*text == '-'), &ignored))
		return "that could count from boot or back from now; add 'ago', or use --last";
	return not_a_time;
}

const char *parse_id(const char *text, uint64_t *ret)
{
	bool hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
	int64_t negative;

	if (g_ascii_string_to_unsigned(hex ? text + 2 : text, hex ? 16 : 10, 0, UINT64_MAX, ret,
				       nullptr))
		return nullptr;
	if (!g_ascii_string_to_signed(text, 10, INT64_MIN, -1, &negative, nullptr))
		return "expected a 64-bit number, in decimal or after 0x in hexadecimal";

	*ret = (uint64_t)negative;
	return nullptr;
}

const char *parse_pid(const char *text, int32_t *ret)
{
	int64_t pid;

	if (!g_ascii_string_to_signed(text, 10, 1, INT32_MAX, &pid, nullptr))
		return "expected one process id; to choose by name use --process";

	*ret = (int32_t)pid;
	return nullptr;
}

const char *parse_buffer_size(const char *text, uint64_t *ret)
{
	uint64_t size;
	int r = size_parse(text, &size);

	if (r < 0)
		return r == -ERANGE ? "that is too large"
				    : "expected a size such as 512K, 64M or 1.5G";

	G_STATIC_ASSERT(SESSION_BUFFER_MIN == 64 * 1024);
	if (size < SESSION_BUFFER_MIN)
		return "the least is 64K, and a number without K, M or G counts bytes";

	*ret = size;
	return nullptr;
}

const char *parse_percentage(const char *text, double *ret)
{
	double percent = g_ascii_strtod(text, nullptr);

	if (!matches("^ *\\+?(\\d{1,9}(\\.\\d*)?|\\.\\d+) *%? *$", text))
		return "expected a percentage such as 10% or 2.5%";
	if (percent > 0 && percent < 1 && !strchr(text, '%'))
		return "that could be a fraction or a percentage; add %, as in 10% or 0.1%";

	*ret = percent;
	return nullptr;
}

const char *parse_rule(char *text, Control__Rule *ret)
{
	const char *sign = strrchr(text, '>'), *limit = sign ? sign + 1 + (sign[1] == '=') : "";
	const char *problem = nullptr;

	control__rule__init(ret);
	ret->text = text;
	if (strlen(text) > RULE_TEXT_MAX || !g_utf8_validate(text, -1, nullptr))
		return "a rule is at most 256 bytes of UTF-8";

	/* A name may have the sign too, as in vector<int>::resize. */
	limit += strspn(limit, " ");
	ret->has_limit_ns = sign && (g_ascii_isdigit(*limit) || *limit == '.');
	if (ret->has_limit_ns)
		problem = parse_duration(limit, &ret->limit_ns);
	else if (sign && !*limit && !strchr(text, '<'))
		problem = "a duration must follow the sign, as in 'request>20ms'";
	if (ret->has_limit_ns && sign[1] == '=' && ret->limit_ns > 0)
		ret->limit_ns--;

	ret->name = g_strstrip(ret->has_limit_ns ? g_strndup(text, (size_t)(sign - text))
						 : g_strdup(text));
	if (!*ret->name)
		return "expected an event's name, 'NAME>DURATION' or crash; * stands for any name";
	if (!ret->has_limit_ns && g_ascii_strcasecmp(ret->name, "crash") == 0)
		g_clear_pointer(&ret->name, g_free);
	return problem;
}

const char *session_name_problem(const char *name)
{
	G_STATIC_ASSERT(SESSION_NAME_MAX == 64);
	return session_name_is_valid(name)
		       ? nullptr
		       : "a session's name has 1 to 64 letters, digits and the signs . _ @ -";
}
