/* A sink that turns events back into chunks, for a buffer that keeps what a stage has let through.
 */
#pragma once

#include "proto/event/event.h"
#include "proto/event/store.h"

struct repack;

struct repack *repack_new(struct store *store);
void repack_free(struct repack *repack);
struct sink *repack_sink(struct repack *repack);
/* Adds all that it has taken to the store. */
void repack_flush(struct repack *repack);
/* The store has got records up to `time` in another way, and exits must come after those. */
void repack_note_time(struct repack *repack, uint64_t time);
