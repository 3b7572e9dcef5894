#include "proto/read/cast.h"

#include <inttypes.h>

#include "proto/event/text.h"

enum {
	/* Above the kernel's 2^22, and in decimal the original still shows. */
	NUMBER_STEP = 10000000,
	MADE_UP_FIRST = 9000000,
	/* A file does not tell run-time names from sites, but writers intern few of the former. */
	SITES_MAX = 32 * 1024,
	INTERNED_SITES_MAX = 256 * 1024,
	ANCESTORS_MAX = 256,
};

#define TEXT_KEY (INT64_C(1) << 62)

struct cast {
	GHashTable *actors;
	GPtrArray *by_index;
	GHashTable *numbers;
	GHashTable *renumbered, *originals; /* each the reverse of the other */
	int32_t last_made_up, last_spare;
	size_t sites;
};

struct known_site {
	struct site_key key;
	const struct site *site;
	char bytes[];
};

static unsigned site_hash(const void *pointer)
{
	const struct site_key *key = pointer;

	return (unsigned)hash_text(hash_text(key->line, key->category), key->name);
}

static int site_equal(const void *a, const void *b)
{
	const struct site_key *left = a, *right = b;

	return left->line == right->line && left->is_bare == right->is_bare &&
	       text_equal(left->name, right->name) && text_equal(left->category, right->category) &&
	       text_equal(left->file, right->file);
}

static void free_member(void *pointer)
{
	struct member *member = pointer;

	thread_unref(member->thread);
	g_free(member);
}

static void empty_actor(struct actor *actor)
{
	g_clear_pointer(&actor->members, g_hash_table_unref);
	g_clear_pointer(&actor->categories, g_hash_table_unref);
	g_clear_pointer(&actor->sites, g_hash_table_unref);
	g_clear_pointer(&actor->whole, thread_unref);
	g_clear_pointer(&actor->process, process_unref);
}

static void free_actor(void *actor)
{
	empty_actor(actor);
	g_free(actor);
}

struct cast *cast_new(GHashTable *numbers)
{
	struct cast *cast = g_new(struct cast, 1);

	*cast = (struct cast){
		.actors = g_hash_table_new_full(hash_id, g_int64_equal, nullptr, free_actor),
		.by_index = g_ptr_array_new(),
		.numbers = numbers,
		.renumbered = g_hash_table_new(nullptr, nullptr),
		.originals = g_hash_table_new(nullptr, nullptr),
		.last_made_up = MADE_UP_FIRST,
		.last_spare = INT32_MAX,
	};
	return cast;
}

void cast_free(struct cast *cast)
{
	if (!cast)
		return;
	g_hash_table_unref(cast->actors);
	g_hash_table_unref(cast->renumbered);
	g_hash_table_unref(cast->originals);
	g_ptr_array_unref(cast->by_index);
	g_free(cast);
}

/* The number that stands for `wanted` in this cast. Taken ones map to nullptr, so that none shares.
 */
static int32_t claim(struct cast *cast, int32_t wanted)
{
	void *key = GINT_TO_POINTER(wanted), *found;
	int32_t number = wanted;

	if (!cast->numbers || g_hash_table_lookup(cast->numbers, key) == cast)
		return wanted;
	if (g_hash_table_lookup_extended(cast->renumbered, key, nullptr, &found))
		return GPOINTER_TO_INT(found);

	while (g_hash_table_contains(cast->numbers, GINT_TO_POINTER(number)))
		number = number < INT32_MAX - NUMBER_STEP ? number + NUMBER_STEP
							  : cast->last_spare--;
	g_hash_table_insert(cast->numbers, GINT_TO_POINTER(number),
			    number == wanted ? cast : nullptr);
	if (number != wanted) {
		g_hash_table_insert(cast->renumbered, key, GINT_TO_POINTER(number));
		g_hash_table_insert(cast->originals, GINT_TO_POINTER(number), key);
	}
	return number;
}

static int64_t key_of(struct label_id id)
{
	return id.text.bytes ? (int64_t)(hash_text(0, id.text) >> 2) | TEXT_KEY : id.number;
}

static bool is_usable(struct label_id id)
{
	return !id.text.bytes && id.number >= 0 && id.number <= INT32_MAX;
}

/* One whose number is made up is named after what the file had. */
static char *first_name(struct label_id id)
{
	if (id.text.bytes)
		return text_make_valid(id.text);
	return is_usable(id) ? g_strdup("") : g_strdup_printf("%" PRId64, id.number);
}

static void fill_actor(struct cast *cast, struct actor *actor, struct label_id pid, uint64_t id)
{
	g_autofree char *name = first_name(pid);
	int32_t number = is_usable(pid) ? (int32_t)pid.number : ++cast->last_made_up;
	struct process *process;

	actor->process = process = process_new(id, claim(cast, number), name);
	actor->id = process->id;
	actor->uuid = 0;
	actor->whole = thread_new(process, 0, "");
	actor->members = g_hash_table_new_full(hash_id, g_int64_equal, nullptr, free_member);
	actor->categories = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, nullptr);
	actor->sites = g_hash_table_new_full(site_hash, site_equal, g_free, nullptr);
	/* So that a filter finds it by the pid that its user knows. */
	cast_add_ancestor(actor, number);
	process_add_category(process, ""); /* index 0 is for no program's events */
	*table_entry(cast->by_index, process->index) = actor;
}

static struct actor *entry_for(struct cast *cast, struct label_id pid)
{
	int64_t key = key_of(pid);

	return g_hash_table_lookup(cast->actors, &key);
}

struct actor *cast_find_actor(struct cast *cast, struct label_id pid)
{
	struct actor *actor = entry_for(cast, pid);

	return actor && actor->process ? actor : nullptr;
}

struct actor *cast_actor_by_uuid(struct cast *cast, struct label_id pid, uint64_t uuid)
{
	struct actor *actor = entry_for(cast, pid);

	if (!actor) {
		actor = g_new0(struct actor, 1);
		actor->key = key_of(pid);
		g_hash_table_add(cast->actors, actor);
	}
	if (!actor->process)
		fill_actor(cast, actor, pid, actor->uuid == uuid ? actor->id : 0);
	return actor;
}

struct actor *cast_actor(struct cast *cast, struct label_id pid)
{
	return cast_actor_by_uuid(cast, pid, 0);
}

struct member *cast_member(struct cast *cast, struct actor *actor, struct label_id tid)
{
	int64_t key = key_of(tid);
	struct member *member = g_hash_table_lookup(actor->members, &key);
	g_autofree char *name = nullptr;
	int32_t number;

	if (G_LIKELY(member))
		return member;

	/* In the event model tid 0 is no thread. */
	name = first_name(tid);
	number = claim(cast, is_usable(tid) && key ? (int32_t)key : ++cast->last_made_up);
	member = g_new(struct member, 1);
	*member = (struct member){
		.key = key,
		.thread = thread_new(actor->process, number, name),
		.actor = actor,
	};
	g_hash_table_add(actor->members, member);
	return member;
}

struct actor *cast_actor_of(struct cast *cast, const struct process *process)
{
	return *table_entry(cast->by_index, process->index);
}

static void tell_gone(struct thread *thread, struct stage *stage)
{
	stage_pass(stage, &(struct item){ .event = { .kind = ITEM_GONE, .thread = thread } });
}

void cast_remove_member(struct member *member, struct stage *stage)
{
	tell_gone(member->thread, stage);
	g_hash_table_remove(member->actor->members, member);
}

void cast_remove_actor(struct cast *cast, struct actor *actor, struct stage *stage)
{
	tell_gone(actor->whole, stage);
	cast->sites -= MIN(cast->sites, g_hash_table_size(actor->sites));
	*table_entry(cast->by_index, actor->process->index) = nullptr;
	empty_actor(actor);
}

void cast_remove_all(struct cast *cast, struct stage *stage)
{
	for (unsigned i = 0; i < cast->by_index->len; i++)
		if (cast->by_index->pdata[i])
			cast_remove_actor(cast, cast->by_index->pdata[i], stage);
}

static const struct category *category_of(struct actor *actor, struct text text)
{
	g_autofree char *name = text_make_valid(text);
	const struct category *category = g_hash_table_lookup(actor->categories, name);

	if (!category) {
		category = process_add_category(actor->process, name);
		g_hash_table_insert(actor->categories, (void *)category->name, (void *)category);
	}
	return category;
}

static const struct site *own_site(const struct site_key *key)
{
	for (const struct site *const *site = own_sites; *site; site++)
		if (text_equal(key->name, text_of((*site)->name)) &&
		    text_equal(key->category, text_of((*site)->category->name)))
			return *site;
	return nullptr;
}

static struct text keep_text(char **at, struct text text)
{
	struct text kept = { *at, text.size };

	if (text.size > 0)
		*at = mempcpy(*at, text.bytes, text.size);
	return kept;
}

/* With `site` nullptr, makes one. */
static const struct site *add_site(struct actor *actor, const struct site_key *key,
				   const struct site *site)
{
	struct known_site *known =
		g_malloc(sizeof(*known) + key->category.size + key->name.size + key->file.size);
	char *at = known->bytes;

	known->key = *key;
	known->key.category = keep_text(&at, key->category);
	known->key.name = keep_text(&at, key->name);
	known->key.file = keep_text(&at, key->file);
	known->site = site;
	if (!site) {
		g_autofree char *name = text_make_valid(known->key.name);
		g_autofree char *file = text_make_valid(known->key.file);
		const struct category *category =
			key->is_bare ? nullptr : category_of(actor, known->key.category);

		known->site =
			process_site(actor->process, process_add_site(actor->process, category,
								      name, file, key->line));
	}
	g_hash_table_add(actor->sites, known);
	return known->site;
}

const struct site *cast_site(struct cast *cast, struct actor *actor, const struct site_key *key)
{
	const struct known_site *known = g_hash_table_lookup(actor->sites, key);
	const struct site *own;

	if (G_LIKELY(known))
		return known->site;

	own = own_site(key);
	if (!own && key->name.size > 0 &&
	    cast->sites >= (key->is_interned ? INTERNED_SITES_MAX : SITES_MAX))
		return nullptr;
	cast->sites++;
	return add_site(actor, key, own);
}

static const struct site *bare_site(struct actor *actor, struct text text)
{
	struct site_key key = { .name = text, .is_bare = true };
	const struct known_site *known = g_hash_table_lookup(actor->sites, &key);

	return known ? known->site : add_site(actor, &key, nullptr);
}

const char *cast_string(struct actor *actor, struct text text)
{
	return bare_site(actor, text)->name;
}

uint32_t cast_key(struct actor *actor, struct text key)
{
	return bare_site(actor, key)->id;
}

void cast_rename_process(struct actor *actor, struct text name)
{
	g_autofree char *valid = name.size ? text_make_valid(name) : nullptr;

	if (valid)
		process_rename(actor->process, valid);
}

void cast_rename_thread(struct member *member, struct text name)
{
	g_autofree char *valid = name.size ? text_make_valid(name) : nullptr;

	if (valid)
		thread_rename(member->thread, valid);
}

void cast_mark(const struct cast *cast, struct process *process, const char *place, bool always)
{
	g_autoptr(GString) name = g_string_new(process->name);
	void *pid;
	bool is_renumbered = g_hash_table_lookup_extended(
		cast->originals, GINT_TO_POINTER(process->pid), nullptr, &pid);

	if (!always && !is_renumbered)
		return;
	g_string_append_printf(name, "%s(%s", name->len ? " " : "", place);
	if (is_renumbered)
		g_string_append_printf(name, ", pid %d", GPOINTER_TO_INT(pid));
	process_rename(process, g_string_append_c(name, ')')->str);
}

void cast_add_ancestor(struct actor *actor, int32_t pid)
{
	GArray *ancestors = actor->process->ancestors;

	if (ancestors->len < ANCESTORS_MAX && !process_descends_from(actor->process, pid))
		g_array_append_val(ancestors, pid);
}
