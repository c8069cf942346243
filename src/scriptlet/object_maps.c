#include "scriptlet/object_maps.h"

#include "base/cursor.h"
#include "base/text.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#define LEGACY_SECTION "maps"
#define MODERN_SECTION ".maps"

static bool holds_maps(const struct image_section *section)
{
	return section &&
	       (text_is(section->name, LEGACY_SECTION) || text_is(section->name, MODERN_SECTION));
}

/* Every legacy definition starts with the same four words. A fifth, if any, has the flags. */
static struct error *read_definition(struct object_map *map)
{
	struct cursor cursor =
		cursor_over(map->symbol->bytes, map->symbol->bytes ? map->symbol->size : 0);

	map->type = cursor_read(&cursor, u32);
	map->key_size = cursor_read(&cursor, u32);
	map->value_size = cursor_read(&cursor, u32);
	map->max_entries = cursor_read(&cursor, u32);
	if (cursor.overrun)
		return error_new("%s is in the section \"maps\", but is no struct bpf_map_def",
				 map->symbol->name);
	map->flags = cursor_read(&cursor, u32);
	return NULL;
}

/* The map that OFFSET in SECTION lies in, or NULL. */
static struct object_map *map_at(const struct scriptlet_object *object,
				 const struct image_section *section, u64 offset)
{
	vector_each(map, &object->maps)
		if (map->symbol->section == section &&
		    offset - map->symbol->offset < MAX(map->symbol->size, 1))
			return map;
	return NULL;
}

/* The section that RELOCATIONS apply to, or NULL if they are no such thing. */
static struct image_section *relocated_by(const struct image *image,
					  const struct image_section *relocations)
{
	if (relocations->header.sh_type != SHT_REL ||
	    relocations->header.sh_info >= image->sections.count)
		return NULL;
	return &image->sections.items[relocations->header.sh_info];
}

static const struct object_symbol *symbol_of(const struct image *image, Elf64_Rel relocation)
{
	u64 index = ELF64_R_SYM(relocation.r_info);

	return index < image->symbols.count ? &image->symbols.items[index] : NULL;
}

static struct error *index_reference(const struct scriptlet_object *object,
				     struct image_section *code, u64 offset,
				     const struct object_symbol *symbol)
{
	struct bpf_insn instruction;

	if (offset >= code->size || code->size - offset < 2 * sizeof(instruction))
		return error_new("a relocation lies outside its code");
	memcpy(&instruction, code->bytes + offset, sizeof(instruction));

	const struct object_map *map =
		map_at(object, symbol->section, symbol->offset + instruction.imm);

	if (!map || !instruction_is_wide(instruction))
		return error_new("a relocation in %s names no map", code->name);
	instruction.src_reg = BPF_PSEUDO_MAP_IDX;
	instruction.imm = (s32)(map - object->maps.items);
	memcpy(code->bytes + offset, &instruction, sizeof(instruction));
	return NULL;
}

/* Carries out the relocations that name maps, and takes them off the list. */
static struct error *index_references(struct scriptlet_object *object,
				      struct image_section *relocations, struct image_section *code)
{
	size_t kept = 0;

	for (struct cursor cursor = cursor_over(relocations->bytes, relocations->size);
	     cursor.left >= sizeof(Elf64_Rel);) {
		Elf64_Rel relocation = cursor_read(&cursor, Elf64_Rel);
		const struct object_symbol *symbol = symbol_of(&object->image, relocation);

		if (symbol && holds_maps(symbol->section)) {
			TRY(index_reference(object, code, relocation.r_offset, symbol));
		} else {
			memcpy(relocations->bytes + kept, &relocation, sizeof(relocation));
			kept += sizeof(relocation);
		}
	}
	relocations->size = relocations->header.sh_size = kept;
	if (!kept)
		relocations->header.sh_type = SHT_NULL;
	image_update(&object->image, relocations);
	return NULL;
}

/* Renames the section to "aps", here and in the BTF, which needs no room for a new string. */
static void hide_legacy_section(struct scriptlet_object *object, struct image_section *legacy)
{
	s32 id = object->btf ? btf__find_by_name_kind(object->btf, LEGACY_SECTION, BTF_KIND_DATASEC)
			     : 0;

	legacy->header.sh_name++;
	image_update(&object->image, legacy);
	if (id <= 0)
		return;

	u32 size;
	const u8 *raw = btf__raw_data(object->btf, &size);
	const struct btf_type *type = btf__type_by_id(object->btf, id);
	u32 name = type->name_off + 1;

	memcpy(image_section(&object->image, ".BTF")->bytes + ((const u8 *)type - raw), &name,
	       sizeof(name));
}

struct error *object_take_maps(struct scriptlet_object *object)
{
	struct image *image = &object->image;
	struct image_section *legacy = image_section(image, LEGACY_SECTION);

	vector_each(symbol, &image->symbols) {
		if (!holds_maps(symbol->section) || symbol->type == STT_SECTION)
			continue;

		struct object_map *map =
			vector_push(&object->maps, {symbol, symbol->section == legacy});

		if (map->is_legacy)
			TRY(read_definition(map));
	}
	vector_each(section, &image->sections) {
		struct image_section *code = relocated_by(image, section);

		if (code && code->header.sh_flags & SHF_EXECINSTR)
			TRY(index_references(object, section, code));
	}
	if (legacy)
		hide_legacy_section(object, legacy);
	return NULL;
}

/* Where the array `values` starts in a map's definition, which libbpf has found to have one. */
static u32 values_offset(const struct scriptlet_object *object, const struct object_map *map)
{
	u32 id = btf__resolve_type(object->btf, object_variable_type(object, map->symbol->name));
	const struct btf_type *type = btf__type_by_id(object->btf, id);

	return type && btf_is_struct(type) && btf_vlen(type)
		       ? btf_member_bit_offset(type, btf_vlen(type) - 1) / 8
		       : 0;
}

/* A relocation in the maps' own section puts a program or a map in a map. */
static struct error *add_member(struct scriptlet_object *object, const struct image_section *maps,
				Elf64_Rel relocation)
{
	const struct object_symbol *member = symbol_of(&object->image, relocation);
	struct object_map *map = map_at(object, maps, relocation.r_offset);

	if (!map || !member)
		return NULL;

	const struct object_map *inner = map_at(object, member->section, member->offset);

	if (inner &&
	    (inner->type == BPF_MAP_TYPE_RINGBUF || inner->type == BPF_MAP_TYPE_PERF_EVENT_ARRAY))
		return error_new("%s is inside the map %s, where weir cannot make it a channel",
				 member->name, map->symbol->name);
	vector_each(program, &object->programs) {
		if (!text_is(program->name, member->name))
			continue;

		u64 offset = relocation.r_offset - map->symbol->offset - values_offset(object, map);

		program->is_tail_target = true;
		vector_push(&map->targets,
			    {offset / sizeof(u64), program - object->programs.items});
	}
	return NULL;
}

struct error *object_describe_maps(struct scriptlet_object *object, const struct bpf_object *opened)
{
	vector_each(map, &object->maps) {
		if (map->is_legacy)
			continue;

		const struct bpf_map *found =
			bpf_object__find_map_by_name(opened, map->symbol->name);

		if (!found)
			return error_new("the map %s has no definition", map->symbol->name);
		map->type = bpf_map__type(found);
		map->key_size = bpf_map__key_size(found);
		map->value_size = bpf_map__value_size(found);
		map->max_entries = bpf_map__max_entries(found);
		map->key_type = bpf_map__btf_key_type_id(found);
		map->value_type = bpf_map__btf_value_type_id(found);
	}
	vector_each(section, &object->image.sections) {
		const struct image_section *maps = relocated_by(&object->image, section);
		struct cursor cursor = cursor_over(section->bytes, section->size);

		while (maps && text_is(maps->name, MODERN_SECTION) && cursor.left)
			TRY(add_member(object, maps, cursor_read(&cursor, Elf64_Rel)));
	}
	return NULL;
}
