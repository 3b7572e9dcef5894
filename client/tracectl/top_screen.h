/* `tracectl top` on a terminal. Between opening and closing, nothing else may print. */
#pragma once

#include "client/tracectl/top_snapshot.h"

struct screen;

/* nullptr if standard input and output are no terminal that can move its cursor. */
struct screen *screen_open(enum sort_key sort);
void screen_close(struct screen *screen);

/* Takes the snapshot over, and shows it unless the user has paused. */
void screen_offer(struct screen *screen, struct snapshot *snapshot);
/* Acts on keys and on a new size, without waiting. Returns false if the user has quit. */
bool screen_take_keys(struct screen *screen);
