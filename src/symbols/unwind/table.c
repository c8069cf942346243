#include "symbols/unwind/table.h"

#include "base/log.h"
#include "base/text.h"
#include "symbols/elf/go_table.h"

struct unwind_table {
	const struct objects *objects;
	const struct object *object;
	struct interner *rules;
	struct table by_offset;

	struct elf_file *file; /* NULL for generated code, and if it cannot be found */
	const struct go_table *go;
	Dwarf_CFI *eh_frame;
	size_t eh_frame_size;
	struct elf_file *file_for_dwarf;
	Dwarf_CFI *debug_frame;
	bool sought_debug_frame;
};

static struct elf_file *open_object(const struct unwind_table *table)
{
	struct elf_file *file = NULL;
	AUTO(error_free) struct error *error = object_open(table->objects, table->object, &file);

	if (error)
		log_detail("cannot unwind through %s: %s", table->object->path, error->message);
	else
		file->stays_offline = true;
	return file;
}

/* libdw reads these whole, by section or by segment, whatever size they claim. */
static bool has_sane_eh_frame(const struct elf_file *file)
{
	GElf_Shdr header;

	if (elf_file_section(file, ".eh_frame_hdr", &header) && header.sh_size > ELF_SECTION_MAX)
		return false;
	return elf_section_data(elf_file_section(file, ".eh_frame", NULL));
}

struct unwind_table *unwind_table_new(const struct objects *objects, const struct object *object,
				      struct interner *rules)
{
	struct unwind_table *table = NEW(struct unwind_table, objects, object, rules);

	if (object->kind != OBJECT_ANONYMOUS)
		table->file = open_object(table);
	if (table->file && has_sane_eh_frame(table->file)) {
		table->eh_frame = dwarf_getcfi_elf(table->file->elf);
		table->eh_frame_size = elf_file_sections_size(table->file, ".eh_frame");
	}
	if (table->file)
		table->go = elf_file_go_table(table->file);
	elf_file_close(table->file);
	return table;
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	dwarf_cfi_end(table->eh_frame);
	elf_file_free(table->file);
	elf_file_free(table->file_for_dwarf);
	table_deinit(&table->by_offset);
	free(table);
}

size_t unwind_table_memory(const struct unwind_table *table)
{
	if (!table)
		return 0;
	return table->eh_frame_size + table->by_offset.capacity * sizeof(struct table_entry) +
	       elf_file_memory(table->file) + elf_file_memory(table->file_for_dwarf);
}

/* Few files need it, and it comes only with all of their DWARF. */
static Dwarf_CFI *debug_frame_of(struct unwind_table *table)
{
	if (table->sought_debug_frame)
		return table->debug_frame;
	table->sought_debug_frame = true;

	AUTO(elf_file_free) struct elf_file *file = open_object(table);
	struct elf_file *holder = file;

	if (holder && !elf_file_section(holder, ".debug_frame", NULL))
		holder = elf_file_debug_file(file);
	if (holder && elf_file_section(holder, ".debug_frame", NULL)) {
		table->debug_frame = dwarf_getcfi(elf_file_dwarf(file));
		elf_file_close(file);
		table->file_for_dwarf = TAKE(file);
	}
	return table->debug_frame;
}

static bool is_in_section(const struct elf_file *file, const char *name, u64 address, u64 *offset)
{
	GElf_Shdr header;

	if (!elf_file_section(file, name, &header))
		return false;
	*offset = address - header.sh_addr;
	return *offset < header.sh_size;
}

/* How many words lie on the return address in a PLT, for which lld writes no rules; or -1. */
static int pushed_in_plt(const struct elf_file *file, const struct machine *machine, u64 address)
{
	u64 at;

	if (is_in_section(file, ".plt.sec", address, &at) ||
	    is_in_section(file, ".plt.got", address, &at) ||
	    is_in_section(file, ".iplt", address, &at))
		return 0;
	if (!is_in_section(file, ".plt", address, &at))
		return -1;
	if (machine->link)
		return at && at < 32 ? 2 : 0;
	/* A stub pushes its number and jumps to the first entry, which pushes one more word. */
	return at < 16 ? 1 + (at >= 6) : at % 16 >= 11;
}

static const struct rule *rule_by_code(const struct unwind_table *table,
				       const struct unwind_state *state, u64 pc)
{
	const struct machine *machine = state->machine;
	int pushed = pushed_in_plt(table->file, machine, pc);

	if (pushed >= 0)
		return rule_for_no_frame(machine, pushed, table->rules);

	AUTO(elf_file_free) struct elf_file *file = open_object(table);
	u8 around[2 * LANDMARK_SIZE], *here = around + LANDMARK_SIZE;

	if (!file || !elf_file_read(file, pc - LANDMARK_SIZE, around, sizeof(around)))
		return NULL;
	/* While the kernel returns from a signal, the pc is just past that code and its rules. */
	for (const u8 *code = state->is_return ? here : around; code <= here; code++) {
		const struct landmark *landmark = machine_landmark(machine, code);

		if (landmark && landmark->returns_from_signal && code + landmark->size >= here)
			return rule_for_signal_frame(machine, table->rules);
		if (landmark && code == here && !state->is_return)
			return landmark->follows_clone
				       ? rule_after_clone(machine, table->rules)
				       : rule_for_no_frame(machine, landmark->pushed, table->rules);
	}
	return NULL;
}

/* Go's scheduler starts afresh in mcall, on a stack of its own. */
static const struct rule *rule_in_go(const struct unwind_table *table,
				     const struct machine *machine,
				     const struct go_function *function, u64 address)
{
	bool is_outermost = function->is_outermost || text_is(function->name, "runtime.mcall");

	if (function->switches_stack && !is_outermost)
		return NULL;
	return rule_for_go_frame(machine, go_frame_size(table->go, function, address), is_outermost,
				 table->rules);
}

static const struct rule *find_rule(struct unwind_table *table, const struct unwind_state *state,
				    u64 offset)
{
	const struct machine *machine = state->machine;
	struct go_function function;
	u64 address;

	if (!elf_file_address_of(table->file, offset - state->is_return, &address))
		return NULL;
	if (table->go && go_function_at(table->go, address, &function))
		return rule_in_go(table, machine, &function, address);

	const struct rule *rule = rule_from_table(table->eh_frame, address, machine, table->rules);

	if (!rule)
		rule = rule_from_table(debug_frame_of(table), address, machine, table->rules);
	return rule ?: rule_by_code(table, state, address + state->is_return);
}

const struct rule *unwind_table_rule(struct unwind_table *table, const struct unwind_state *state,
				     u64 offset)
{
	if (!table->file)
		return rule_for_frame_pointer(state->machine, table->rules);

	u64 key = offset << 2 | (state->machine->word_size == 4) << 1 | state->is_return;
	const struct rule *rule = table_get(&table->by_offset, key);

	if (!rule) {
		rule = find_rule(table, state, offset)
			       ?: rule_for_frame_pointer(state->machine, table->rules);
		table_put(&table->by_offset, key, (void *)rule);
	}
	return rule;
}
