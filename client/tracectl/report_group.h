/* How a group of rows is named. `ids` says whether with its pid and tid. */
#pragma once

#include "client/tracectl/records.h"
#include "proto/stats/profile.h"

/* As in "server[812] worker[815] context 7". To g_free(). */
char *group_title(const struct group *group, unsigned grouping, bool ids);
/* Adds the fields that the grouping has. */
void group_fields(struct records *records, const struct group *group, unsigned grouping, bool ids);
