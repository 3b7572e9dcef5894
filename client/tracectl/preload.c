#include "client/tracectl/preload.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/tracectl/message.h"

static const char *elf_problem(Elf *elf)
{
	size_t count = 0;
	GElf_Phdr segment;

	if (elf_kind(elf) != ELF_K_ELF || elf_getphdrnum(elf, &count) < 0)
		return nullptr;
	if (gelf_getclass(elf) != ELFCLASS64)
		return "is a 32-bit program; build it for 64 bits";

	for (size_t i = 0; i < count; i++)
		if (gelf_getphdr(elf, (int)i, &segment) && segment.p_type == PT_INTERP)
			return nullptr;
	return "is statically linked, so it loads no library; link it without -static";
}

/* Whatever keeps it from running at all is for the exec to find. */
static const char *program_problem(const char *program)
{
	g_autofree char *path = g_find_program_in_path(program);
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	const char *problem;
	struct stat file;
	Elf *elf;

	if (fd < 0)
		return nullptr;

	(void)elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, nullptr);
	problem = elf_problem(elf);
	if (!problem && fstat(fd, &file) == 0 &&
	    ((file.st_mode & S_ISUID && file.st_uid != getuid()) ||
	     (file.st_mode & S_ISGID && file.st_gid != getgid())))
		problem = "is set-user-ID or set-group-ID, so it ignores LD_PRELOAD; run a copy";
	elf_end(elf);
	close(fd);
	return problem;
}

/* Under the prefix that tracectl is installed in, or in the build folder. */
static char *find_folder(const char *library, const char *option)
{
	const char *folders[] = { TRACEDD_LIB_FOLDER, "lib" };
	g_autofree char *self = g_file_read_link("/proc/self/exe", nullptr);
	g_autofree char *prefix = g_canonicalize_filename("../..", self ? self : "/");

	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
		g_autofree char *path =
			g_build_filename(prefix, folders[i], "tracedd", library, nullptr);

		if (access(path, R_OK) == 0)
			return g_build_filename(prefix, folders[i], nullptr);
	}
	say("%s needs %s/%s/tracedd/%s, which is missing; install tracedd again", option, prefix,
	    folders[0], library);
	return nullptr;
}

bool preload_add(GString *list, const char *program, const char *library, const char *option,
		 const char *scratch)
{
	const char *problem = program_problem(program);
	g_autofree char *folder = nullptr, *link = g_build_filename(scratch, "lib", nullptr);
	bool needs_link;

	if (problem) {
		say("%s cannot record %s: it %s", option, program, problem);
		return false;
	}
	folder = find_folder(library, option);
	if (!folder)
		return false;

	/* LD_PRELOAD has no way to quote these. */
	needs_link = strpbrk(folder, " :$");
	if (needs_link &&
	    (strpbrk(link, " :$") || (symlink(folder, link) < 0 && errno != EEXIST))) {
		say("%s cannot preload from %s; install tracedd in a path with no space, colon or "
		    "$",
		    option, folder);
		return false;
	}
	g_string_append_printf(list, "%s%s/tracedd/%s", list->len ? ":" : "",
			       needs_link ? link : folder, library);
	return true;
}

void preload_apply(const GString *list)
{
	const char *earlier = g_getenv("LD_PRELOAD");
	g_autofree char *all =
		g_strjoin(":", list->str, earlier && *earlier ? earlier : nullptr, nullptr);
	/* AddressSanitizer would end a program in which another library comes before its own. */
	g_autofree char *options =
		g_strconcat("verify_asan_link_order=0:", g_getenv("ASAN_OPTIONS"), nullptr);

	(void)setenv("ASAN_OPTIONS", options, 1);
	(void)setenv("LD_PRELOAD", all, 1);
}
