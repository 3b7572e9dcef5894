#include "client/tracectl/symbols.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <libiberty/demangle.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/module.h"

struct function {
	uint64_t start, size;
	const char *name;
};

struct module {
	GArray *functions; /* by address; libdw's own search takes a pass over all of them */
	GStringChunk *names;
};

struct symbols {
	GHashTable *modules; /* by build id and path */
};

static void module_free(void *data)
{
	struct module *module = data;

	g_array_unref(module->functions);
	g_string_chunk_free(module->names);
	g_free(module);
}

struct symbols *symbols_new(void)
{
	struct symbols *symbols = g_new(struct symbols, 1);

	symbols->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, module_free);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	g_hash_table_unref(symbols->modules);
	g_free(symbols);
}

/* Of a function's aliases, the plainest comes last, and is used. */
static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;
	int underscores = (int)strspn(b->name, "_") - (int)strspn(a->name, "_");
	int length = (int)strlen(b->name) - (int)strlen(a->name);

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return underscores ? underscores : length ? length : strcmp(b->name, a->name);
}

static void read_functions(struct module *module, Dwfl_Module *file)
{
	for (int i = 0, count = dwfl_module_getsymtab(file); i < count; i++) {
		GElf_Sym symbol;
		GElf_Addr start;
		const char *name = dwfl_module_getsym_info(file, i, &symbol, &start, nullptr,
							   nullptr, nullptr);
		struct function function;

		if (!name || !*name || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
			continue;
		/* To a program that is not position-independent, its stub is a library's function.
		 */
		if (symbol.st_shndx == SHN_UNDEF)
			symbol.st_size = symbol.st_value != 0;
		if (symbol.st_size == 0)
			continue;
		/* A version may follow the name. */
		name = g_string_chunk_insert_len(module->names, name, (gssize)strcspn(name, "@"));
		function = (struct function){ start, symbol.st_size, name };
		g_array_append_val(module->functions, function);
	}
	g_array_sort(module->functions, compare_functions);
}

static bool has_build_id(Dwfl_Module *file, struct file_stamp stamp, GBytes *wanted)
{
	const unsigned char *bytes = nullptr;
	GElf_Addr address;
	int size = dwfl_module_build_id(file, &bytes, &address);
	g_autoptr(GBytes) found =
		size > 0 ? g_bytes_new(bytes, (size_t)size) : g_bytes_new(&stamp, sizeof(stamp));

	return g_bytes_equal(found, wanted) || (size <= 0 && g_bytes_get_size(wanted) == 0);
}

static void read_file(struct module *module, const char *path, GBytes *build_id)
{
	/* Debug files are found by build id on this machine; no debuginfod server is asked. */
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_build_id_find_debuginfo };
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	Dwfl *session = dwfl_begin(&callbacks);
	Dwfl_Module *file = nullptr;
	struct stat status;

	if (session && fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		file = dwfl_report_elf(session, path, path, fd, 0, true);
	if (!file && fd >= 0)
		close(fd);

	if (file && dwfl_report_end(session, nullptr, nullptr) == 0 &&
	    has_build_id(file, file_stamp_of(&status), build_id))
		read_functions(module, file);
	dwfl_end(session);
}

static const struct module *module_of(struct symbols *symbols, const char *path, GBytes *build_id)
{
	g_autofree char *id =
		g_base64_encode(g_bytes_get_data(build_id, nullptr), g_bytes_get_size(build_id));
	g_autofree char *key = g_strconcat(id, " ", path, nullptr);
	struct module *module = g_hash_table_lookup(symbols->modules, key);

	if (!module) {
		module = g_new(struct module, 1);
		module->functions = g_array_new(false, false, sizeof(struct function));
		module->names = g_string_chunk_new(4096);
		read_file(module, path, build_id);
		g_hash_table_insert(symbols->modules, g_steal_pointer(&key), module);
	}
	return module;
}

static char *demangle(const char *name, int options)
{
	char *demangled = cplus_demangle_v3(name, options);

	return demangled ? demangled : g_strdup(name);
}

void symbols_each(struct symbols *symbols, const char *path, GBytes *build_id,
		  void (*visit)(uint64_t address, const char *name, void *data), void *data)
{
	const GArray *functions = module_of(symbols, path, build_id)->functions;

	for (size_t i = 0; i < functions->len; i++) {
		const struct function *function = &g_array_index(functions, struct function, i);
		g_autofree char *plain = nullptr, *name = nullptr;

		if (i + 1 < functions->len && function[1].start == function->start)
			continue;
		/* An optimiser adds suffixes such as .lto_priv.0 */
		plain = g_strndup(function->name, 1 + strcspn(function->name + 1, "."));
		name = demangle(plain, DMGL_NO_OPTS);
		visit(function->start, name, data);
	}
}

char *symbols_name(struct symbols *symbols, const char *path, GBytes *build_id, uint64_t address)
{
	const GArray *functions = module_of(symbols, path, build_id)->functions;
	const struct function *found = nullptr;

	for (size_t low = 0, high = functions->len; low < high;) {
		size_t middle = (low + high) / 2;

		if (g_array_index(functions, struct function, middle).start <= address) {
			found = &g_array_index(functions, struct function, middle);
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	if (!found || address - found->start >= found->size)
		return nullptr;
	return demangle(found->name, DMGL_PARAMS | DMGL_ANSI);
}
