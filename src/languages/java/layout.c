#include "languages/java/layout.h"

#include "base/text.h"
#include "symbols/elf/exports.h"

#define ENTRIES_MAX 4096
#define NAME_SIZE 64
#define MISSING (~0ULL)

/* The header of the counters and that of each one, whose format is the same in every version. */
#define COUNTERS_FIRST 24
#define COUNTERS_COUNT 28
struct counter_header {
	u32 size, name, vector_length, kind, data;
};

struct wanted {
	const char *type;
	const char *field; /* "" for the size of the type */
	size_t to;
	u8 first, last; /* the versions that have it; 0 for no bound */
};

#define TO(member) offsetof(struct hotspot_layout, member)

static const struct wanted wanted[] = {
	{"Abstract_VM_Version", "_vm_major_version", TO(statics.major_version)},
	{"Abstract_VM_Version", "_s_vm_release", TO(statics.release)},
	{"StubRoutines", "_call_stub_return_address", TO(statics.call_stub_return)},
	{"CodeCache", "_heaps", TO(statics.code_heaps)},
	{"Universe", "_collectedHeap", TO(statics.java_heap)},
	{"PerfMemory", "_prologue", TO(statics.counters)},
	{"JVMFlag", "flags", TO(statics.flags)},
	{"JVMFlag", "numFlags", TO(statics.flag_count)},
	{"GrowableArrayBase", "_len", TO(array.length)},
	{"GrowableArray<int>", "_data", TO(array.data)},
	{"CodeHeap", "_memory", TO(heap.memory)},
	{"CodeHeap", "_segmap", TO(heap.segment_map)},
	{"CodeHeap", "_log2_segment_size", TO(heap.segment_bits)},
	{"VirtualSpace", "_low_boundary", TO(heap.low)},
	{"VirtualSpace", "_high_boundary", TO(heap.high)},
	{"HeapBlock", "", TO(heap.block_size)},
	{"HeapBlock::Header", "_used", TO(heap.block_is_used)},
	{"CodeBlob", "_name", TO(blob.name)},
	{"CodeBlob", "_size", TO(blob.size)},
	{"CodeBlob", "_code_begin", TO(blob.code), .last = 21},
	{"CodeBlob", "_code_offset", TO(blob.code), .first = 25},
	{"CodeBlob", "_frame_complete_offset", TO(blob.frame_complete)},
	{"CodeBlob", "_frame_size", TO(blob.frame_size)},
	{"CodeBlob", "_relocation_size", TO(blob.relocation_size), .first = 25},
	{"CodeBlob", "_mutable_data", TO(blob.mutable_data), .first = 25},
	{"CodeBlob", "_mutable_data_size", TO(blob.mutable_size), .first = 25},
	{"nmethod", "", TO(nmethod.size)},
	{"CompiledMethod", "_method", TO(nmethod.method), .last = 21},
	{"nmethod", "_method", TO(nmethod.method), .first = 25},
	{"nmethod", "_compile_id", TO(nmethod.id)},
	{"nmethod", "_state", TO(nmethod.state)},
	{"nmethod", "_verified_entry_point", TO(nmethod.entry), .last = 21},
	{"nmethod", "_verified_entry_offset", TO(nmethod.entry), .first = 25},
	{"nmethod", "_orig_pc_offset", TO(nmethod.original_pc)},
	{"nmethod", "_metadata_offset", TO(nmethod.metadata), .last = 21},
	{"CompiledMethod", "_scopes_data_begin", TO(nmethod.scopes), .last = 21},
	{"nmethod", "_scopes_data_offset", TO(nmethod.scopes), .first = 25},
	{"nmethod", "_scopes_pcs_offset", TO(nmethod.places)},
	{"nmethod", "_dependencies_offset", TO(nmethod.places_end), .last = 21},
	{"nmethod", "_immutable_data", TO(nmethod.immutable_data), .first = 25},
	{"nmethod", "_immutable_data_size", TO(nmethod.immutable_size), .first = 25},
	{"Method", "_constMethod", TO(method.body)},
	{"ConstMethod", "", TO(method.body_header_size)},
	{"ConstMethod", "_constMethod_size", TO(method.body_size)},
	{"ConstMethod", "_constants", TO(method.pool)},
	{"ConstMethod", "_flags", TO(method.flags), .last = 17},
	{"ConstMethod", "_flags._flags", TO(method.flags), .first = 21},
	{"ConstMethod", "_code_size", TO(method.code_size)},
	{"ConstMethod", "_name_index", TO(method.name_index)},
	{"ConstantPool", "", TO(pool.header_size)},
	{"ConstantPool", "_pool_holder", TO(pool.holder)},
	{"ConstantPool", "_source_file_name_index", TO(pool.file_index)},
	{"Symbol", "_length", TO(symbol.length)},
	{"Symbol", "_body", TO(symbol.text)},
	{"JVMFlag", "", TO(flag.size)},
	{"JVMFlag", "_name", TO(flag.name)},
	{"JVMFlag", "_addr", TO(flag.address)},
	{"Klass", "_name", TO(class_name)},
	{"CollectedHeap", "_total_collections", TO(collections)},
};

static u64 *value_of(struct hotspot_layout *layout, const struct wanted *row)
{
	return (u64 *)((char *)layout + row->to);
}

static bool find_export(const struct vm_image *image, const char *suffix, u64 *address)
{
	AUTO_FREE char *name = xasprintf("gHotSpotVM%s", suffix);
	GElf_Sym symbol;

	if (!elf_file_export(image->file, name, &symbol))
		return false;
	*address = symbol.st_value + image->bias;
	return true;
}

bool hotspot_exports_find(struct hotspot_exports *exports, const struct vm_image *image)
{
	struct hotspot_table *fields = &exports->fields, *types = &exports->types;

	*exports = (struct hotspot_exports){};
	return find_export(image, "Structs", &fields->entries) &&
	       find_export(image, "StructEntryArrayStride", &fields->stride) &&
	       find_export(image, "StructEntryTypeNameOffset", &fields->type_name) &&
	       find_export(image, "StructEntryFieldNameOffset", &fields->field_name) &&
	       find_export(image, "StructEntryOffsetOffset", &fields->value) &&
	       find_export(image, "StructEntryAddressOffset", &fields->address) &&
	       find_export(image, "Types", &types->entries) &&
	       find_export(image, "TypeEntryArrayStride", &types->stride) &&
	       find_export(image, "TypeEntryTypeNameOffset", &types->type_name) &&
	       find_export(image, "TypeEntrySizeOffset", &types->value);
}

/* The member of ENTRY whose offset is in VARIABLE; 0 if the table has no such member. */
static u64 read_member(const struct vm *vm, u64 entry, u64 variable)
{
	u64 offset = vm_value(vm, variable, u64);

	return variable ? vm_value(vm, entry + offset, u64) : 0;
}

static void read_table(struct hotspot_layout *layout, const struct vm *vm,
		       const struct hotspot_table *table)
{
	u64 entry = vm_value(vm, table->entries, u64), stride = vm_value(vm, table->stride, u64);

	for (u32 i = 0; i < ENTRIES_MAX; i++, entry += stride) {
		u64 type_name = read_member(vm, entry, table->type_name);
		char type[NAME_SIZE], field[NAME_SIZE];

		if (!type_name)
			break;
		vm_read_string(vm, type_name, type, sizeof(type));
		*field = '\0';
		if (table->field_name &&
		    !vm_read_string(vm, read_member(vm, entry, table->field_name), field,
				    sizeof(field)))
			continue;
		for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++)
			if (text_is(row->type, type) && text_is(row->field, field))
				*value_of(layout, row) =
					read_member(vm, entry, table->address)
						?: read_member(vm, entry, table->value);
	}
}

static void read_tables(struct hotspot_layout *layout, const struct vm *vm,
			const struct hotspot_exports *exports)
{
	for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++)
		*value_of(layout, row) = MISSING;
	read_table(layout, vm, &exports->fields);
	read_table(layout, vm, &exports->types);
}

struct error *hotspot_layout_read(struct hotspot_layout *layout, const struct vm *vm,
				  const struct hotspot_exports *exports)
{
	if (!vm_value(vm, layout->statics.call_stub_return, u64))
		read_tables(layout, vm, exports);
	if (!vm_value(vm, layout->statics.call_stub_return, u64) ||
	    !vm_value(vm, layout->statics.java_heap, u64))
		return NULL;
	/* What was read before the VM was seen to have started may have been half filled. */
	read_tables(layout, vm, exports);

	u32 version = vm_value(vm, layout->statics.major_version, u32);

	if (version != 17 && version != 21 && version != 25)
		return error_hint(error_new("the methods of Java %u have no names", version),
				  "weir knows HotSpot 17, 21 and 25");
	for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++)
		if (*value_of(layout, row) == MISSING && version >= row->first &&
		    version <= (row->last ?: version))
			return error_new(
				"the methods of this Java %u have no names, as it does not "
				"describe %s::%s",
				version, row->type, row->field);
	layout->version = version;
	return NULL;
}

static bool has_name(const struct vm *vm, u64 address, const char *name)
{
	char found[NAME_SIZE];

	return vm_read_string(vm, address, found, sizeof(found)) && text_is(found, name);
}

bool hotspot_flag(const struct hotspot_layout *layout, const struct vm *vm, const char *name)
{
	u64 flag = vm_value(vm, layout->statics.flags, u64);
	u64 count = vm_value(vm, layout->statics.flag_count, u64);

	for (u64 i = 0; i < MIN(count, ENTRIES_MAX); i++, flag += layout->flag.size)
		if (has_name(vm, vm_value(vm, flag + layout->flag.name, u64), name)) {
			u64 address = vm_value(vm, flag + layout->flag.address, u64);

			return vm_value(vm, address, u8);
		}
	return false;
}

u64 hotspot_counter(const struct hotspot_layout *layout, const struct vm *vm, const char *name)
{
	u64 counters = vm_value(vm, layout->statics.counters, u64);
	u64 counter = counters + vm_value(vm, counters + COUNTERS_FIRST, u32);
	u32 count = vm_value(vm, counters + COUNTERS_COUNT, u32);

	for (u32 i = 0; i < MIN(count, ENTRIES_MAX); i++) {
		struct counter_header header = vm_value(vm, counter, struct counter_header);

		if (has_name(vm, counter + header.name, name))
			return counter + header.data;
		counter += header.size;
	}
	return 0;
}
