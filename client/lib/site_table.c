/*
 * Equal sites share an entry, so a plugin that is loaded again and again takes no more room. The
 * entries grow from the start of the region's area for sites. A hash trie of them grows from its
 * end, where the daemon does not look, and where not even mlockall() makes unused room cost memory.
 */
#include "client/lib/site_table.h"

#include "client/lib/text.h"

struct node {
	uint32_t hash, tag, offset;
	uint32_t children[2]; /* numbers of nodes, from 1 */
};

static size_t area_size(const struct region *region)
{
	return region->shape.site_bytes / alignof(struct node) * alignof(struct node);
}

static struct node *node_at(const struct region *region, uint32_t number)
{
	return (struct node *)(void *)(region->sites + area_size(region)) - number;
}

/* Returns the link to the node of an entry that equals `entry`, or the empty link for it. */
static uint32_t *find(struct process_state *process, const uint8_t *entry, uint32_t size,
		      uint32_t kind, uint32_t hash)
{
	const struct region *region = &process->pool.region;
	uint32_t *link = &process->site_root;

	for (uint32_t path = hash; *link; path <<= 1) {
		struct node *node = node_at(region, *link);

		if (node->hash == hash && (node->tag & TAG_KIND) == kind &&
		    memcmp(region->sites + node->offset, entry, size) == 0)
			break;
		link = &node->children[path >> 31];
	}
	return link;
}

/* Returns its size. */
static uint32_t write_entry(uint8_t *start, struct site_entry entry, const char *name,
			    const char *file, const struct tracedd_extra *extras)
{
	char *at = text_copy((char *)start + sizeof(entry), name, SITE_TEXT_MAX);

	at = text_copy(at, file, SITE_TEXT_MAX);
	for (size_t i = 0; i < entry.keys; i++)
		at = text_copy(at, extras[i].key, EVENT_KEY_MAX);
	entry.size = (uint32_t)(at - (char *)start);
	memcpy(start, &entry, sizeof(entry));
	return entry.size;
}

uint32_t site_table_add(struct process_state *process, const struct tracedd_site *site,
			uint16_t category, const struct tracedd_extra *extras, size_t count)
{
	const struct region *region = &process->pool.region;
	struct site_entry entry = {
		.line = site->line_,
		.category = category,
		.keys = (uint16_t)(count < EVENT_EXTRAS_MAX ? count : EVENT_EXTRAS_MAX),
	};
	size_t used = process->site_bytes + process->n_site_nodes * sizeof(struct node);
	size_t most = sizeof(struct node) + sizeof(entry) + (size_t)2 * (SITE_TEXT_MAX + 1) +
		      (size_t)entry.keys * (EVENT_KEY_MAX + 1);
	uint8_t *start = region->sites + process->site_bytes;
	const char *file = site->file_;
	uint32_t size, hash, *link;

	if (used + most > area_size(region) || process->n_site_ids > SITE_IDS_MAX)
		atomic_store(&process->sites_full, true);
	if (atomic_load(&process->sites_full))
		return 0;

	/* Folders are most of an entry, and better lost than events. */
	if (file && used > area_size(region) / 2)
		file = basename(file);
	size = write_entry(start, entry, site->name_, file, extras);
	hash = (uint32_t)(text_hash(0, start, size) >> 32);
	link = find(process, start, size, site->kind_, hash);
	if (*link)
		return node_at(region, *link)->tag;

	*link = ++process->n_site_nodes;
	*node_at(region, *link) = (struct node){
		.hash = hash,
		.tag = process->n_site_ids << TAG_SITE_SHIFT | site->kind_,
		.offset = process->site_bytes,
	};
	process->n_site_ids += 1u + entry.keys;
	process->site_bytes += size;
	/* Pairs with the acquire in reader_next_site(). */
	atomic_store_explicit(&region->front->header.site_bytes, process->site_bytes,
			      memory_order_release);
	return node_at(region, *link)->tag;
}
