/* Turns the command line's filters into the reader's. A wall time needs the trace's own clock. */
#include "client/tracectl/input.h"
#include "client/tracectl/values.h"
#include "shm/clock.h"

/* Parses a time as it would have been at `wall`, when the trace's clock read `time`. */
static const char *parse_time_at(const char *text, uint64_t wall, uint64_t time, uint64_t *ret)
{
	g_autoptr(GDateTime) second = g_date_time_new_from_unix_local((int64_t)(wall / NS_PER_S));
	g_autoptr(GDateTime) moment =
		g_date_time_add(second, (GTimeSpan)(wall % NS_PER_S / NS_PER_US));

	return parse_time(text, &(struct now){ moment, time - MIN(time, wall % NS_PER_US) }, ret);
}

/* Whether it means something else on another clock. */
static bool is_wall_time(const char *text)
{
	uint64_t wall = clock_ns(CLOCK_REALTIME), one = 0, other = 0;

	return text && !parse_time_at(text, wall, wall, &one) &&
	       !parse_time_at(text, wall, 2 * wall, &other) && one != other;
}

static char *place_time(const char *text, const struct origin *origin, uint64_t end, uint64_t *ret)
{
	uint64_t wall = origin->wall + (end - origin->time), now = clock_ns(CLOCK_REALTIME);
	const char *problem;

	if (!is_wall_time(text))
		return nullptr;
	if (!origin->wall)
		return g_strdup_printf("the trace has no wall time, so '%s' is nowhere in it; give "
				       "one of its timestamps, as in 1500000ns, or use --last",
				       text);

	/* A time of day is on the day of the trace, and "ago" counts from the present. */
	if (g_str_has_suffix(text, "ago") && now > wall)
		problem = parse_time_at(text, now, end + (now - wall), ret);
	else
		problem = parse_time_at(text, wall, end, ret);
	return problem ? g_strdup_printf("'%s': %s", text, problem) : nullptr;
}

static char *place_window(const void *context, const struct origin *origin, uint64_t end,
			  struct filter *filter)
{
	const struct arguments *arguments = context;
	char *problem = place_time(arguments->since_text, origin, end, &filter->since);

	return problem ? problem : place_time(arguments->until_text, origin, end, &filter->until);
}

struct read_options input_options(const struct arguments *arguments)
{
	const Control__Filter *asked = &arguments->filter;
	bool by_wall = is_wall_time(arguments->since_text) || is_wall_time(arguments->until_text);

	return (struct read_options){
		.filter = {
			.since = asked->since_ns,
			.until = asked->has_until_ns ? asked->until_ns : UINT64_MAX,
			.min_duration = asked->min_duration_ns,
			.context = asked->context,
			.group = asked->context_group,
			.categories = asked->categories,
			.pid = asked->pid,
			.process_glob = asked->process_glob,
		},
		.last = asked->last_ns,
		.window = by_wall ? place_window : nullptr,
		.window_context = arguments,
	};
}

static char *place_at(const void *context, const struct origin *origin, uint64_t end,
		      struct filter *filter)
{
	struct arguments *arguments = (struct arguments *)context;

	(void)filter;
	return place_time(arguments->at_text, origin, end, &arguments->at_ns);
}

struct read_options input_options_placing_at(struct arguments *arguments)
{
	struct read_options options = input_options(arguments);

	if (is_wall_time(arguments->at_text))
		options.window = place_at;
	return options;
}
