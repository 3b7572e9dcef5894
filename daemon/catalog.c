#include "daemon/catalog.h"

#include <errno.h>

#include "proto/event/chunk.h"

void catalog_init(struct catalog *catalog, struct reader *reader, struct process *process)
{
	*catalog = (struct catalog){ .reader = reader,
				     .process = process,
				     .bits = g_array_new(false, true, sizeof(uint64_t)) };
	g_array_set_size(catalog->bits, process->sites->len);
	process_add_category(process, "");
}

void catalog_free(struct catalog *catalog)
{
	g_array_unref(catalog->bits);
}

int catalog_read_categories(struct catalog *catalog)
{
	char name[CATEGORY_NAME_MAX + 1];
	int r;

	while ((r = reader_next_category(catalog->reader, name)) > 0) {
		if (catalog->process->categories->len == CATEGORIES_MAX)
			return -EBADMSG;
		process_add_category(catalog->process, name);
	}
	return r;
}

bool catalog_has_category(struct catalog *catalog, uint32_t index)
{
	return index < catalog->process->categories->len ||
	       (catalog_read_categories(catalog) == 0 && index < catalog->process->categories->len);
}

static bool read_site(struct catalog *catalog)
{
	struct process *process = catalog->process;
	struct site_copy site;
	const char *text = site.text, *file;
	uint32_t id;

	if (reader_next_site(catalog->reader, &site) <= 0 || site.entry.category == 0 ||
	    !catalog_has_category(catalog, site.entry.category) ||
	    process->sites->len > SITE_IDS_MAX)
		return false;

	file = text + strlen(text) + 1;
	id = process_add_site(process, process_category(process, site.entry.category), text, file,
			      site.entry.line);
	text = file;
	for (unsigned i = 0; i < site.entry.keys; i++) {
		text += strlen(text) + 1;
		process_add_site(process, nullptr, text, "", 0);
	}

	g_array_set_size(catalog->bits, process->sites->len);
	g_array_index(catalog->bits, uint64_t, id) = category_bit(site.entry.category);
	return true;
}

bool catalog_has_id(struct catalog *catalog, uint32_t id)
{
	while (G_UNLIKELY(id >= catalog->bits->len))
		if (!read_site(catalog))
			return false;
	return true;
}
