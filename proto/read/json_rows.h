/*
 * A stage for tracedd's own Chrome JSON, which has an event's flows on lines of their own: right
 * after a begin or an instant, and right before an end. It joins them to their event.
 */
#pragma once

#include "proto/read/draft.h"

struct json_rows {
	struct stage stage;
	struct stage *next;
	struct cast *cast;
	struct draft held; /* if it has a thread; otherwise its extras are flows for an end */
};

void json_rows_init(struct json_rows *rows, struct cast *cast, struct stage *next);
void json_rows_flush(struct json_rows *rows);
void json_rows_free(struct json_rows *rows);
