#include "symbols/vdso.h"

#include <sys/auxv.h>

struct error *vdso_open(struct elf_file **file)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return error_new("this kernel has no vDSO");

	/* The table of sections comes last. */
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;

	return elf_file_from_memory("[vdso]", xmemdup(header, size), size, file);
}
