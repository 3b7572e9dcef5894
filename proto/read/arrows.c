#include "proto/read/arrows.h"

struct open_flow {
	uint64_t id, position;
};

/* Either end of an arrow. */
struct tip {
	uint64_t position, id;
	bool is_head, on_end;
};

void arrows_init(struct arrows *arrows)
{
	*arrows = (struct arrows){
		.flows = g_hash_table_new_full(hash_id, g_int64_equal, g_free, nullptr),
		.tips = g_array_new(false, false, sizeof(struct tip)),
	};
}

void arrows_free(struct arrows *arrows)
{
	g_hash_table_unref(arrows->flows);
	g_array_unref(arrows->tips);
}

bool arrows_draw(struct arrows *arrows, uint64_t id, uint8_t options, uint64_t position)
{
	const struct open_flow *flow = g_hash_table_lookup(arrows->flows, &id);
	bool is_whole = flow || options & ITEM_FLOW_OUT;

	if (flow && options & ITEM_FLOW_IN) {
		/* A span that began before the arrow's first takes it with its end. */
		uint64_t own_id = hash_word(id, ++arrows->count);
		struct tip tips[] = {
			{ flow->position, own_id, false, false },
			{ position, own_id, true, position <= flow->position },
		};

		g_array_append_vals(arrows->tips, tips, G_N_ELEMENTS(tips));
	}

	if (options & ITEM_FLOW_OUT)
		g_hash_table_add(arrows->flows,
				 g_memdup2(&(struct open_flow){ id, position }, sizeof(*flow)));
	else if (options & ITEM_FLOW_LAST)
		g_hash_table_remove(arrows->flows, &id);
	return is_whole;
}

static int by_position(const void *a, const void *b)
{
	const struct tip *left = a, *right = b;

	return (left->position > right->position) - (left->position < right->position);
}

void arrows_seal(struct arrows *arrows)
{
	g_hash_table_remove_all(arrows->flows);
	g_array_sort(arrows->tips, by_position);
}

unsigned arrows_find(struct arrows *arrows, uint64_t position)
{
	while (arrows->next_tip < arrows->tips->len &&
	       g_array_index(arrows->tips, struct tip, arrows->next_tip).position < position)
		arrows->next_tip++;
	return arrows->next_tip;
}

void arrows_apply(const struct arrows *arrows, unsigned first, uint64_t position, bool on_begin,
		  bool on_end, struct draft *draft)
{
	for (unsigned i = first; i < arrows->tips->len; i++) {
		const struct tip *tip = &g_array_index(arrows->tips, struct tip, i);

		if (tip->position != position)
			break;
		if (tip->on_end ? on_end : on_begin)
			draft_add(draft, tip->is_head ? EXTRA_GLOBAL_FLOW_END : EXTRA_GLOBAL_FLOW,
				  tip->id);
	}
}
