#include "symbols/elf/vdso.h"

#include <sys/auxv.h>

#define JUMP 0xe9
#define ENDBR_SIZE 4

struct error *vdso_open(struct elf_file **file)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return error_new("this kernel has no vDSO");

	/* The table of sections comes last. */
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;

	return elf_file_from_memory("[vdso]", xmemdup(header, size), size, file);
}

void vdso_name_bodies(struct elf_file *file)
{
	SCOPED(vector_deinit) VECTOR(struct symbol) bodies = {};
	struct __attribute__((packed)) {
		u8 opcode;
		s32 distance;
	} jump;

	if (file->header.e_machine != EM_X86_64)
		return;
	vector_each(entry, &elf_file_functions(file)->all) {
		u64 end = entry->address + entry->size;

		if (entry->size < sizeof(jump) || entry->size > ENDBR_SIZE + sizeof(jump) ||
		    !elf_file_read(file, end - sizeof(jump), &jump, sizeof(jump)) ||
		    jump.opcode != JUMP || symbol_table_at(&file->functions, end + jump.distance))
			continue;
		vector_push(&bodies, {end + jump.distance, entry->name, .size = 4 * KIB,
				      .size_is_guessed = true});
	}
	vector_each(body, &bodies)
		vector_push(&file->functions.all, *body);
	symbol_table_sort(&file->functions);
}
