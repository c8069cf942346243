#include "languages/javascript/layout.h"

#include "base/text.h"
#include "symbols/elf/exports.h"

#define KNOWN_VERSIONS "weir knows the ordinary builds of Node 18, 20, 22, 24 and 26, on x86-64"
#define INTERNAL "_ZN2v88internal"
#define UNCOMPRESSED_SMI_SHIFT 31

/* The bytes of an instruction. */
#define WIDE 0x48
#define MOV 0x8b
#define LEA 0x8d
#define FROM_REGISTER 0x80
#define FROM_PC 0x05
#define INSTRUCTION_SIZE 7

/* A line of Node keeps one V8 for all its life. V8's own description lacks half of these. */
/* clang-format off */
static const struct v8_offsets versions[] = {
	{
		.major = 10, .minor = 2, .node = 18, .function_shared = 24,
		.shared_name = 16, .shared_script = 32, .scope_locals = 32, .instructions = 128,
		.code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 40,
		.data_literals = 32, .data_shared = 64, .data_inlinings = 72,
	}, {
		.major = 11, .minor = 3, .node = 20, .function_shared = 24,
		.shared_name = 16, .shared_script = 32, .scope_locals = 32,
		.instructions = 16, .instructions_code = 8,
		.code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 56,
		.data_literals = 32, .data_shared = 64, .data_inlinings = 72,
	}, {
		.major = 12, .minor = 4, .node = 22, .function_shared = 32,
		.shared_name = 16, .shared_script = 32, .scope_locals = 32,
		.instructions = 32, .instructions_code = 8,
		.code_data = 8, .code_positions = 16, .code_flags = 48, .code_size = 52,
		.data_literals = 32, .data_shared = 64, .data_inlinings = 72,
	}, {
		.major = 13, .minor = 6, .node = 24, .function_shared = 32,
		.shared_name = 24, .shared_script = 40, .scope_start = 32, .scope_locals = 48,
		.instructions = 32, .instructions_code = 8,
		.code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56,
		.data_literals = 40, .data_shared = 72, .data_inlinings = 80,
	}, {
		.major = 14, .minor = 6, .node = 26, .function_shared = 32,
		.shared_name = 24, .shared_script = 40, .scope_start = 32, .scope_locals = 48,
		.instructions = 32, .instructions_code = 8,
		.code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56,
		.data_literals = 40, .data_shared = 72, .data_inlinings = 80,
	},
};
/* clang-format on */

/* The starts of mangled names, as the parameters change. */
static const char *const collector_functions[] = {
	INTERNAL "4Heap14CollectGarbage",
	INTERNAL "4Heap24PerformGarbageCollection",
	INTERNAL "18IncrementalMarking4Step",
	INTERNAL "18IncrementalMarking5Start",
	INTERNAL "17ConcurrentMarking3Run",
	INTERNAL "17ConcurrentMarking8RunMajor",
	INTERNAL "18ScavengerCollector7JobTask3Run",
	INTERNAL "7Sweeper17ParallelSweepPage",
	INTERNAL "7Sweeper12LocalSweeper17ParallelSweepPage",
};

/* An exported int, or 0. */
static u32 constant(const struct elf_file *file, const char *name)
{
	GElf_Sym symbol;
	u32 value;

	return elf_file_export(file, name, &symbol) &&
			       elf_file_read(file, symbol.st_value, &value, sizeof(value))
		       ? value
		       : 0;
}

bool v8_is_in(const struct elf_file *file)
{
	return elf_file_export(file, "v8dbg_off_fp_function", NULL);
}

static bool read_types(struct v8_layout *layout, const struct elf_file *file)
{
	struct v8_types *types = &layout->types;

	*types = (struct v8_types){
		.bytecode = constant(file, "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE"),
		.code = constant(file, "v8dbg_type_Code__CODE_TYPE"),
		.instructions =
			constant(file, "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE"),
		.scope = constant(file, "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE"),
		.script = constant(file, "v8dbg_type_Script__SCRIPT_TYPE"),
		.shared =
			constant(file, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
		.baseline_kind = constant(file, "v8dbg_CodeKindBaseline"),
	};
	if (!layout->at.instructions_code)
		types->instructions = types->code;
	return types->bytecode && types->code && types->instructions && types->scope &&
	       types->script && types->shared && types->baseline_kind;
}

/*
 * Where a variable is, which depends on the build: its offset in an isolate, or its address in the
 * file. A getter's last use of one is `OPCODE DISTANCE(%base), %rax`.
 */
static u64 variable_of(const struct elf_file *file, const struct symbol *getter, u8 opcode)
{
	u8 code[128];
	u32 size = MIN(getter->size, sizeof(code));
	u64 place = 0;

	if (!elf_file_read(file, getter->address, code, size))
		return 0;
	for (u32 at = 0; at + INSTRUCTION_SIZE <= size; at++) {
		s32 distance;

		if (code[at] != WIDE || code[at + 1] != opcode)
			continue;
		memcpy(&distance, code + at + 3, sizeof(distance));
		if ((code[at + 2] & 0xf8) == FROM_REGISTER)
			place = distance;
		else if (code[at + 2] == FROM_PC)
			place = getter->address + at + INSTRUCTION_SIZE + distance;
	}
	return place;
}

static void find_functions(struct v8_layout *layout, const struct vm_image *image)
{
	struct elf_file *file = image->file;

	file->stays_offline = true;
	vector_each(symbol, &elf_file_functions(file)->all) {
		if (text_is(symbol->name, "_ZNK2v88internal7Isolate18embedded_blob_codeEv"))
			layout->builtins = variable_of(file, symbol, MOV);
		if (!text_after(symbol->name, INTERNAL))
			continue;
		if (text_is(symbol->name, INTERNAL "7Isolate23CurrentEmbeddedBlobCodeEv"))
			layout->original_builtins = image->bias + variable_of(file, symbol, MOV);
		if (text_is(symbol->name, INTERNAL "7Isolate23GetCurrentLongTaskStatsEv"))
			layout->collection_clock = variable_of(file, symbol, LEA);
		for (size_t i = 0; i < ARRAY_SIZE(collector_functions); i++)
			if (text_after(symbol->name, collector_functions[i]))
				vector_push(&layout->collector,
					    {image->bias + symbol->address, symbol->size});
	}
}

static void find_text(struct v8_layout *layout, const struct vm_image *image)
{
	u64 start = ~0ULL, end = 0;

	vector_each(segment, &image->file->segments) {
		start = MIN(start, segment->p_vaddr);
		end = MAX(end, segment->p_vaddr + segment->p_memsz);
	}
	layout->text = (struct v8_span){image->bias + start, end - start};
}

/* What keeps weir from reading this build, or NULL. */
static const char *read_build(struct v8_layout *layout, const struct vm_image *image)
{
	if (image->file->header.e_machine != EM_X86_64)
		return " on this processor";
	if (constant(image->file, "v8dbg_SmiShiftSize") != UNCOMPRESSED_SMI_SHIFT)
		return " with compressed pointers";
	if (!layout->at.node || !read_types(layout, image->file))
		return "";
	find_functions(layout, image);
	find_text(layout, image);
	return layout->collection_clock && layout->builtins && layout->original_builtins
		       ? NULL
		       : " without its symbols";
}

struct error *v8_layout_init(struct v8_layout *layout, const struct vm_image *image)
{
	u32 major = constant(image->file, INTERNAL "7Version6major_E");
	u32 minor = constant(image->file, INTERNAL "7Version6minor_E");

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].major == major && versions[i].minor == minor)
			layout->at = versions[i];

	const char *obstacle = read_build(layout, image);

	if (!obstacle)
		return NULL;
	return error_hint(error_new("V8 %u.%u%s gets only native frames", major, minor, obstacle),
			  KNOWN_VERSIONS "; others need --perf-basic-prof");
}

void v8_layout_deinit(struct v8_layout *layout)
{
	vector_deinit(&layout->collector);
}
