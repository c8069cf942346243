#include "symbols/elf/go_table.h"

#include "base/cursor.h"
#include "base/intern.h"
#include "base/text.h"

#include <stdio.h>

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define HEADER_MAX 256
#define LAST_TREE_MAX MIB /* nothing says where the last tree of inlined calls ends */
#define NESTING_MAX 64
#define NONE UINT32_MAX

#define FLAG_OUTERMOST 1
#define FLAG_SWITCHES_STACK 2
#define INLINE_INDEXES 2 /* among a function's tables of values by address */
#define INLINE_TREE 3	 /* among its other data */

struct slice {
	u64 address, count, capacity;
};

struct module_end {
	u64 types, end_types, constants, function_data;
};

/* The start of the runtime's moduledata, which leads to all else. */
struct module {
	u64 header;
	struct slice names, units, files, steps, functions, index;
	u64 buckets, first_pc, end_pc, text, end_text;
	u64 data[4], bss, end_bss;
	union {
		struct {
			u64 skipped[5];
			struct module_end end;
		} before_1_20;
		struct {
			u64 skipped[7];
			struct module_end end;
		};
	};
};

struct header {
	u32 magic;
	u8 padding[2], quantum, pointer_size;
};

struct index_entry {
	u32 entry, function;
};

struct function_record {
	u32 entry, name, arguments, defer_return, sizes, files, lines, table_count, unit;
};

struct function_tail {
	u8 kind, flags, padding, data_count;
};

static struct cursor cursor_from(struct bytes bytes, u64 offset)
{
	struct cursor cursor = cursor_over(bytes.data, bytes.size);

	cursor_take(&cursor, offset);
	return cursor;
}

static u32 word_at(struct bytes bytes, u64 index)
{
	struct cursor cursor = cursor_from(bytes, index * sizeof(u32));
	u32 word = cursor_read(&cursor, u32);

	return cursor.overrun ? NONE : word;
}

/* Tables of strings end with a NUL, or are empty. */
static const char *string_at(struct bytes strings, u32 offset)
{
	return offset < strings.size && strings.data[offset] ? (const char *)strings.data + offset
							     : NULL;
}

static u32 read_varint(struct cursor *cursor)
{
	u32 value = 0;

	for (int shift = 0; shift < 32; shift += 7) {
		u8 byte = cursor_read(cursor, u8);

		value |= (u32)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return value;
}

/* A stretch of a function's addresses that have one value. */
struct run {
	struct cursor steps;
	u64 start, end;
	u32 value;
	bool has_begun;
};

static struct run run_before(const struct go_table *table, const struct go_function *function,
			     u32 offset)
{
	return (struct run){cursor_from(table->steps, offset ?: NONE), .end = function->entry,
			    .value = NONE};
}

static bool run_next(const struct go_table *table, struct run *run)
{
	u32 change = read_varint(&run->steps);

	if (!change && run->has_begun)
		return false;
	run->has_begun = true;
	run->value += -(change & 1) ^ change >> 1;
	run->start = run->end;
	run->end += (u64)read_varint(&run->steps) * table->quantum;
	return !run->steps.overrun && run->end > run->start;
}

static u32 value_at(const struct go_table *table, const struct go_function *function, u32 offset,
		    u64 address)
{
	for (struct run run = run_before(table, function, offset); run_next(table, &run);)
		if (address < run.end)
			return run.value;
	return NONE;
}

size_t go_function_count(const struct go_table *table)
{
	return MAX(table->index.size / sizeof(struct index_entry), 1U) - 1;
}

static u64 entry_of(const struct go_table *table, size_t index)
{
	return table->text + word_at(table->index, 2 * index);
}

bool go_function_get(const struct go_table *table, size_t index, struct go_function *function)
{
	struct cursor cursor = cursor_from(table->functions, word_at(table->index, 2 * index + 1));
	struct function_record record = cursor_read(&cursor, struct function_record);

	cursor_take(&cursor, table->is_before_1_20 ? 0 : sizeof(u32)); /* its first line */

	struct function_tail tail = cursor_read(&cursor, struct function_tail);
	struct bytes tables = {cursor_take_array(&cursor, record.table_count, sizeof(u32)),
			       record.table_count * sizeof(u32)};
	struct bytes data = {cursor_take_array(&cursor, tail.data_count, sizeof(u32)),
			     tail.data_count * sizeof(u32)};

	if (cursor.overrun || index >= go_function_count(table))
		return false;
	*function = (struct go_function){
		.name = string_at(table->names, record.name),
		.entry = entry_of(table, index),
		.end = entry_of(table, index + 1),
		.is_outermost = tail.flags & FLAG_OUTERMOST,
		.switches_stack = tail.flags & FLAG_SWITCHES_STACK,
		.sizes = record.sizes,
		.files = record.files,
		.lines = record.lines,
		.unit = record.unit,
		.inline_indexes = word_at(tables, INLINE_INDEXES),
		.inline_tree = word_at(data, INLINE_TREE),
	};
	return function->name && function->entry == table->text + record.entry &&
	       function->entry < function->end;
}

s32 go_frame_size(const struct go_table *table, const struct go_function *function, u64 address)
{
	return (s32)value_at(table, function, function->sizes, address);
}

/* C code may lie between two Go functions, and has no frame size. */
bool go_function_at(const struct go_table *table, u64 address, struct go_function *function)
{
	size_t after = 0;

	for (size_t end = go_function_count(table); after < end;) {
		size_t middle = after + (end - after) / 2;

		if (entry_of(table, middle) <= address)
			after = middle + 1;
		else
			end = middle;
	}
	return after && go_function_get(table, after - 1, function) && address < function->end &&
	       go_frame_size(table, function, address) >= 0;
}

static struct go_place place_at(const struct go_table *table, const struct go_function *function,
				u64 address)
{
	u32 file = value_at(table, function, function->files, address);
	u32 line = value_at(table, function, function->lines, address);

	if (file == NONE || line == NONE)
		return (struct go_place){function->name};
	return (struct go_place){
		function->name,
		string_at(table->files, word_at(table->units, (u64)function->unit + file)), line};
}

static bool is_generated(const struct go_table *table, const struct go_function *function)
{
	return text_is(place_at(table, function, function->entry).file ?: "", "<autogenerated>");
}

bool go_function_named(const struct go_table *table, const char *name, struct go_function *function)
{
	for (size_t i = 0; i < go_function_count(table); i++)
		if (go_function_get(table, i, function) && text_is(function->name, name) &&
		    !is_generated(table, function))
			return true;
	return false;
}

struct inlined_call {
	u32 index; /* in its function's tree */
	const char *name;
	u64 site; /* an address that stands for the call, in its caller */
};

static bool inlined_call_at(const struct go_table *table, const struct go_function *function,
			    u64 address, struct inlined_call *call)
{
	call->index = value_at(table, function, function->inline_indexes, address);
	if (call->index == NONE || function->inline_tree == NONE)
		return false;

	u64 name = function->inline_tree / sizeof(u32) +
		   (table->is_before_1_20 ? call->index * 5ULL + 3 : call->index * 4ULL + 1);

	call->name = string_at(table->names, word_at(table->inlined, name));
	call->site = function->entry + word_at(table->inlined, name + 1);
	return call->name && call->site < function->end;
}

size_t go_places(const struct go_table *table, const struct go_function *function, u64 address,
		 struct go_place *places, size_t room)
{
	struct inlined_call call;
	size_t count = 0;

	for (int depth = 0; depth < NESTING_MAX && inlined_call_at(table, function, address, &call);
	     depth++, address = call.site) {
		if (count + 1 == room)
			continue;
		places[count] = place_at(table, function, address);
		places[count++].function = call.name;
	}
	places[count] = place_at(table, function, address);
	return count + 1;
}

/* Functions of a hostile file could share one long table, so all together get one budget. */
static bool spend(u64 *steps_left)
{
	return *steps_left && (*steps_left)--;
}

void go_each_inlined(const struct go_table *table,
		     void (*visit)(void *context, const char *name, u64 address), void *context)
{
	struct go_function function;
	u64 steps_left = 4 * table->steps.size;

	for (size_t i = 0; i < go_function_count(table); i++) {
		SCOPED(table_deinit) struct table seen = {};
		struct inlined_call call;

		if (!go_function_get(table, i, &function))
			continue;
		for (struct run run = run_before(table, &function, function.inline_indexes);
		     run_next(table, &run) && run.start < function.end && spend(&steps_left);) {
			if (run.value == NONE || table_get(&seen, run.value))
				continue;
			for (u64 at = run.start; inlined_call_at(table, &function, at, &call) &&
						 !table_put(&seen, call.index, &seen);
			     at = call.site)
				visit(context, call.name, run.start);
		}
	}
}

/* The table's own end includes the padding before the next function. */
static u32 code_size(const struct go_table *table, const struct go_function *function,
		     u64 *steps_left)
{
	struct run run = run_before(table, function, function->sizes);

	while (run.end < function->end && spend(steps_left) && run_next(table, &run))
		;
	return MIN(run.end, function->end) - function->entry;
}

/* A function has the same name as its adapter between calling conventions, which is left out. */
void go_add_symbols(const struct go_table *table, struct symbol_table *symbols)
{
	SCOPED(table_deinit) struct table names = {};
	struct go_function function;
	u64 steps_left = 16 * (table->steps.size + table->index.size);

	for (int wants_generated = 0; wants_generated <= 1; wants_generated++) {
		for (size_t i = 0; i < go_function_count(table); i++) {
			if (!go_function_get(table, i, &function) ||
			    is_generated(table, &function) != wants_generated)
				continue;

			u64 hash = hash_bytes(function.name, strnlen(function.name, KIB));
			bool is_adapter = table_put(&names, hash, &names) && wants_generated;
			u32 size = code_size(table, &function, &steps_left);

			if (size && !is_adapter)
				vector_push(&symbols->all, {function.entry, function.name,
							    .size = size, .is_local = true});
		}
	}
}

bool file_is_go(const struct elf_file *file)
{
	return elf_file_section(file, ".go.buildinfo", NULL) ||
	       elf_file_section(file, ".gopclntab", NULL);
}

static void read_version(const struct elf_file *file, struct go_table *table)
{
	const Elf_Data *data = elf_section_data(elf_file_section(file, ".go.buildinfo", NULL));

	if (!data)
		return;

	struct cursor cursor = cursor_from((struct bytes){data->d_buf, data->d_size}, 32);
	u32 length = read_varint(&cursor);
	const char *text = cursor_take(&cursor, length);

	if (text)
		snprintf(table->version, sizeof(table->version), "%.*s", (int)length, text);

	const char *minor = text_after(table->version, "go1.");

	table->minor = minor ? strtoul(minor, NULL, 10) : 0;
}

/* lld leaves the pointers of a position-independent program to its relocations. */
u64 *go_read_data(const struct elf_file *file, u64 address, u64 size)
{
	AUTO_FREE u64 *words = size && size <= ELF_SECTION_MAX ? xmalloc(size) : NULL;

	if (!words || !elf_file_read(file, address, words, size))
		return NULL;

	Elf_Data *data = elf_section_data(elf_file_section(file, ".rela.dyn", NULL));
	GElf_Rela relocation;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
		u64 index = (relocation.r_offset - address) / sizeof(u64);

		if (index < size / sizeof(u64) && !GELF_R_SYM(relocation.r_info))
			words[index] = relocation.r_addend;
	}
	return TAKE(words);
}

static bool is_module(const struct elf_file *file, const struct module *module,
		      struct header *header)
{
	return module->names.address - module->header - 1 < HEADER_MAX && module->names.count &&
	       module->names.count == module->names.capacity &&
	       elf_file_read(file, module->header, header, sizeof(*header)) &&
	       (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) &&
	       header->pointer_size == sizeof(u64);
}

/* A stripped program has no name for it, and a linked-in library no section for its tables. */
static bool find_module(const struct elf_file *file, struct module *module, struct header *header)
{
	GElf_Shdr section;

	if (!elf_file_section(file, ".go.module", &section) &&
	    !elf_file_section(file, ".noptrdata", &section))
		return false;

	AUTO_FREE u64 *words = go_read_data(file, section.sh_addr, section.sh_size);

	for (size_t i = 0; words && i * sizeof(u64) + sizeof(*module) <= section.sh_size; i++) {
		if (is_module(file, (const struct module *)&words[i], header)) {
			memcpy(module, &words[i], sizeof(*module));
			return true;
		}
	}
	return false;
}

/* Up to SIZE bytes, as far as the segment goes. *MEMORY must be freed. */
static struct bytes read_bytes(const struct elf_file *file, u64 address, u64 size, void **memory)
{
	vector_each(segment, &file->segments) {
		if (address - segment->p_vaddr >= segment->p_filesz)
			continue;
		size = MIN(size, segment->p_vaddr + segment->p_filesz - address);
		if (size && size <= ELF_SECTION_MAX &&
		    elf_file_read(file, address, *memory = xmalloc(size), size))
			return (struct bytes){*memory, size};
		break;
	}
	return (struct bytes){};
}

static struct bytes part_of(struct bytes all, u64 base, struct slice slice, size_t item_size)
{
	struct cursor cursor = cursor_from(all, slice.address - base);
	u64 size = MIN(MIN(slice.count, all.size) * item_size, cursor.left);

	return (struct bytes){cursor.at, size};
}

static struct bytes whole_strings(struct bytes strings)
{
	while (strings.size && strings.data[strings.size - 1])
		strings.size--;
	return strings;
}

static void read_inlined(const struct elf_file *file, u64 address, struct go_table *table)
{
	struct go_function function;
	u64 last_tree = 0;

	for (size_t i = 0; i < go_function_count(table); i++)
		if (go_function_get(table, i, &function) && function.inline_tree != NONE)
			last_tree = MAX(last_tree, function.inline_tree);
	table->inlined = read_bytes(file, address, last_tree + LAST_TREE_MAX, &table->memory[1]);
}

struct go_table *go_table_read(const struct elf_file *file)
{
	struct module module;
	struct header header;

	if (!file_is_go(file) || !find_module(file, &module, &header))
		return NULL;

	struct go_table *table = NEW(
		struct go_table, .text = module.text, .bss = module.bss, .end_bss = module.end_bss,
		.is_before_1_20 = header.magic == MAGIC_1_18, .quantum = header.quantum);
	struct module_end end = table->is_before_1_20 ? module.before_1_20.end : module.end;
	u64 base = module.header;
	struct bytes all =
		read_bytes(file, base, module.functions.address + module.functions.count - base,
			   table->memory);

	table->types = end.types;
	table->end_types = end.end_types;
	table->names = whole_strings(part_of(all, base, module.names, 1));
	table->units = part_of(all, base, module.units, sizeof(u32));
	table->files = whole_strings(part_of(all, base, module.files, 1));
	table->steps = part_of(all, base, module.steps, 1);
	table->functions = part_of(all, base, module.functions, 1);
	table->index = part_of(all, base, module.index, sizeof(struct index_entry));
	/* Code that a linker has spread over several sections is not where the entries say. */
	if (entry_of(table, go_function_count(table)) != module.end_pc) {
		go_table_free(table);
		return NULL;
	}
	read_version(file, table);
	if (table->minor <= GO_NEWEST)
		read_inlined(file, end.function_data, table);
	return table;
}

void go_table_free(struct go_table *table)
{
	if (!table)
		return;
	free(table->memory[0]);
	free(table->memory[1]);
	free(table);
}
