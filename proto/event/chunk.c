#include "proto/event/chunk.h"

void chunk_unref(struct chunk *chunk)
{
	if (--chunk->refs == 0)
		g_free(chunk);
}

void packer_init(struct packer *packer, void (*deliver)(void *, struct chunk *, bool))
{
	size_t room = (size_t)2 * (PACKER_CHUNK_SIZE + RECORD_PAYLOAD_HEAD) + sizeof(struct label) +
		      EVENT_PAYLOAD_MAX;

	*packer = (struct packer){ .deliver = deliver,
				   .open = g_malloc(sizeof(struct chunk) + room) };
	*packer->open = (struct chunk){ .refs = 1 };
}

void packer_free(struct packer *packer)
{
	g_free(packer->open);
}

static bool label_is_set(const struct label *label)
{
	return label->context || label->group || label->fiber;
}

void packer_set_label(struct packer *packer, const struct label *label)
{
	size_t size = label_size(label);

	if (size != label_size(&packer->label) || memcmp(label, &packer->label, size) != 0) {
		label_load(&packer->label, (const uint8_t *)label, size);
		packer->label_due = packer->open->size > 0 || label_is_set(label);
	}
}

static void append(struct chunk *chunk, const struct record *record)
{
	uint8_t *end = record_put(chunk->bytes + chunk->size, record->tag,
				  record->time - chunk->first, record->payload, record->size);

	chunk->size = (uint32_t)(end - chunk->bytes);
	chunk->last = record->time;
}

void packer_prepare(struct packer *packer, uint64_t time)
{
	struct chunk *chunk = packer->open;

	if (chunk->size >= PACKER_CHUNK_SIZE || time - chunk->first > UINT32_MAX)
		packer_flush(packer);
	if (chunk->size == 0)
		chunk->first = chunk->last = time;

	if (packer->label_due) {
		packer->label_due = false;
		chunk->flags |= packer->label.fiber ? CHUNK_SHARED : 0;
		append(chunk,
		       &(struct record){ time, RECORD_LABEL, (uint32_t)label_size(&packer->label),
					 (const uint8_t *)&packer->label });
	}
}

void packer_put(struct packer *packer, const struct record *record, const struct category *category)
{
	struct chunk *chunk = packer->open;
	unsigned kind = record_kind(record);

	packer_prepare(packer, record->time);
	append(chunk, record);

	if (category) {
		chunk->events++;
		chunk->categories |= category_bit(category->index);
	}
	if (kind >= RECORD_ASYNC_BEGIN && kind <= RECORD_ASYNC_END)
		chunk->flags |= CHUNK_SHARED;
	else if (kind == RECORD_GAP)
		chunk->flags |= CHUNK_HAS_GAP;
	else if (kind == RECORD_EXIT)
		chunk->flags |= CHUNK_EXITS;
}

static void put_gap_at(struct packer *packer, uint64_t time, const struct gap *gap, bool shared)
{
	packer_put(packer, &(struct record){ time, RECORD_GAP, sizeof(*gap), (const uint8_t *)gap },
		   nullptr);
	packer->open->flags |= shared ? CHUNK_SHARED : 0;
}

/*
 * Other threads go on during a gap. An async operation that it began must be known before they end
 * it, and one that it ended may have been begun by them meanwhile. So the latter come at its end.
 */
void packer_put_gap(struct packer *packer, const struct gap *gap)
{
	struct gap start = *gap;
	struct gap end = { .first = gap->first,
			   .last = gap->last,
			   .flags = gap->flags & GAP_ANY_SHARED };
	bool shared = gap->flags & (GAP_ANY_SHARED | GAP_SWITCHED_OFF);

	start.n_spans = 0;
	for (const struct gap_span *span = gap->spans; span < gap->spans + gap->n_spans; span++) {
		shared |= span->track != GAP_THREAD;
		if (span->track == GAP_ASYNC && span->opened == 0)
			end.spans[end.n_spans++] = *span;
		else
			start.spans[start.n_spans++] = *span;
	}

	put_gap_at(packer, gap->first, &start, shared);
	if (end.n_spans > 0 || end.flags)
		put_gap_at(packer, gap->last, &end, shared);
}

void packer_flush(struct packer *packer)
{
	struct chunk *open = packer->open, *made;

	if (open->size == 0)
		return;

	/* A gap or an exit cannot be told in any smaller way, so those must succeed. */
	made = (open->events ? g_try_malloc : g_malloc)(sizeof(*made) + open->size);
	if (made) {
		memcpy(made, open, sizeof(*made) + open->size);
		packer->deliver(packer->context, made, true);
		chunk_unref(made);
	} else {
		packer->deliver(packer->context, open, false);
	}

	*open = (struct chunk){ .refs = 1 };
	packer->label_due = label_is_set(&packer->label);
}
