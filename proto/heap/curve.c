#include "proto/heap/curve.h"

enum {
	POINTS_MAX = 4096
};

static struct curve_point *point_at(const struct curve *curve, size_t index)
{
	return &g_array_index(curve->points, struct curve_point, index);
}

void curve_init(struct curve *curve)
{
	*curve = (struct curve){ .points = g_array_new(false, true, sizeof(struct curve_point)) };
	g_array_set_size(curve->points, 1);
}

void curve_free(struct curve *curve)
{
	g_array_unref(curve->points);
}

static void thin_out(struct curve *curve)
{
	for (size_t i = 0; i < POINTS_MAX / 2; i++) {
		uint64_t change = point_at(curve, 2 * i)->reachable;

		*point_at(curve, i) = *point_at(curve, 2 * i + 1);
		point_at(curve, i)->reachable += change;
	}
	g_array_set_size(curve->points, POINTS_MAX / 2);
	curve->shift++;
}

void curve_sample(struct curve *curve, struct moment now, uint64_t occupied, bool is_known)
{
	struct curve_point *point = point_at(curve, curve->points->len - 1);

	*point = (struct curve_point){ now, occupied, point->reachable, is_known };
	if (now.allocation < (uint64_t)curve->points->len << curve->shift)
		return;
	if (curve->points->len == POINTS_MAX)
		thin_out(curve);
	g_array_set_size(curve->points, curve->points->len + 1);
}

void curve_finish(struct curve *curve)
{
	uint64_t reachable = 0;
	unsigned kept = 0;

	for (size_t i = 0; i < curve->points->len; i++) {
		struct curve_point point = *point_at(curve, i);

		point.reachable = reachable += point.reachable;
		if (point.is_known)
			*point_at(curve, kept++) = point;
	}
	g_array_set_size(curve->points, kept);
}
