/* Picks one file's word for each thread's state: the same file's, for as long as that one knows. */
#pragma once

#include "proto/read/item.h"

struct overlay_states;

struct overlay_states *overlay_states_new(void);
void overlay_states_free(struct overlay_states *states);
/* Takes the states of all files in time order, and passes some on. */
void overlay_states_take(struct overlay_states *states, struct item *item, struct stage *next);
