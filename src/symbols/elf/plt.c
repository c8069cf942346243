#include "symbols/elf/plt.h"

#include "base/cursor.h"
#include "base/table.h"

static const char *relocation_target(struct elf_file *file, const GElf_Rela *relocation,
				     Elf_Scn *symbols)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	/* Without a symbol it is an IFUNC of this file, and the addend is the resolver. */
	if (!GELF_R_SYM(relocation->r_info)) {
		const struct symbol *resolver =
			symbol_table_at(elf_file_functions(file), relocation->r_addend);

		return resolver && resolver->is_ifunc ? resolver->name : NULL;
	}
	if (!gelf_getshdr(symbols, &header) ||
	    !gelf_getsym(elf_section_data(symbols), GELF_R_SYM(relocation->r_info), &symbol))
		return NULL;
	return elf_file_string(file, header.sh_link, symbol.st_name);
}

/* Names the slots of the global offset table that are in SLOTS, whose values are the stubs. */
static void name_stubs(struct elf_file *file, const char *section, const struct table *slots,
		       struct symbol_table *table)
{
	GElf_Shdr header;
	Elf_Data *data = elf_section_data(elf_file_section(file, section, &header));
	GElf_Rela relocation;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
		size_t number = (uintptr_t)table_get(slots, relocation.r_offset);

		if (number)
			table->all.items[number - 1].name =
				relocation_target(file, &relocation,
						  elf_getscn(file->elf, header.sh_link))
					?: "";
	}
}

/* [endbr64] [bnd] jmp *SLOT(%rip) */
static u64 slot_of_x86_stub(struct cursor code, u64 address)
{
	const u8 *start = code.at;

	if (code.left >= 4 && !memcmp(code.at, "\xf3\x0f\x1e\xfa", 4))
		cursor_take(&code, 4);
	if (code.left && *code.at == 0xf2)
		cursor_take(&code, 1);
	if (cursor_read(&code, u16) != 0x25ff)
		return 0;

	s32 distance = cursor_read(&code, s32);

	return code.overrun ? 0 : address + (code.at - start) + distance;
}

/* adrp x16, PAGE; ldr x17, [x16, OFFSET] */
static u64 slot_of_arm_stub(struct cursor code, u64 address)
{
	u32 adrp = cursor_read(&code, u32), ldr = cursor_read(&code, u32);
	u64 pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	return (address & ~0xfffULL) + ((s64)(pages << 43) >> 31) + (ldr >> 10 & 0xfff) * 8;
}

static void find_stubs(const struct elf_file *file, const char *section, struct table *slots,
		       struct symbol_table *table)
{
	GElf_Shdr header;
	Elf_Data *data = elf_section_data(elf_file_section(file, section, &header));
	bool is_arm = file->header.e_machine == EM_AARCH64;

	for (size_t at = 0; data && at < data->d_size; at += is_arm ? 4 : 8) {
		struct cursor code = cursor_over((const u8 *)data->d_buf + at, data->d_size - at);
		struct symbol stub = {.address = header.sh_addr + at,
				      .name = "",
				      .size = MIN(code.left, 16),
				      .size_is_guessed = true};
		u64 slot = (is_arm ? slot_of_arm_stub : slot_of_x86_stub)(code, stub.address);

		if (slot) {
			vector_push(&table->all, stub);
			table_put(slots, slot, (void *)table->all.count);
		}
	}
}

void plt_read(struct elf_file *file, struct symbol_table *table)
{
	static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	SCOPED(table_deinit) struct table slots = {};
	size_t named = 0;

	if (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		find_stubs(file, sections[i], &slots, table);
	name_stubs(file, ".rela.plt", &slots, table);
	name_stubs(file, ".rela.dyn", &slots, table);
	vector_each(stub, &table->all)
		if (*stub->name)
			table->all.items[named++] = *stub;
	table->all.count = named;
	symbol_table_sort(table);
}
