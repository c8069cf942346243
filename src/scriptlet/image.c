#include "scriptlet/image.h"

#include "base/text.h"

#include <gelf.h>

DEFINE_AUTO(Elf *, elf_end)

static struct error *damaged(void)
{
	return error_new("it is cut short or damaged");
}

/* libelf may hand out a copy, and this must lie in the image. */
static const char *string_at(const struct image *image, size_t table, u64 offset)
{
	if (table >= image->sections.count)
		return "";

	const struct image_section *strings = &image->sections.items[table];

	if (!strings->bytes || offset >= strings->size || strings->bytes[strings->size - 1])
		return "";
	return (const char *)strings->bytes + offset;
}

static struct error *read_sections(struct image *image, Elf *elf, const GElf_Ehdr *header)
{
	if (!header->e_shnum || header->e_shentsize != sizeof(Elf64_Shdr))
		return damaged();
	for (size_t index = 0; index < header->e_shnum; index++) {
		struct image_section *section = vector_push(&image->sections, {});

		if (!gelf_getshdr(elf_getscn(elf, index), &section->header))
			return damaged();

		u64 offset = section->header.sh_offset, size = section->header.sh_size;

		if (section->header.sh_type == SHT_NOBITS)
			continue;
		if (offset > image->file.size || size > image->file.size - offset)
			return damaged();
		section->bytes = (u8 *)image->file.data + offset;
		section->size = size;
	}
	vector_each(section, &image->sections)
		section->name = string_at(image, header->e_shstrndx, section->header.sh_name);
	return NULL;
}

static void read_symbols(struct image *image, Elf *elf, size_t table)
{
	Elf_Data *data = elf_getdata(elf_getscn(elf, table), NULL);
	GElf_Sym entry;

	for (int index = 0; data && gelf_getsym(data, index, &entry); index++) {
		struct object_symbol symbol = {
			.name = string_at(image, image->sections.items[table].header.sh_link,
					  entry.st_name),
			.offset = entry.st_value,
			.size = entry.st_size,
			.type = GELF_ST_TYPE(entry.st_info),
		};

		if (entry.st_shndx && entry.st_shndx < image->sections.count)
			symbol.section = &image->sections.items[entry.st_shndx];
		if (symbol.section && symbol.section->bytes &&
		    symbol.offset <= symbol.section->size &&
		    symbol.size <= symbol.section->size - symbol.offset)
			symbol.bytes = symbol.section->bytes + symbol.offset;
		vector_push(&image->symbols, symbol);
	}
}

struct error *image_parse(struct image *image)
{
	elf_version(EV_CURRENT);

	AUTO(elf_end) Elf *elf = elf_memory(image->file.data, image->file.size);
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf, &header))
		return error_new("it is not an ELF object");
	if (header.e_ident[EI_DATA] != ELFDATA2LSB)
		return error_new("it is compiled for a big-endian machine");
	/* The first compilers for BPF left the machine out. */
	if ((header.e_machine != EM_BPF && header.e_machine != EM_NONE) ||
	    header.e_type != ET_REL || header.e_ident[EI_CLASS] != ELFCLASS64)
		return error_hint(error_new("it is not compiled for BPF"),
				  "make it with 'weir compile FILE.c -o FILE.o'");
	TRY(read_sections(image, elf, &header));
	for (size_t index = 0; index < image->sections.count && !image->symbols.count; index++)
		if (image->sections.items[index].header.sh_type == SHT_SYMTAB)
			read_symbols(image, elf, index);
	return NULL;
}

void image_deinit(struct image *image)
{
	buffer_deinit(&image->file);
	vector_deinit(&image->sections);
	vector_deinit(&image->symbols);
}

struct image_section *image_section(const struct image *image, const char *name)
{
	vector_each(section, &image->sections)
		if (text_is(section->name, name))
			return section;
	return NULL;
}

const struct object_symbol *image_variable(const struct image *image, const char *name)
{
	vector_each(symbol, &image->symbols)
		if (symbol->type == STT_OBJECT && symbol->section && text_is(symbol->name, name))
			return symbol;
	return NULL;
}

void image_update(struct image *image, const struct image_section *section)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)image->file.data;
	size_t index = section - image->sections.items;

	memcpy(image->file.data + header->e_shoff + index * sizeof(Elf64_Shdr), &section->header,
	       sizeof(Elf64_Shdr));
}
