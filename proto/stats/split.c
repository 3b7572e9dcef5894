#include "proto/stats/split.h"

/* A begin that was held back comes after later changes. Past this many, its start is unknown. */
enum {
	CHANGES_MAX = 256 * 1024
};

struct change {
	uint64_t time;
	enum state_kind kind;
	struct split before; /* since the thread's start */
};

struct frame {
	struct split at_begin, children;
	struct split added; /* to its row's total by spans inside it, and at its end by itself */
};

struct splitter {
	GArray *changes; /* never empty; from the last one before the track's latest event */
	GArray *frames;
};

struct splitter *splitter_new(void)
{
	struct splitter *splitter = g_new(struct splitter, 1);

	splitter->changes = g_array_set_size(g_array_new(false, true, sizeof(struct change)), 1);
	splitter->frames = g_array_new(false, true, sizeof(struct frame));
	return splitter;
}

void splitter_free(struct splitter *splitter)
{
	if (!splitter)
		return;

	g_array_unref(splitter->changes);
	g_array_unref(splitter->frames);
	g_free(splitter);
}

static struct change *change_at(const struct splitter *splitter, unsigned index)
{
	return &g_array_index(splitter->changes, struct change, index);
}

static struct frame *frame_at(struct splitter *splitter, unsigned level)
{
	if (level >= splitter->frames->len)
		g_array_set_size(splitter->frames, level + 1);
	return &g_array_index(splitter->frames, struct frame, level);
}

static struct split sums_after(const struct change *change, uint64_t time)
{
	struct split sums = change->before;

	if (change->kind != STATE_UNKNOWN && time > change->time)
		sums.ns[change->kind] += time - change->time;
	return sums;
}

void splitter_change(struct splitter *splitter, uint64_t time, enum state_kind kind)
{
	const struct change *last = change_at(splitter, splitter->changes->len - 1);
	struct change next = { MAX(time, last->time), kind, sums_after(last, time) };

	if (splitter->changes->len == CHANGES_MAX)
		g_array_remove_range(splitter->changes, 0, CHANGES_MAX / 2);
	g_array_append_val(splitter->changes, next);
}

/* Times on a track never go back, so what is earlier can go. */
static struct split sums_until(struct splitter *splitter, uint64_t time)
{
	unsigned low = 0, high = splitter->changes->len - 1;
	struct split sums;

	while (low < high) {
		unsigned middle = high - (high - low) / 2;

		if (change_at(splitter, middle)->time <= time)
			low = middle;
		else
			high = middle - 1;
	}
	sums = sums_after(change_at(splitter, low), time);
	if (2 * low >= splitter->changes->len)
		g_array_remove_range(splitter->changes, 0, low);
	return sums;
}

void splitter_begin(struct splitter *splitter, unsigned level, uint64_t time)
{
	*frame_at(splitter, level) = (struct frame){ .at_begin = sums_until(splitter, time) };
}

static struct split difference(struct split whole, const struct split *part)
{
	for (unsigned kind = STATE_RUNNING; kind < STATE_KINDS; kind++)
		whole.ns[kind] -= MIN(part->ns[kind], whole.ns[kind]);
	return whole;
}

void splitter_end(struct splitter *splitter, unsigned level, uint64_t time, struct splits **row)
{
	struct frame *frame = frame_at(splitter, level);
	struct split whole = difference(sums_until(splitter, time), &frame->at_begin);
	struct split self = difference(whole, &frame->children);
	struct split not_added = difference(whole, &frame->added);

	if (level > 0)
		split_add(&frame[-1].children, &whole);
	if (!row || split_known(&whole) == 0)
		return;

	*row = *row ? *row : g_new0(struct splits, 1);
	split_add(&(*row)->total, &not_added);
	split_add(&(*row)->self, &self);
	frame->added = whole;
}

void splitter_note_recursion(struct splitter *splitter, unsigned level, unsigned outer)
{
	split_add(&frame_at(splitter, outer)->added, &frame_at(splitter, level)->added);
}
