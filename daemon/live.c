#include "daemon/live.h"

#include "proto/event/fold.h"
#include "proto/event/merge.h"
#include "proto/event/repack.h"
#include "shm/clock.h"

struct live *live_new(struct buffer *buffer, const struct live_stages *stages)
{
	struct live *live = g_new0(struct live, 1);
	struct sink *sink = nullptr;

	if (stages->fold) {
		live->repack = repack_new(&buffer->store);
		live->fold = fold_new(stages->fold, repack_sink(live->repack));
		sink = fold_sink(live->fold);
	}
	if (stages->n_rules > 0) {
		live->rules = rules_new(stages->rules, stages->n_rules, stages->matched,
					stages->context, sink);
		sink = rules_sink(live->rules);
	}
	store_init(&live->store);
	live->nesting = nesting_new(sink, &FILTER_ALL);
	return live;
}

void live_free(struct live *live)
{
	if (!live)
		return;

	nesting_free(live->nesting);
	rules_free(live->rules);
	fold_free(live->fold);
	repack_free(live->repack);
	store_free(&live->store);
	g_free(live);
}

void live_advance(struct live *live, uint64_t time)
{
	struct shelf *shelf;

	LIST_FOREACH(shelf, &live->store.shelves)
		if (shelf->bytes > 0)
			merge_shelf(&live->store, shelf, live->nesting,
				    shelf->exited_at ? UINT64_MAX : time);

	if (live->fold && time >= live->sums_due) {
		live->sums_due = time + NS_PER_S;
		fold_flush(live->fold);
	}
	if (live->repack)
		repack_flush(live->repack);
}

void live_show(struct live *live, struct store *snapshot)
{
	struct repack *repack;

	if (!live->fold)
		return;

	repack = repack_new(snapshot);
	fold_show(live->fold, repack_sink(repack));
	repack_free(repack);
}
