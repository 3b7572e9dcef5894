/* Call paths in the folded format of flame graphs, for rows in the order of profile_outline(). */
#pragma once

#include "proto/stats/profile.h"

struct call_path {
	GString *text, *frame;
	GArray *ends; /* of each depth's frame in `text` */
};

void call_path_init(struct call_path *path);
void call_path_free(struct call_path *path);
/* Makes `text` the row's path. A group's title comes first, unless `grouping` is 0. */
void call_path_enter(struct call_path *path, const struct row *row, unsigned grouping);
