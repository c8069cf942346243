#include "symbols/elf/exports.h"

#define NAME_MAX_SIZE 256
#define CHAIN_MAX 4096

struct dynamic_symbols {
	const struct elf_file *file;
	GElf_Shdr symbols, strings, hashes;
};

static bool is_definition(const struct dynamic_symbols *table, u32 index, const char *name,
			  GElf_Sym *symbol)
{
	char stored[NAME_MAX_SIZE];
	size_t size = strlen(name) + 1;

	return size <= sizeof(stored) &&
	       elf_file_read(table->file, table->symbols.sh_addr + index * sizeof(*symbol), symbol,
			     sizeof(*symbol)) &&
	       symbol->st_shndx != SHN_UNDEF &&
	       elf_file_read(table->file, table->strings.sh_addr + symbol->st_name, stored, size) &&
	       !memcmp(stored, name, size);
}

/* The hash table is an array of 32-bit words; past its end they read as 0. */
static u32 hash_word(const struct dynamic_symbols *table, u64 index)
{
	u32 word;

	if (index >= table->hashes.sh_size / sizeof(word) ||
	    !elf_file_read(table->file, table->hashes.sh_addr + index * sizeof(word), &word,
			   sizeof(word)))
		return 0;
	return word;
}

/* After a header and a Bloom filter come the buckets, then a hash for each defined symbol. */
static bool find_by_gnu_hash(const struct dynamic_symbols *table, const char *name,
			     GElf_Sym *symbol)
{
	u32 hash = elf_gnu_hash(name), bucket_count = hash_word(table, 0);
	u32 first_symbol = hash_word(table, 1);
	u64 buckets = 4 + 2ULL * hash_word(table, 2);
	u32 index = bucket_count ? hash_word(table, buckets + hash % bucket_count) : 0;

	for (u32 steps = 0; index && index >= first_symbol && steps < CHAIN_MAX; steps++, index++) {
		u32 stored = hash_word(table, buckets + bucket_count + index - first_symbol);

		if ((stored | 1) == (hash | 1) && is_definition(table, index, name, symbol))
			return true;
		if (stored & 1)
			break;
	}
	return false;
}

/* After two counts come the buckets, then for each symbol the next one of its bucket. */
static bool find_by_sysv_hash(const struct dynamic_symbols *table, const char *name,
			      GElf_Sym *symbol)
{
	u64 bucket_count = hash_word(table, 0);
	u32 index = bucket_count ? hash_word(table, 2 + elf_hash(name) % bucket_count) : 0;

	for (u32 steps = 0; index && steps < CHAIN_MAX; steps++) {
		if (is_definition(table, index, name, symbol))
			return true;
		index = hash_word(table, 2 + bucket_count + index);
	}
	return false;
}

bool elf_file_export(const struct elf_file *file, const char *name, GElf_Sym *symbol)
{
	struct dynamic_symbols table = {file};
	GElf_Sym unwanted;

	if (file->header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    !elf_file_section(file, ".dynsym", &table.symbols) ||
	    !elf_file_section(file, ".dynstr", &table.strings))
		return false;
	if (elf_file_section(file, ".gnu.hash", &table.hashes))
		return find_by_gnu_hash(&table, name, symbol ?: &unwanted);
	return elf_file_section(file, ".hash", &table.hashes) &&
	       find_by_sysv_hash(&table, name, symbol ?: &unwanted);
}
