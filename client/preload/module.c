#include "client/preload/module.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "shm/hash.h"

static const struct link_map *map_of(uintptr_t address, struct dl_find_object *ret)
{
	return _dl_find_object(pointer_to(address), ret) == 0 ? ret->dlfo_link_map : nullptr;
}

const struct link_map *module_map(uintptr_t address)
{
	struct dl_find_object object;

	return map_of(address, &object);
}

bool module_is_same(uintptr_t address, uintptr_t other)
{
	return module_map(address) == module_map(other);
}

bool module_find(uintptr_t address, struct dl_phdr_info *ret)
{
	struct dl_find_object object;
	const struct link_map *map = map_of(address, &object);
	const Elf64_Ehdr *header;

	if (!map)
		return false;

	*ret = (struct dl_phdr_info){ .dlpi_addr = map->l_addr, .dlpi_name = map->l_name };
	/* The program's segments may lie apart, and then the range is that of one segment. */
	if (!*map->l_name) {
		ret->dlpi_phdr = pointer_to(getauxval(AT_PHDR));
		ret->dlpi_phnum = (Elf64_Half)getauxval(AT_PHNUM);
		return true;
	}

	header = object.dlfo_map_start;
	if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0) {
		ret->dlpi_phdr = pointer_to((uintptr_t)header + header->e_phoff);
		ret->dlpi_phnum = header->e_phnum;
	}
	return true;
}

static size_t find_build_id(uintptr_t at, uintptr_t end, size_t alignment, const uint8_t **ret)
{
	while (at + sizeof(Elf64_Nhdr) <= end) {
		const Elf64_Nhdr *note = pointer_to(at);
		uintptr_t body = (at + sizeof(*note) + note->n_namesz + alignment - 1) & -alignment;

		if (body + note->n_descsz > end)
			break;
		if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(note + 1, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0) {
			*ret = pointer_to(body);
			return note->n_descsz;
		}
		at = (body + note->n_descsz + alignment - 1) & -alignment;
	}
	return 0;
}

static size_t build_id_of(const struct dl_phdr_info *module, const uint8_t **ret)
{
	size_t size = 0;

	for (size_t i = 0; i < module->dlpi_phnum && size == 0; i++) {
		const Elf64_Phdr *segment = &module->dlpi_phdr[i];
		uintptr_t start = module->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_NOTE)
			size = find_build_id(start, start + segment->p_filesz,
					     segment->p_align == 8 ? 8 : 4, ret);
	}
	return size;
}

static void path_of(const struct dl_phdr_info *module, char *ret)
{
	const char *name = module->dlpi_name;
	size_t size = strnlen(name, PATH_MAX - 3);

	if (size == 0) {
		ssize_t length = readlink("/proc/self/exe", ret, PATH_MAX - 1);

		ret[length > 0 ? length : 0] = '\0';
		return;
	}
	if (*name != '/' && getcwd(ret, PATH_MAX - size - 1))
		ret = stpcpy(ret + strlen(ret), "/");
	*(char *)mempcpy(ret, name, size) = '\0';
}

bool module_identify(uintptr_t address, struct module_identity *ret)
{
	struct dl_phdr_info module;
	const uint8_t *build_id = nullptr;
	struct file_stamp stamp;
	struct stat file;
	size_t size;

	if (!module_find(address, &module))
		return false;

	memset(ret, 0, sizeof(*ret));
	path_of(&module, ret->path);
	size = build_id_of(&module, &build_id);
	if (size == 0 && stat(ret->path, &file) == 0) {
		stamp = file_stamp_of(&file);
		build_id = (const uint8_t *)&stamp;
		size = sizeof(stamp);
	}
	if (build_id && size <= BUILD_ID_MAX) {
		ret->build_id_size = (uint32_t)size;
		memcpy(ret->build_id, build_id, size);
	}
	return true;
}

uint64_t module_key(const struct module_identity *module)
{
	return hash_bytes(0, module, module_identity_size(module));
}
