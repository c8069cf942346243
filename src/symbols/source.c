#include "symbols/source.h"

#include "symbols/elf/split_dwarf.h"

#include <dwarf.h>

#define NESTING_MAX 200

void source_index_deinit(struct source_index *index)
{
	ranges_deinit(&index->units);
	ranges_deinit(&index->functions);
	table_deinit(&index->indexed_units);
}

static void add_ranges(struct ranges *ranges, Dwarf_Die *entry)
{
	Dwarf_Addr base, start, end;

	/* What the linker has discarded is left at address 0 or 1. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
		if (start > 1)
			ranges_put(ranges, (struct range){start, end, dwarf_dieoffset(entry)});
}

static bool entry_at(Dwarf *dwarf, const struct ranges *ranges, u64 address, Dwarf_Die *entry)
{
	const struct range *range = ranges_at(ranges, address);

	return range && dwarf_offdie(dwarf, range->value, entry);
}

/* libdw's own search needs .debug_aranges, which clang does not write. */
static bool unit_at(struct source_index *index, u64 address, Dwarf_Die *unit)
{
	for (Dwarf_CU *next = NULL; !index->has_units && !dwarf_get_units(index->dwarf, next, &next,
									  NULL, NULL, unit, NULL);)
		if (unit->addr)
			add_ranges(&index->units, unit);
	index->has_units = true;
	return entry_at(index->dwarf, &index->units, address, unit);
}

static void index_functions(struct source_index *index, Dwarf_Die *parent, int depth)
{
	Dwarf_Die child;

	for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_subprogram)
			add_ranges(&index->functions, &child);
		if (tag != DW_TAG_inlined_subroutine && depth < NESTING_MAX)
			index_functions(index, &child, depth + 1);
	}
}

/* Moves SCOPE to the block or the inlined call within it that holds ADDRESS. */
static bool descend(Dwarf_Die *scope, u64 address)
{
	Dwarf_Die child;

	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(&child, address) > 0) {
			*scope = child;
			return true;
		}
	}
	return false;
}

/* Outermost first. */
static size_t inlined_calls(struct source_index *index, Dwarf_Die *unit, u64 address,
			    Dwarf_Die *calls)
{
	Dwarf_Die scope = *unit;
	size_t count = 0;

	if (!split_dwarf_follow(index->file, &scope))
		return 0;
	if (!table_put(&index->indexed_units, dwarf_dieoffset(unit), index))
		index_functions(index, &scope, 0);
	if (!entry_at(dwarf_cu_getdwarf(scope.cu), &index->functions, address, &scope))
		return 0;
	while (count < INLINE_DEPTH_MAX - 1 && descend(&scope, address))
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			calls[count++] = scope;
	return count;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

/* In C a linkage name is an alias for the assembler, such as __GI_memcpy, and no help. */
static const char *function_name(Dwarf_Die *call)
{
	const char *linked =
		text_of(call, DW_AT_linkage_name) ?: text_of(call, DW_AT_MIPS_linkage_name);

	if (linked && linked[0] == '_' && (linked[1] == 'Z' || linked[1] == 'R'))
		return linked;
	return text_of(call, DW_AT_name) ?: linked;
}

static void set_call_site(struct source_place *place, Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word file, line;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) ||
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return;
	place->file = dwarf_filesrc(files, file, NULL, NULL);
	place->line = line;
}

static void set_line(struct source_place *place, Dwarf_Die *unit, u64 address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line;

	if (row && !dwarf_lineno(row, &line) && line) {
		place->file = dwarf_linesrc(row, NULL, NULL);
		place->line = line;
	}
}

size_t source_at(struct source_index *index, u64 address, bool with_lines,
		 struct source_place places[static INLINE_DEPTH_MAX])
{
	Dwarf_Die unit, calls[INLINE_DEPTH_MAX];

	places[0] = (struct source_place){};
	if (!index->dwarf || !unit_at(index, address, &unit))
		return 1;

	size_t count = inlined_calls(index, &unit, address, calls);

	places[0].folder = text_of(&unit, DW_AT_comp_dir);
	if (with_lines)
		set_line(&places[0], &unit, address);
	for (size_t i = 0; i < count; i++) {
		Dwarf_Die *call = &calls[count - 1 - i];

		places[i].function = function_name(call);
		places[i + 1] = (struct source_place){.folder = places[0].folder};
		if (with_lines)
			set_call_site(&places[i + 1], &unit, call);
	}
	return count + 1;
}
