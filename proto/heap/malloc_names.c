#include "proto/heap/malloc_names.h"

#include <inttypes.h>

#include "shm/hash.h"

#define UNKNOWN "[unknown]"
#define ID(id) GSIZE_TO_POINTER(id)

struct location {
	uint64_t module, address;
	const char *function; /* nullptr for a frame that is left out */
};

static guint hash_stack(const void *key)
{
	const struct malloc_stack *stack = key;

	return (guint)hash_word(hash_word(0, (uintptr_t)stack->parent), (uintptr_t)stack->function);
}

static gboolean same_stack(const void *left, const void *right)
{
	const struct malloc_stack *a = left, *b = right;

	return a->parent == b->parent && a->function == b->function;
}

static guint hash_location(const void *key)
{
	const struct location *location = key;

	return (guint)hash_word(hash_word(0, location->module), location->address);
}

static gboolean same_location(const void *left, const void *right)
{
	const struct location *a = left, *b = right;

	return a->module == b->module && a->address == b->address;
}

void malloc_tree_init(struct malloc_tree *tree)
{
	tree->stacks = g_ptr_array_new_with_free_func(g_free);
	tree->children = g_hash_table_new(hash_stack, same_stack);
	tree->functions = g_string_chunk_new(4096);
	g_ptr_array_add(tree->stacks, g_new0(struct malloc_stack, 1));
}

void malloc_tree_destroy(struct malloc_tree *tree)
{
	g_hash_table_unref(tree->children);
	g_ptr_array_unref(tree->stacks);
	g_string_chunk_free(tree->functions);
}

static struct malloc_stack *child_of(struct malloc_tree *tree, const struct malloc_stack *parent,
				     const char *function)
{
	struct malloc_stack wanted = { .parent = parent, .function = function };
	struct malloc_stack *stack = g_hash_table_lookup(tree->children, &wanted);

	if (!stack) {
		wanted.number = tree->stacks->len;
		stack = g_memdup2(&wanted, sizeof(wanted));
		g_ptr_array_add(tree->stacks, stack);
		g_hash_table_add(tree->children, stack);
	}
	return stack;
}

char *malloc_stack_name(const struct malloc_stack *stack)
{
	size_t size = 0;
	char *name, *at;

	for (const struct malloc_stack *frame = stack; frame->parent; frame = frame->parent)
		size += strlen(frame->function) + 1;

	name = g_malloc0(size + 1);
	at = name + size;
	for (const struct malloc_stack *frame = stack; frame->parent; frame = frame->parent) {
		size_t length = strlen(frame->function);

		*--at = frame == stack ? '\0' : ';';
		at = memcpy(at - length, frame->function, length);
	}
	return name;
}

static void module_free(void *data)
{
	struct malloc_module *module = data;

	g_free(module->path);
	g_bytes_unref(module->build_id);
	g_free(module);
}

void malloc_names_init(struct malloc_names *names, struct malloc_tree *tree)
{
	names->tree = tree;
	names->modules = g_hash_table_new_full(nullptr, nullptr, nullptr, module_free);
	names->locations = g_hash_table_new_full(hash_location, same_location, g_free, nullptr);
	names->stacks = g_hash_table_new(nullptr, nullptr);
}

void malloc_names_destroy(struct malloc_names *names)
{
	g_hash_table_unref(names->modules);
	g_hash_table_unref(names->locations);
	g_hash_table_unref(names->stacks);
}

void malloc_names_add_module(struct malloc_names *names, const struct heap_record *record)
{
	size_t id_size = MIN(record->words[1], record->tail.size);
	struct malloc_module *module = g_new(struct malloc_module, 1);

	module->build_id = g_bytes_new(record->tail.bytes, id_size);
	module->path = g_strndup(record->tail.bytes + id_size, record->tail.size - id_size);
	g_hash_table_insert(names->modules, ID(record->words[0]), module);
}

/* These are the allocator's, and the same under every caller. */
static bool is_left_out(const char *file, const char *function)
{
	return g_str_equal(file, MALLOC_LIBRARY) || g_str_has_prefix(function, "operator new(") ||
	       g_str_has_prefix(function, "operator new[](");
}

static const char *function_at(struct malloc_names *names, const struct location *location,
			       struct text given, struct malloc_observer *observer)
{
	const struct malloc_module *module =
		g_hash_table_lookup(names->modules, ID(location->module));
	g_autofree char *file = g_path_get_basename(module ? module->path : UNKNOWN);
	g_autofree char *name = nullptr, *valid = nullptr;

	if (given.size > 0)
		name = g_strndup(given.bytes, given.size);
	else if (module && observer->name)
		name = observer->name(observer, module, location->address);
	if (!name)
		name = g_strdup_printf("%s+0x%" PRIx64, file, location->address);

	if (is_left_out(file, name))
		return nullptr;
	valid = g_strdelimit(g_utf8_make_valid(name, -1), ";", ':');
	return g_string_chunk_insert_const(names->tree->functions, valid);
}

struct malloc_stack *malloc_names_stack(struct malloc_names *names, uint64_t id)
{
	struct malloc_tree *tree = names->tree;
	struct malloc_stack *stack = g_hash_table_lookup(names->stacks, ID(id));

	if (stack && stack->parent)
		return stack;
	return child_of(tree, tree->stacks->pdata[0],
			g_string_chunk_insert_const(tree->functions, UNKNOWN));
}

void malloc_names_add_stack(struct malloc_names *names, const struct heap_record *record,
			    struct malloc_observer *observer)
{
	struct location wanted = { record->words[2], record->words[3], nullptr };
	struct location *location = g_hash_table_lookup(names->locations, &wanted);
	struct malloc_stack *parent = record->words[1] ? malloc_names_stack(names, record->words[1])
						       : names->tree->stacks->pdata[0];

	if (!location) {
		wanted.function = function_at(names, &wanted, record->tail, observer);
		location = g_memdup2(&wanted, sizeof(wanted));
		g_hash_table_add(names->locations, location);
	}
	g_hash_table_insert(names->stacks, ID(record->words[0]),
			    location->function ? child_of(names->tree, parent, location->function)
					       : parent);
}
