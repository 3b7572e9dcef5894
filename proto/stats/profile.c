#include "proto/stats/profile.h"

#include <stdlib.h>

#include "proto/event/text.h"
#include "shm/hash.h"
#include "shm/patterns.h"

enum {
	BLOCK_SIZE = 64 * 1024
};

struct profile {
	const char *categories;
	GHashTable *names, *groups;
	GHashTable *other_rows; /* than the first of each name */
	GPtrArray *rows;        /* with the roots, each after its parent */

	/* Hold the names and rows, of which there may be millions. */
	GPtrArray *blocks;
	char *unused;
	size_t room;
};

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

	return (unsigned)hash_word(hash_word(0, group->context),
				   (uint64_t)group->pid << 31 ^ (uint32_t)group->tid);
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

	return (unsigned)hash_word(row->name->hash, (uintptr_t)row->parent);
}

static int row_equal(const void *a, const void *b)
{
	const struct row *left = a, *right = b;

	return left->name == right->name && left->parent == right->parent;
}

static void row_clear(void *row)
{
	histogram_clear(&((struct row *)row)->durations);
	g_free(((struct row *)row)->splits);
}

struct profile *profile_new(const char *categories)
{
	struct profile *profile = g_new(struct profile, 1);

	*profile = (struct profile){
		.categories = categories,
		.names = g_hash_table_new(name_hash, name_equal),
		.groups = g_hash_table_new_full(group_hash, group_equal, group_free, nullptr),
		.other_rows = g_hash_table_new(row_hash, row_equal),
		.rows = g_ptr_array_new_with_free_func(row_clear),
		.blocks = g_ptr_array_new_with_free_func(g_free),
	};
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;

	g_ptr_array_unref(profile->rows);
	g_hash_table_unref(profile->other_rows);
	g_hash_table_unref(profile->groups);
	g_hash_table_unref(profile->names);
	g_ptr_array_unref(profile->blocks);
	g_free(profile);
}

static void *allocate(struct profile *profile, size_t size)
{
	size += -size % G_ALIGNOF(struct row);
	if (size > profile->room) {
		profile->room = MAX(size, BLOCK_SIZE);
		profile->unused = g_malloc(profile->room);
		g_ptr_array_add(profile->blocks, profile->unused);
	}
	profile->room -= size;
	profile->unused += size;
	return profile->unused - size;
}

static struct span_name name_key(struct text category, struct text name)
{
	return (struct span_name){
		.category = category,
		.name = name,
		.hash = (unsigned)hash_bytes(hash_bytes(0, category.bytes, category.size),
					     name.bytes, name.size),
	};
}

static struct text put_text(char *at, struct text text)
{
	*(char *)mempcpy(at, text.bytes, text.size) = '\0';
	return (struct text){ at, text.size };
}

static struct span_name *add_name(struct profile *profile, const struct span_name *key)
{
	struct span_name *added =
		allocate(profile, sizeof(*added) + key->category.size + key->name.size + 2);
	char *texts = (char *)(added + 1);

	*added = *key;
	added->category = put_text(texts, key->category);
	added->name = put_text(texts + key->category.size + 1, key->name);
	added->own = g_str_equal(texts, site_waiting.category->name) &&
		     g_str_has_prefix(added->name.bytes, "tracedd: ");
	added->wanted =
		!added->own && (!profile->categories || patterns_match(profile->categories, texts));
	g_hash_table_add(profile->names, added);
	return added;
}

struct span_name *profile_name(struct profile *profile, struct text category, struct text name)
{
	struct span_name key = name_key(category, name);
	struct span_name *found = g_hash_table_lookup(profile->names, &key);
	g_autofree char *valid_category = nullptr, *valid_name = nullptr;

	if (found)
		return found;
	if (text_is_valid(category) && text_is_valid(name))
		return add_name(profile, &key);

	valid_category = text_make_valid(category);
	valid_name = text_make_valid(name);
	return profile_name(profile, (struct text){ valid_category, strlen(valid_category) },
			    (struct text){ valid_name, strlen(valid_name) });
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
		g_ptr_array_add(profile->rows, &group->root);
	}
	if (grouping & GROUP_BY_PROCESS) {
		thread_ref(thread);
		thread_unref(group->thread);
		group->thread = thread;
	}
	return group;
}

static struct row *add_row(struct profile *profile, struct row *parent, struct span_name *name)
{
	struct row *row = allocate(profile, sizeof(*row));

	*row = (struct row){
		.name = name,
		.parent = parent,
		.group = parent->group,
		.depth = parent->depth + 1,
		.min_ns = UINT64_MAX,
		.max_at = UINT64_MAX,
	};
	g_ptr_array_add(profile->rows, row);
	if (name->first_row)
		g_hash_table_add(profile->other_rows, row);
	else
		name->first_row = row;
	return row;
}

struct row *profile_row(struct profile *profile, struct row *parent, struct span_name *name)
{
	struct row *row = name->first_row;

	if (row && row->parent != parent)
		row = g_hash_table_lookup(profile->other_rows,
					  &(struct row){ .name = name, .parent = parent });
	return row ? row : add_row(profile, parent, name);
}

GPtrArray *profile_rows(const struct profile *profile)
{
	GPtrArray *rows = g_ptr_array_sized_new(profile->rows->len);

	for (unsigned i = 0; i < profile->rows->len; i++)
		if (((struct row *)profile->rows->pdata[i])->count > 0)
			g_ptr_array_add(rows, profile->rows->pdata[i]);
	return rows;
}

static int compare_groups(const struct group *left, const struct group *right)
{
	if (left->pid != right->pid)
		return ORDER(left->pid, right->pid);
	return left->tid != right->tid ? ORDER(left->tid, right->tid)
				       : ORDER(left->context, right->context);
}

/* Spares most comparisons a cache miss on the row. */
struct ranked {
	uint64_t value;
	struct row *row;
};

static int compare_values(const void *a, const void *b)
{
	return ORDER(((const struct ranked *)b)->value, ((const struct ranked *)a)->value);
}

static int compare_equals(const void *a, const void *b)
{
	const struct row *left = *(struct row *const *)a, *right = *(struct row *const *)b;

	if (left->name && right->name)
		return span_name_compare(left->name, right->name);
	return left->name || right->name ? ORDER(left->depth, right->depth)
					 : compare_groups(left->group, right->group);
}

void rows_sort(GPtrArray *rows, row_value *value, const void *context)
{
	g_autofree struct ranked *all = g_new(struct ranked, rows->len + 1);

	for (unsigned i = 0; i < rows->len; i++)
		all[i] = (struct ranked){ value(rows->pdata[i], context), rows->pdata[i] };
	qsort(all, rows->len, sizeof(*all), compare_values);

	for (unsigned first = 0, i = 0; i < rows->len; i++) {
		rows->pdata[i] = all[i].row;
		if (i + 1 < rows->len && all[i + 1].value == all[i].value)
			continue;
		qsort((void *)(rows->pdata + first), i + 1 - first, sizeof(void *), compare_equals);
		first = i + 1;
	}
}

static uint64_t subtree_ns_of(const struct row *row, const void *context G_GNUC_UNUSED)
{
	return row->subtree_ns;
}

static void add_subtrees(GPtrArray *outline, struct row *first)
{
	for (struct row *row = first; row; row = row->next_sibling) {
		g_ptr_array_add(outline, row);
		add_subtrees(outline, row->first_child);
	}
}

GPtrArray *profile_outline(struct profile *profile)
{
	GPtrArray *rows = g_ptr_array_sized_new(profile->rows->len);
	struct row *first_root = nullptr;

	for (unsigned i = profile->rows->len; i-- > 0;) {
		struct row *row = profile->rows->pdata[i];

		if (row->count == 0 && !row->is_above_count)
			continue;
		g_ptr_array_add(rows, row);
		row->subtree_ns += row->count > 0 ? row->self_ns : 0;
		if (row->parent) {
			row->parent->subtree_ns += row->subtree_ns;
			row->parent->is_above_count = true;
		}
	}

	rows_sort(rows, subtree_ns_of, nullptr);
	for (unsigned i = rows->len; i-- > 0;) {
		struct row *row = rows->pdata[i];
		struct row **first = row->parent ? &row->parent->first_child : &first_root;

		row->next_sibling = *first;
		*first = row;
	}
	g_ptr_array_set_size(rows, 0);
	add_subtrees(rows, first_root);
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
	while (g_hash_table_iter_next(&each, (void **)&name, nullptr))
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
