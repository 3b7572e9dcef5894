/* Works out how the inputs belong together, and takes them through their passes. */
#include "proto/read/read.h"

#include <inttypes.h>

#include "proto/read/align.h"
#include "proto/read/ranking.h"
#include "proto/read/timeline.h"

struct reading {
	const struct read_options *options;
	struct read_result *remarks;
	struct part *parts;
	size_t count;
	GPtrArray *captures;
	GHashTable *numbers, *cpus;
	struct scratch scratch;
	struct origin origin; /* of the whole */
	/* Bytes of input, once for each pass. `total` is 0 while a pipe's size is unknown. */
	uint64_t done, total;
};

/* Counts progress, and passes on a pump's result unless it is time to stop. */
static int tell(struct reading *reading, uint64_t bytes, int r)
{
	const struct read_options *options = reading->options;

	reading->done += bytes;
	if (r >= 0 && options->progress &&
	    !options->progress(options->progress_context, reading->done, reading->total))
		return -ECANCELED;
	return r;
}

/* Takes a file that has been started to its end. */
static int read_through(struct reading *reading, struct file *file, struct arranger *arranger)
{
	uint64_t before = 0;
	int r;

	do {
		r = file_pump(file);
		if (r >= 0 && arranger && arranger_error(arranger) < 0)
			r = arranger_error(arranger);
		r = tell(reading, file->position - before, r);
		before = file->position;
	} while (r > 0);
	return r;
}

static bool wants_none(struct text key G_GNUC_UNUSED)
{
	return false;
}

/* A pass that leaves nothing behind but its error. With no `stage`, of the first block only. */
static int look_at(struct reading *reading, struct part *part, struct stage *stage)
{
	struct read_result remarks;
	struct decoder_setup setup = {
		.cast = cast_new(nullptr),
		.next = stage ? stage : &stage_void,
		.remarks = &remarks,
		.wants_argument = wants_none,
	};
	struct file *file = &part->file;
	int r;

	remarks_init(&remarks);
	r = file_start(file, &setup);
	if (r == 0)
		r = stage ? read_through(reading, file, nullptr) : file_pump(file);
	if (r >= 0 && !stage) {
		part->own = file->decoder->draft.own;
		part->is_json = !file->decoder->learn;
		part->cpu_time = file->decoder->cpu_time;
		part->origin = file->decoder->origin;
	}
	if (remarks.error)
		remarks_fail(reading->remarks, r, "%s", remarks.error);

	file_stop(file);
	cast_free(setup.cast);
	read_result_clear(&remarks);
	return MIN(r, 0);
}

static bool needs_survey(const struct reading *reading, const struct part *part)
{
	for (const struct part *other = reading->parts; other < reading->parts + reading->count;
	     other++)
		if (other != part && is_same_host(&other->origin, &part->origin))
			return true;
	return part->own && (reading->options->last || reading->options->window);
}

static int plan_passes(struct reading *reading)
{
	uint64_t total = 0;
	bool is_known = true;

	for (struct part *part = reading->parts; part < reading->parts + reading->count; part++) {
		bool twice = (!part->own && !part->is_json) || needs_survey(reading, part);
		int r = twice;

		while (r > 0)
			r = tell(reading, 0, file_copy(&part->file));
		if (r < 0)
			return r;
		is_known &= part->file.is_seekable;
		/* Giving back what was sorted counts as a pass. */
		total += part->file.size * (1u + twice + !part->own);
	}
	reading->total = is_known ? total : 0;
	return 0;
}

static int by_end_time(const void *a, const void *b)
{
	uint64_t left = (*(struct part *const *)a)->survey.end_time;
	uint64_t right = (*(struct part *const *)b)->survey.end_time;

	return (left > right) - (left < right);
}

static struct capture *capture_for(struct reading *reading, const struct part *part)
{
	struct capture *capture;

	for (unsigned i = 0; i < reading->captures->len; i++) {
		capture = reading->captures->pdata[i];
		if (is_same_host(&capture->origin, &part->origin))
			return capture;
	}

	capture = capture_new(&part->origin, reading->numbers, reading->cpus, reading->remarks);
	capture->wants_argument = reading->options->wants_argument;
	if (reading->captures->len > 0)
		capture->host_salt = hash_word(1, part->number);
	g_ptr_array_add(reading->captures, capture);
	return capture;
}

static int group_parts(struct reading *reading)
{
	g_autoptr(GHashTable) marks = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GPtrArray) parts = g_ptr_array_new();

	for (struct part *part = reading->parts; part < reading->parts + reading->count; part++) {
		int r;

		g_ptr_array_add(parts, part);
		if (!needs_survey(reading, part))
			continue;
		survey_start(&part->survey, marks);
		r = look_at(reading, part, &part->survey.stage);
		survey_finish(&part->survey);
		if (r < 0)
			return r;
	}

	g_ptr_array_sort(parts, by_end_time);
	for (unsigned i = 0; i < parts->len; i++)
		capture_add(capture_for(reading, parts->pdata[i]), parts->pdata[i],
			    &reading->scratch);
	return 0;
}

/* Reads all of another writer's file into an arranger. */
static int take_in(struct reading *reading, struct capture *capture, struct part *part)
{
	struct arranger *arranger = capture->arranger =
		arranger_new(&reading->scratch, reading->remarks, reading->options->any_order);
	struct decoder_setup setup = capture_setup(capture, part, arranger_intake(arranger));
	struct file *file = &part->file;
	int r = file_start(file, &setup);

	if (r == 0 && !part->is_json) {
		file->decoder->learn(file->decoder, true);
		r = read_through(reading, file, nullptr);
		file->decoder->learn(file->decoder, false);
		if (r == 0)
			r = file_start(file, nullptr);
	}
	if (r == 0)
		r = read_through(reading, file, arranger);
	if (r < 0)
		return r;

	arranger_seal(arranger, reading->count > 1);
	part->cpu_time = file->decoder->cpu_time;
	capture->origin = file->decoder->origin;
	capture->origin.time += arranger_bias(arranger);
	capture->end_time = arranger_end_time(arranger);
	if (arranger_bias(arranger))
		remarks_warn(reading->remarks,
			     "%s has times below zero, so all are moved up by %" PRIu64 " ns",
			     file->name, arranger_bias(arranger));
	capture_finish_part(capture, part);
	return arranger_error(arranger);
}

/* Reads files that overlap into their overlay. */
static int lay_over(struct reading *reading, struct capture *capture)
{
	const struct part *first = capture_first_part(capture);

	for (; capture->parts_done < capture->parts->len; capture->parts_done++) {
		struct part *part = capture->parts->pdata[capture->parts_done];
		struct decoder_setup setup = capture_setup(
			capture, part, overlay_next_file(capture->overlay, part->survey.end_time));
		int r;

		/* A COMPLETE, for one, is another event in each. */
		if (part->is_json != first->is_json)
			return remarks_fail(reading->remarks, -EINVAL,
					    "%s and %s differ in format, and their host's files "
					    "overlap; convert the Perfetto ones to JSON first, so "
					    "that shared events can be told",
					    first->file.name, part->file.name);
		r = file_start(&part->file, &setup);
		if (r == 0)
			r = read_through(reading, &part->file, nullptr);
		if (r < 0)
			return r;
		capture_finish_part(capture, part);
	}
	return overlay_seal(capture->overlay);
}

static int prepare(struct reading *reading)
{
	int r = 0;

	for (size_t i = 0; i < reading->count && r == 0; i++)
		r = look_at(reading, &reading->parts[i], nullptr);
	if (r == 0)
		r = plan_passes(reading);
	if (r == 0)
		r = group_parts(reading);
	for (unsigned i = 0; r == 0 && i < reading->captures->len; i++) {
		struct capture *capture = reading->captures->pdata[i];

		if (capture->overlay)
			r = lay_over(reading, capture);
		else if (!capture_first_part(capture)->own)
			r = take_in(reading, capture, capture->parts->pdata[0]);
	}
	if (r == 0)
		reading->origin = align_captures(reading->captures, reading->remarks);
	return r;
}

static int make_filter(struct reading *reading, struct filter *ret)
{
	const struct read_options *options = reading->options;
	uint64_t end = 0;
	char *problem;

	for (unsigned i = 0; i < reading->captures->len; i++) {
		const struct capture *capture = reading->captures->pdata[i];

		end = MAX(end, capture->end_time + capture->shift);
	}

	*ret = options->filter;
	problem = options->window
			  ? options->window(options->window_context, &reading->origin, end, ret)
			  : nullptr;
	if (options->last)
		ret->since = MAX(ret->since, end - MIN(end, options->last));
	reading->remarks->error = problem;
	return problem ? -EINVAL : 0;
}

static int pump(struct reading *reading, struct capture *capture)
{
	uint64_t before = capture_progress(capture);
	int r = capture_pump(capture);

	return tell(reading, capture_progress(capture) - before, r);
}

/* Returns 1 if the capture has a new head, 0, or a negative errno. */
static int advance(struct reading *reading, struct capture *capture)
{
	while (!capture_advance(capture)) {
		int r = capture->has_ended ? 0 : pump(reading, capture);

		if (r < 0 || (r == 0 && capture->queue->len == 0))
			return r;
	}
	return 1;
}

static bool head_is_before(const void *a, const void *b)
{
	const struct capture *left = a, *right = b;

	return left->head.event.time + left->shift < right->head.event.time + right->shift;
}

static int merge(struct reading *reading, struct stage *next)
{
	g_autoptr(GPtrArray) heap = g_ptr_array_new();
	int r = 0;

	for (unsigned i = 0; i < reading->captures->len && r >= 0; i++) {
		capture_start(reading->captures->pdata[i], next, true);
		r = advance(reading, reading->captures->pdata[i]);
		if (r > 0)
			g_ptr_array_add(heap, reading->captures->pdata[i]);
	}

	ranking_make(heap, head_is_before);
	while (r >= 0 && heap->len > 0) {
		capture_release(heap->pdata[0]);
		r = advance(reading, heap->pdata[0]);
		ranking_update(heap, r > 0, head_is_before);
	}
	return MIN(r, 0);
}

static int read_in_turn(struct reading *reading, struct stage *next)
{
	int r = 0;

	for (unsigned i = 0; i < reading->captures->len && r == 0; i++) {
		capture_start(reading->captures->pdata[i], next, false);
		do
			r = pump(reading, reading->captures->pdata[i]);
		while (r > 0);
	}
	return r;
}

/* A file also counts losses that have no place on its timeline. */
static void add_unplaced(const struct reading *reading, struct totals *totals)
{
	uint64_t lost = 0, overwritten = 0;

	for (unsigned i = 0; i < reading->captures->len; i++) {
		const struct capture *capture = reading->captures->pdata[i];

		lost += capture->lost;
		overwritten += capture->overwritten;
	}
	totals->lost = MAX(totals->lost, lost);
	totals->overwritten = MAX(totals->overwritten, overwritten);
}

static int deliver(struct reading *reading, struct sink *sink)
{
	const struct read_options *options = reading->options;
	struct encoder_options found = { .origin = &reading->origin };
	struct timeline timeline;
	struct filter filter;
	int r = make_filter(reading, &filter);

	if (r < 0)
		return r;

	for (size_t i = 0; i < reading->count; i++)
		found.cpu_time |= reading->parts[i].cpu_time;
	timeline_init(&timeline, options->start ? options->start(options->context, &found) : sink,
		      &filter, reading->remarks);
	r = options->any_order || reading->captures->len == 1
		    ? read_in_turn(reading, &timeline.stage)
		    : merge(reading, &timeline.stage);
	timeline_finish(&timeline);
	if (timeline.takes_all)
		add_unplaced(reading, &reading->remarks->totals);
	return r;
}

int read_traces(const struct read_input *inputs, size_t count, const struct read_options *options,
		struct sink *sink, struct read_result *ret)
{
	struct reading reading = {
		.options = options,
		.remarks = ret,
		.parts = g_new0(struct part, count),
		.count = count,
		.captures = g_ptr_array_new_with_free_func((GDestroyNotify)capture_free),
		.numbers = count > 1 ? g_hash_table_new(nullptr, nullptr) : nullptr,
		.cpus = g_hash_table_new(nullptr, nullptr),
		.scratch = { .fd = -1, .remarks = ret },
	};
	int r;

	remarks_init(ret);
	for (size_t i = 0; i < count; i++) {
		file_init(&reading.parts[i].file, &inputs[i], options->cancel_fd, ret);
		reading.parts[i].number = (unsigned)i;
	}

	r = count > 0 ? prepare(&reading) : remarks_fail(ret, -EINVAL, "no input was named");
	if (r == 0)
		r = deliver(&reading, sink);

	for (size_t i = 0; i < count; i++) {
		file_free(&reading.parts[i].file);
		survey_free(&reading.parts[i].survey);
	}
	g_ptr_array_unref(reading.captures);
	g_clear_pointer(&reading.numbers, g_hash_table_unref);
	g_hash_table_unref(reading.cpus);
	scratch_close(&reading.scratch);
	g_free(reading.parts);
	return r;
}
