/* The functions of an ELF file, gathered from all its symbol tables. */
#include "base/table.h"
#include "base/text.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/frame_index.h"
#include "symbols/elf/go_table.h"

#define VERSION_IS_HIDDEN 0x8000

struct versions {
	Elf_Data *of_symbols;
	struct table names; /* by number */
};

static void versions_deinit(struct versions *versions)
{
	table_deinit(&versions->names);
}

static void read_versions(const struct elf_file *file, struct versions *versions)
{
	GElf_Shdr header;
	Elf_Data *data = elf_section_data(elf_file_section(file, ".gnu.version_d", &header));
	GElf_Verdef version = {.vd_next = 1};
	GElf_Verdaux first;

	versions->of_symbols = elf_section_data(elf_file_section(file, ".gnu.version", NULL));
	for (u64 at = 0; data && version.vd_next && at < data->d_size; at += version.vd_next) {
		if (!gelf_getverdef(data, at, &version) ||
		    !gelf_getverdaux(data, at + version.vd_aux, &first))
			break;

		const char *name = elf_file_string(file, header.sh_link, first.vda_name);

		if (name && !(version.vd_flags & VER_FLG_BASE))
			table_put(&versions->names, version.vd_ndx, (void *)name);
	}
}

/* .dynsym keeps versions in a table beside it, and .symtab in the names, as in "open@@V2". */
static void set_version(struct symbol_table *table, struct symbol *symbol,
			const struct versions *versions, int index)
{
	const char *mark = strchr(symbol->name, '@');
	GElf_Versym number;

	if (versions->of_symbols && gelf_getversym(versions->of_symbols, index, &number)) {
		symbol->version = table_get(&versions->names, number & ~VERSION_IS_HIDDEN);
		symbol->is_old_version = number & VERSION_IS_HIDDEN;
	} else if (mark && mark > symbol->name && mark - symbol->name < (ssize_t)KIB) {
		symbol->is_old_version = mark[1] != '@';
		symbol->version = mark + 1 + !symbol->is_old_version;
		symbol->name = symbol_table_keep(table, symbol->name, mark - symbol->name);
	}
}

/* Assembly code often has no types, but "$x" and the like only mark what follows as code. */
static bool names_code(const GElf_Sym *entry, const char *name)
{
	int type = GELF_ST_TYPE(entry->st_info);

	return type == STT_FUNC || type == STT_GNU_IFUNC ||
	       (type == STT_NOTYPE && *name != '$' && *name != '.');
}

/* The bytes from the symbol to the end of its section, if that holds code; else 0. */
static u64 code_after(const struct elf_file *file, const GElf_Sym *entry)
{
	GElf_Shdr section;

	if (!gelf_getshdr(elf_getscn(file->elf, entry->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) ||
	    entry->st_value - section.sh_addr >= section.sh_size)
		return 0;
	return section.sh_addr + section.sh_size - entry->st_value;
}

static bool add_functions(struct symbol_table *table, const struct elf_file *file,
			  const char *section)
{
	SCOPED(versions_deinit) struct versions versions = {};
	GElf_Shdr header;
	Elf_Data *data = file ? elf_section_data(elf_file_section(file, section, &header)) : NULL;
	GElf_Sym entry;

	if (!data)
		return false;
	if (header.sh_type == SHT_DYNSYM)
		read_versions(file, &versions);
	for (int i = 0; gelf_getsym(data, i, &entry); i++) {
		const char *name = elf_file_string(file, header.sh_link, entry.st_name);
		u64 room = name && *name && names_code(&entry, name) ? code_after(file, &entry) : 0;

		if (!room)
			continue;

		struct symbol symbol = {
			.address = entry.st_value,
			.name = name,
			.size = MIN(entry.st_size ?: room, UINT32_MAX),
			.size_is_guessed = !entry.st_size,
			.is_ifunc = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC,
			.is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL,
		};

		set_version(table, &symbol, &versions, i);
		vector_push(&table->all, symbol);
	}
	return true;
}

/* A name without a size must not spread over the stripped functions that follow it. */
static void bound_by_frame_index(struct elf_file *file)
{
	vector_each(symbol, &file->functions.all) {
		if (!symbol->size_is_guessed || !symbol->size)
			continue;

		struct code_extent next = frame_index_from(file, symbol->address);
		u64 end = next.start > symbol->address ? next.start : next.end;

		if (end)
			symbol->size = MIN(symbol->size, end - symbol->address);
	}
}

const struct symbol_table *elf_file_functions(struct elf_file *file)
{
	struct symbol_table *table = &file->functions;

	if (file->read_functions)
		return table;
	file->read_functions = true;
	add_functions(table, file, ".dynsym");
	if (!add_functions(table, file, ".symtab") &&
	    !add_functions(table, elf_file_debug_file(file), ".symtab")) {
		file->mini_debug_file = debug_file_embedded(file);
		add_functions(table, file->mini_debug_file, ".symtab");
		if (elf_file_go_table(file))
			go_add_symbols(file->go_table, table);
	}
	symbol_table_sort(table);
	bound_by_frame_index(file);
	return table;
}
