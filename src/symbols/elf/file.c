#include "symbols/elf/file.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/go_table.h"

#include <elfutils/libdwelf.h>

#define NOTES_MAX (64 * KIB)
#define SECTIONS_MAX 0x40000

/* libelf allocates for every section as it opens a file, and a header can claim billions. */
static bool has_too_many_sections(int fd, const void *image, size_t size)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header = {};
	u64 count = 0;

	if (image)
		memcpy(&header, image, MIN(size, sizeof(header)));
	else if (pread(fd, &header, sizeof(header), 0) < 0)
		return false;

	bool wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
	u64 table = wide ? header.wide.e_shoff : header.narrow.e_shoff;
	u64 count_at = wide ? offsetof(Elf64_Shdr, sh_size) : offsetof(Elf32_Shdr, sh_size);

	if (!table || (wide ? header.wide.e_shnum : header.narrow.e_shnum))
		return false;
	return image || pread(fd, &count, wide ? 8 : 4, table + count_at) < 0 ||
	       count > SECTIONS_MAX;
}

static void seek_build_id(struct elf_file *file, u64 offset, u64 size)
{
	if (file->build_id.size || size > NOTES_MAX)
		return;

	Elf_Data *notes = elf_getdata_rawchunk(file->elf, offset, size, ELF_T_BYTE);

	if (notes)
		file->build_id = build_id_in_notes(notes->d_buf, notes->d_size);
}

static struct error *read_headers(struct elf_file *file, size_t image_size)
{
	elf_version(EV_CURRENT);
	if (!has_too_many_sections(file->fd, file->image, image_size))
		file->elf = file->image ? elf_memory(file->image, image_size)
					: elf_begin(file->fd, ELF_C_READ, NULL);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header))
		return error_new("%s is not an ELF file", file->path);
	if (file->header.e_ident[EI_DATA] != ELFDATA2LSB || file->header.e_phnum == PN_XNUM)
		return error_new("%s is not a program for a machine like this", file->path);

	GElf_Phdr segment;
	GElf_Shdr notes;

	for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD)
			vector_push(&file->segments, segment);
		else if (segment.p_type == PT_NOTE && i < 64)
			seek_build_id(file, segment.p_offset, segment.p_filesz);
	}
	if (!file->build_id.size && (elf_file_section(file, ".note.gnu.build-id", &notes) ||
				     elf_file_section(file, ".notes", &notes)))
		seek_build_id(file, notes.sh_offset, notes.sh_size);
	return NULL;
}

struct error *elf_file_open(const char *path, struct elf_file **opened)
{
	AUTO(elf_file_free)
	struct elf_file *file = NEW(struct elf_file, .path = xstrdup(path), .fd = -1);

	TRY(file_open_regular(path, &file->fd));
	TRY(read_headers(file, 0));
	*opened = TAKE(file);
	return NULL;
}

struct error *elf_file_from_memory(const char *name, void *image, size_t size,
				   struct elf_file **opened)
{
	AUTO(elf_file_free)
	struct elf_file *file =
		NEW(struct elf_file, .path = xstrdup(name), .fd = -1, .image = image);

	TRY(read_headers(file, size));
	*opened = TAKE(file);
	return NULL;
}

void elf_file_close(struct elf_file *file)
{
	if (!file || file->fd < 0)
		return;
	elf_file_close(file->debug_file);
	elf_file_close(file->shared_debug_file);
	elf_cntl(file->elf, ELF_C_FDDONE);
	close(TAKE_FD(file->fd));
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	dwarf_end(file->dwarf);
	go_table_free(file->go_table);
	elf_file_free(file->debug_file);
	elf_file_free(file->shared_debug_file);
	elf_file_free(file->mini_debug_file);
	symbol_table_deinit(&file->functions);
	vector_deinit(&file->segments);
	elf_end(file->elf);
	cleanup_descriptor(&file->fd);
	free(file->image);
	free(file->path);
	free(file);
}

bool elf_file_offset_of(const struct elf_file *file, u64 address, u64 *offset)
{
	vector_each(segment, &file->segments) {
		if (address - segment->p_vaddr < segment->p_filesz) {
			*offset = address - segment->p_vaddr + segment->p_offset;
			return true;
		}
	}
	return false;
}

bool elf_file_address_of(const struct elf_file *file, u64 offset, u64 *address)
{
	vector_each(segment, &file->segments) {
		if (offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool elf_file_read(const struct elf_file *file, u64 address, void *bytes, size_t size)
{
	size_t image_size;
	u64 offset;

	if (!elf_file_offset_of(file, address, &offset))
		return false;
	if (!file->image)
		return pread(file->fd, bytes, size, offset) == (ssize_t)size;
	if (!elf_rawfile(file->elf, &image_size) || offset > image_size ||
	    size > image_size - offset)
		return false;
	memcpy(bytes, (const u8 *)file->image + offset, size);
	return true;
}

Elf_Data *elf_section_data(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_size > ELF_SECTION_MAX)
		return NULL;

	Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf && data->d_size ? data : NULL;
}

const char *elf_file_string(const struct elf_file *file, size_t table, size_t offset)
{
	Elf_Data *data = elf_section_data(elf_getscn(file->elf, table));

	if (!data || offset >= data->d_size || ((const char *)data->d_buf)[data->d_size - 1])
		return NULL;
	return (const char *)data->d_buf + offset;
}

static const char *section_name(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names) || !gelf_getshdr(section, header))
		return "";
	return elf_file_string(file, names, header->sh_name) ?: "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	GElf_Shdr unwanted;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (text_is(section_name(file, section, header ?: &unwanted), name))
			return section;
	return NULL;
}

/* The memory that libdw would take, as it reads and inflates all debug sections at once. */
static u64 dwarf_size(const struct elf_file *file)
{
	u64 total = 0;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		GElf_Chdr packing;
		const char *name = section_name(file, section, &header);

		if (!strstr(name, "debug") || header.sh_type == SHT_NOBITS)
			continue;

		u64 size = header.sh_size;

		if (size <= ELF_DWARF_MAX && text_after(name, ".zdebug"))
			size = dwelf_scn_gnu_compressed_size(section);
		else if (size <= ELF_DWARF_MAX && header.sh_flags & SHF_COMPRESSED)
			size = gelf_getchdr(section, &packing) ? packing.ch_size : 0;
		total += MIN(size, ELF_DWARF_MAX + 1);
	}
	return total;
}

/*
 * dwz moves what several files have in common to one more. Left to itself, libdw would open
 * whatever path the link names, be it a FIFO.
 */
static bool join_shared_dwarf(struct elf_file *file)
{
	struct build_id id = {};
	const void *id_bytes;
	const char *path;
	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(file->dwarf, &path, &id_bytes);

	if (id_size <= 0)
		return true;
	id.size = MIN(id_size, BUILD_ID_MAX);
	memcpy(id.bytes, id_bytes, id.size);

	struct elf_file *shared = file->shared_debug_file = debug_file_shared(file, path, &id);

	if (!shared || elf_file_section(shared, ".gnu_debugaltlink", NULL))
		return false;
	shared->sought_debug_file = true;
	dwarf_setalt(file->dwarf, elf_file_dwarf(shared));
	return shared->dwarf;
}

static Dwarf *own_dwarf(struct elf_file *file)
{
	if (file->read_dwarf)
		return file->dwarf;
	file->read_dwarf = true;

	u64 size = dwarf_size(file);

	if (!size)
		return NULL;
	if (size > ELF_DWARF_MAX) {
		log_warning("%s has too much debug information to read", file->path);
		return NULL;
	}
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (file->dwarf && !join_shared_dwarf(file)) {
		log_detail("%s lacks the file that its .gnu_debugaltlink names", file->path);
		dwarf_end(TAKE(file->dwarf));
	}
	return file->dwarf;
}

Dwarf *elf_file_dwarf(struct elf_file *file)
{
	bool has_own = elf_file_section(file, ".debug_info", NULL) ||
		       elf_file_section(file, ".zdebug_info", NULL);

	if (!has_own && elf_file_debug_file(file))
		return own_dwarf(file->debug_file);
	return own_dwarf(file);
}

const struct go_table *elf_file_go_table(struct elf_file *file)
{
	if (!file->read_go_table)
		file->go_table = go_table_read(file);
	file->read_go_table = true;
	return file->go_table;
}

struct elf_file *elf_file_debug_file(struct elf_file *file)
{
	if (!file->sought_debug_file)
		file->debug_file = debug_file_find(file);
	file->sought_debug_file = true;
	return file->debug_file;
}

u64 elf_file_sections_size(const struct elf_file *file, const char *prefix)
{
	size_t names = 0;
	u64 size = 0;

	elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    text_after(elf_file_string(file, names, header.sh_name) ?: "", prefix))
			size += MIN(header.sh_size, ELF_SECTION_MAX);
	}
	return size;
}

/* A function's entry and its name, in the file's tables and in weir's. */
#define SYMBOL_MEMORY 128

size_t elf_file_memory(const struct elf_file *file)
{
	if (!file)
		return 0;
	return file->functions.all.count * SYMBOL_MEMORY +
	       (file->dwarf ? elf_file_sections_size(file, ".debug_") : 0) +
	       (file->go_table ? elf_file_sections_size(file, ".gopclntab") : 0) +
	       (file->debug_file && file->debug_file->dwarf
			? elf_file_sections_size(file->debug_file, ".debug_")
			: 0);
}
