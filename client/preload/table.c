#include "client/preload/table.h"

#include <sys/mman.h>

enum {
	FIRST_SLOTS = 1024
};

static size_t size_for(size_t count)
{
	return sizeof(struct table_slots) + count * sizeof(struct table_slot);
}

static void put(struct table_slots *slots, uint64_t key, uint64_t value)
{
	size_t i = table_home(key);
	uint64_t found;

	while ((found = slots->slot[i & slots->mask].key) && found != key)
		i++;
	slots->used += !found;
	/* Pairs with table_find(): who sees the key sees its value. */
	atomic_store_explicit(&slots->slot[i & slots->mask].value, value, memory_order_release);
	atomic_store_explicit(&slots->slot[i & slots->mask].key, key, memory_order_release);
}

static struct table_slots *grow(struct table *table, struct table_slots *old)
{
	size_t old_count = old ? old->mask + 1 : 0, count = old ? 2 * old_count : FIRST_SLOTS;
	struct table_slots *slots = mmap(nullptr, size_for(count), PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (slots == MAP_FAILED)
		return nullptr;

	slots->mask = count - 1;
	for (size_t i = 0; i < old_count; i++)
		if (old->slot[i].key)
			put(slots, old->slot[i].key, old->slot[i].value);
	atomic_store_explicit(&table->slots, slots, memory_order_release);

	/* A reader may still be in there, so it stays mapped, and reads as empty. */
	if (old)
		(void)madvise(old, size_for(old_count), MADV_DONTNEED);
	return slots;
}

void table_add(struct table *table, uint64_t key, uint64_t value)
{
	struct table_slots *slots = table->slots;

	if (!slots || slots->used > slots->mask / 2)
		slots = grow(table, slots);
	if (slots)
		put(slots, key, value);
}

void table_clear(struct table *table)
{
	struct table_slots *slots = table->slots;

	if (!slots)
		return;
	for (size_t i = 0; i <= slots->mask; i++)
		atomic_store_explicit(&slots->slot[i].key, 0, memory_order_relaxed);
	slots->used = 0;
}
