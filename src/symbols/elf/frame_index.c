#include "symbols/elf/frame_index.h"

#include "base/cursor.h"

/* .eh_frame_hdr is sorted by function, and each function's entry in .eh_frame has its size. */
struct frame_index {
	u64 address; /* that the offsets count from */
	const u8 *pairs;
	size_t count;
};

struct pair {
	s32 function, description;
};

static struct frame_index index_of(const struct elf_file *file)
{
	/* The version, and the encodings that every linker uses: all numbers have 32 bits. */
	static const u8 usual[] = {1, 0x1b, 0x03, 0x3b};
	GElf_Shdr header;
	const Elf_Data *data = elf_section_data(elf_file_section(file, ".eh_frame_hdr", &header));
	struct cursor cursor = data ? cursor_over(data->d_buf, data->d_size) : (struct cursor){};
	const u8 *start = cursor_take(&cursor, sizeof(usual) + 2 * sizeof(u32));

	if (!start || memcmp(start, usual, sizeof(usual)) != 0)
		return (struct frame_index){};
	return (struct frame_index){header.sh_addr, cursor.at, cursor.left / sizeof(struct pair)};
}

static struct pair pair_at(const struct frame_index *index, size_t number)
{
	struct pair pair;

	memcpy(&pair, index->pairs + number * sizeof(pair), sizeof(pair));
	return pair;
}

static u32 size_described_at(const struct elf_file *file, u64 address)
{
	struct {
		u32 length, common, start, size;
	} entry;

	return elf_file_read(file, address, &entry, sizeof(entry)) ? entry.size : 0;
}

static size_t first_pair_after(const struct frame_index *index, u64 address)
{
	size_t after = 0;

	for (size_t end = index->count; after < end;) {
		size_t middle = after + (end - after) / 2;

		if (index->address + pair_at(index, middle).function <= address)
			after = middle + 1;
		else
			end = middle;
	}
	return after;
}

u64 frame_index_start(const struct elf_file *file, u64 address)
{
	struct frame_index index = index_of(file);
	size_t after = first_pair_after(&index, address);

	return after ? index.address + pair_at(&index, after - 1).function : 0;
}

struct code_extent frame_index_from(const struct elf_file *file, u64 address)
{
	struct frame_index index = index_of(file);
	size_t after = first_pair_after(&index, address);

	for (size_t i = after - !!after; i <= after && i < index.count; i++) {
		struct pair pair = pair_at(&index, i);
		u64 start = index.address + pair.function;
		u64 end = start + size_described_at(file, index.address + pair.description);

		if (end > address)
			return (struct code_extent){start, end};
	}
	return (struct code_extent){};
}
