#include "proto/stats/profile.h"

#include "proto/event/text.h"
#include "shm/patterns.h"

struct profile {
	const char *categories;
	GHashTable *names, *groups, *rows; /* sets that own their members */
};

static unsigned hash_word(uint64_t word)
{
	return (unsigned)(word * 0x9e3779b97f4a7c15 >> 32);
}

static unsigned hash_text(struct text text)
{
	return g_string_hash(&(GString){ (char *)text.bytes, text.size, 0 });
}

static bool same_text(struct text a, struct text b)
{
	return a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}

static unsigned name_hash(const void *name)
{
	return ((const struct span_name *)name)->hash;
}

static int name_equal(const void *a, const void *b)
{
	const struct span_name *left = a, *right = b;

	return same_text(left->name, right->name) && same_text(left->category, right->category);
}

static unsigned group_hash(const void *key)
{
	const struct group *group = key;

	return hash_word(group->context) ^
	       hash_word((uint64_t)group->pid << 31 ^ (uint32_t)group->tid);
}

static int group_equal(const void *a, const void *b)
{
	const struct group *left = a, *right = b;

	return left->pid == right->pid && left->tid == right->tid &&
	       left->context == right->context;
}

static void group_free(void *group)
{
	thread_unref(((struct group *)group)->thread);
	g_free(group);
}

static unsigned row_hash(const void *key)
{
	const struct row *row = key;

	return row->name->hash ^ hash_word((uintptr_t)row->parent);
}

static int row_equal(const void *a, const void *b)
{
	const struct row *left = a, *right = b;

	return left->name == right->name && left->parent == right->parent;
}

static void row_free(void *row)
{
	histogram_clear(&((struct row *)row)->durations);
	g_free(((struct row *)row)->splits);
	g_free(row);
}

struct profile *profile_new(const char *categories)
{
	struct profile *profile = g_new(struct profile, 1);

	*profile = (struct profile){
		.categories = categories,
		.names = g_hash_table_new_full(name_hash, name_equal, g_free, NULL),
		.groups = g_hash_table_new_full(group_hash, group_equal, group_free, NULL),
		.rows = g_hash_table_new_full(row_hash, row_equal, row_free, NULL),
	};
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;

	g_hash_table_unref(profile->rows);
	g_hash_table_unref(profile->groups);
	g_hash_table_unref(profile->names);
	g_free(profile);
}

static struct span_name name_key(struct text category, struct text name)
{
	return (struct span_name){
		.category = category,
		.name = name,
		.hash = hash_word((uint64_t)hash_text(category) << 32 | hash_text(name)),
	};
}

static const struct span_name *add_name(struct profile *profile, const char *category,
					const char *name)
{
	struct span_name key = name_key((struct text){ category, strlen(category) },
					(struct text){ name, strlen(name) });
	/* Texts that are not valid may have become the same. */
	struct span_name *added = g_hash_table_lookup(profile->names, &key);
	char *texts;

	if (added)
		return added;

	added = g_malloc(sizeof(*added) + key.category.size + key.name.size + 2);
	texts = (char *)(added + 1);
	*added = key;
	added->category.bytes = memcpy(texts, category, key.category.size + 1);
	added->name.bytes = memcpy(texts + key.category.size + 1, name, key.name.size + 1);
	added->own = g_str_equal(category, site_waiting.category->name) &&
		     g_str_has_prefix(name, "tracedd: ");
	added->wanted = !added->own &&
			(!profile->categories || patterns_match(profile->categories, category));
	g_hash_table_add(profile->names, added);
	return added;
}

const struct span_name *profile_name(struct profile *profile, struct text category,
				     struct text name)
{
	struct span_name key = name_key(category, name);
	const struct span_name *found = g_hash_table_lookup(profile->names, &key);
	g_autofree char *valid_category = NULL, *valid_name = NULL;

	if (found)
		return found;

	valid_category = text_make_valid(category);
	valid_name = text_make_valid(name);
	return add_name(profile, valid_category, valid_name);
}

struct group *profile_group(struct profile *profile, unsigned grouping, struct thread *thread,
			    uint64_t context)
{
	struct group key = {
		.pid = grouping & GROUP_BY_PROCESS ? thread->process->pid : 0,
		.tid = grouping & GROUP_BY_THREAD ? thread->tid : 0,
		.context = grouping & GROUP_BY_CONTEXT ? context : 0,
	};
	struct group *group = g_hash_table_lookup(profile->groups, &key);

	if (!group) {
		group = g_memdup2(&key, sizeof(key));
		group->root.group = group;
		g_hash_table_add(profile->groups, group);
	}
	if (grouping & GROUP_BY_PROCESS) {
		thread_ref(thread);
		thread_unref(group->thread);
		group->thread = thread;
	}
	return group;
}

struct row *profile_row(struct profile *profile, struct row *parent, const struct span_name *name)
{
	struct row key = {
		.name = name,
		.parent = parent,
		.group = parent->group,
		.depth = parent->depth + 1,
		.min_ns = UINT64_MAX,
		.max_at = UINT64_MAX,
	};
	struct row *row = g_hash_table_lookup(profile->rows, &key);

	if (!row) {
		row = g_memdup2(&key, sizeof(key));
		g_hash_table_add(profile->rows, row);
	}
	return row;
}

GPtrArray *profile_rows(const struct profile *profile)
{
	GPtrArray *rows = g_ptr_array_sized_new(g_hash_table_size(profile->rows));
	GHashTableIter each;
	struct row *row;

	g_hash_table_iter_init(&each, profile->rows);
	while (g_hash_table_iter_next(&each, (void **)&row, NULL))
		if (row->count > 0)
			g_ptr_array_add(rows, row);
	return rows;
}

static int compare_siblings(const struct row *a, const struct row *b)
{
	const struct group *left = a->group, *right = b->group;

	if (a->subtree_ns != b->subtree_ns)
		return ORDER(b->subtree_ns, a->subtree_ns);
	if (a->name)
		return span_name_compare(a->name, b->name);
	if (left->pid != right->pid)
		return ORDER(left->pid, right->pid);
	return left->tid != right->tid ? ORDER(left->tid, right->tid)
				       : ORDER(left->context, right->context);
}

static int compare_places(const void *a, const void *b)
{
	const struct row *left = *(struct row *const *)a, *right = *(struct row *const *)b;
	int by_depth = ORDER(left->depth, right->depth);

	while (left->depth > right->depth)
		left = left->parent;
	while (right->depth > left->depth)
		right = right->parent;
	if (left == right)
		return by_depth;

	while (left->parent != right->parent) {
		left = left->parent;
		right = right->parent;
	}
	return compare_siblings(left, right);
}

GPtrArray *profile_outline(struct profile *profile)
{
	g_autoptr(GHashTable) uncounted = g_hash_table_new(NULL, NULL);
	GPtrArray *rows = profile_rows(profile);
	unsigned counted = rows->len;

	/* The array grows meanwhile, so that the parents' parents are found too. */
	for (unsigned i = 0; i < rows->len; i++) {
		struct row *row = rows->pdata[i];

		row->subtree_ns = 0;
		if (row->parent && row->parent->count == 0 &&
		    g_hash_table_add(uncounted, row->parent))
			g_ptr_array_add(rows, row->parent);
	}
	for (unsigned i = 0; i < counted; i++) {
		struct row *row = rows->pdata[i];

		for (struct row *above = row; above; above = above->parent)
			above->subtree_ns += row->self_ns;
	}
	g_ptr_array_sort(rows, compare_places);
	return rows;
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *profile_categories(const struct profile *profile)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *categories = g_ptr_array_new();
	struct span_name *name;
	GHashTableIter each;

	g_hash_table_iter_init(&each, profile->names);
	while (g_hash_table_iter_next(&each, (void **)&name, NULL))
		if (!name->own && g_hash_table_add(seen, (char *)name->category.bytes))
			g_ptr_array_add(categories, (char *)name->category.bytes);
	g_ptr_array_sort(categories, compare_strings);
	return categories;
}

int span_name_compare(const struct span_name *a, const struct span_name *b)
{
	int order = strcmp(a->category.bytes, b->category.bytes);

	return order ? order : strcmp(a->name.bytes, b->name.bytes);
}

uint64_t row_percentile(const struct row *row, unsigned percent)
{
	uint64_t rank = row->count / 100 * percent + (row->count % 100 * percent + 99) / 100;
	uint64_t value;

	if (rank == row->count)
		return row->max_ns;
	if (rank <= 1)
		return row->min_ns;
	value = histogram_value(&row->durations, rank);
	return CLAMP(value, row->min_ns, row->max_ns);
}
