#include "languages/python/versions.h"

#include "symbols/elf/exports.h"

#define RELEASE_CANDIDATE 0xc0
#define KNOWN_VERSIONS "weir knows the ordinary builds of 3.10 to 3.15, on x86-64"

/* From each version's headers. CPython keeps them the same in all its patch releases. */
/* clang-format off */
static const struct python_layout layouts[] = {
	{
		.minor = 10, .grouping = PYTHON_FRAME_EACH, .counts_instructions = true,
		.thread_id = 176, .thread_frame = 24, .thread_cframe = 48, .cframe_previous = 8,
		.frame_size = 104, .frame_code = 32, .frame_previous = 24, .frame_position = 96,
		.frame_locals = 352,
		.code_name = 112, .code_file = 104, .code_first_line = 40, .code_lines = 120,
		.code_size = 176, .ascii_data = 48, .compact_data = 72,
		.interpreter_collecting = 816, .interpreter_gil = 16, .gil_offset = 352,
	}, {
		.minor = 11, .grouping = PYTHON_FLAGGED,
		.thread_id = 152, .thread_cframe = 56, .cframe_frame = 8, .cframe_previous = 16,
		.frame_size = 72, .frame_code = 32, .frame_previous = 48, .frame_position = 56,
		.frame_mark = 68, .frame_locals = 72,
		.code_name = 128, .code_file = 112, .code_first_line = 72, .code_lines = 136,
		.code_size = 184, .ascii_data = 48, .compact_data = 72, .type_keys = 872,
		.interpreter_collecting = 848, .interpreter_gil = 40, .gil_offset = 360,
	}, {
		.minor = 12, .grouping = PYTHON_ENTRY_FRAME,
		.thread_id = 136, .thread_cframe = 56, .cframe_frame = 0,
		.frame_size = 72, .frame_code = 0, .frame_previous = 8, .frame_position = 56,
		.frame_mark = 70, .frame_locals = 72,
		.code_name = 128, .code_file = 112, .code_first_line = 68, .code_lines = 136,
		.code_size = 192, .ascii_data = 40, .compact_data = 56, .type_keys = 880,
		.interpreter_collecting = 312, .interpreter_gil = 384,
	}, {
		.minor = 13, .grouping = PYTHON_ENTRY_FRAME,
		.thread_id = 152, .thread_frame = 72,
		.frame_size = 72, .frame_code = 0, .frame_previous = 8, .frame_position = 56,
		.frame_mark = 70, .frame_locals = 72,
		.code_name = 128, .code_file = 112, .code_first_line = 68, .code_lines = 136,
		.code_size = 200, .ascii_data = 40, .compact_data = 56, .type_keys = 880,
		.interpreter_collecting = 7600, .interpreter_gil = 16,
	}, {
		.minor = 14, .grouping = PYTHON_ENTRY_FRAME,
		.thread_id = 152, .thread_frame = 72,
		.frame_size = 80, .frame_code = 0, .frame_previous = 8, .frame_position = 56,
		.frame_mark = 74, .frame_locals = 80,
		.code_name = 128, .code_file = 112, .code_first_line = 68, .code_lines = 136,
		.code_size = 208, .ascii_data = 40, .compact_data = 56, .type_keys = 880,
		.interpreter_collecting = 7600, .interpreter_gil = 16,
	}, {
		.minor = 15, .grouping = PYTHON_ENTRY_FRAME, .is_thread_local = true,
		.thread_id = 176, .thread_frame = 72,
		.frame_size = 80, .frame_code = 0, .frame_previous = 8, .frame_position = 56,
		.frame_mark = 74, .frame_locals = 80,
		.code_name = 128, .code_file = 112, .code_first_line = 68, .code_lines = 136,
		.code_size = 208, .ascii_data = 40, .compact_data = 56, .type_keys = 888,
		.interpreter_collecting = 7512, .interpreter_gil = 16,
	},
};
/* clang-format on */

const struct python_layout *python_layout(u32 minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].minor == minor)
			return &layouts[i];
	return NULL;
}

/* Py_Version came with 3.11, and Py_NewRef with 3.10. 0 for anything older. */
static u32 read_version(const struct elf_file *file)
{
	GElf_Sym symbol;
	u32 version;

	if (elf_file_export(file, "Py_Version", &symbol))
		return elf_file_read(file, symbol.st_value, &version, sizeof(version)) ? version
										       : 0;
	return elf_file_export(file, "Py_NewRef", NULL) ? 0x030a00f0 : 0;
}

/* What sets the build apart, if its structs are not the usual ones. */
static const char *oddity_of(const struct elf_file *file, u32 version)
{
	if (file->header.e_machine != EM_X86_64)
		return " on this processor";
	if (elf_file_export(file, "_Py_DecRefShared", NULL))
		return " without the GIL";
	if (elf_file_export(file, "_Py_NegativeRefcount", NULL))
		return " in a debug build";
	return (version & 0xff) < RELEASE_CANDIDATE ? " before its release" : NULL;
}

struct error *python_identify(const struct elf_file *file, u32 *version)
{
	*version = read_version(file);
	if (!*version)
		return error_hint(error_new("Python before 3.10 gets only native frames"),
				  KNOWN_VERSIONS);

	const char *oddity = oddity_of(file, *version);

	if (oddity || *version >> 24 != 3 || !python_layout(python_minor(*version)))
		return error_hint(error_new("Python %u.%u%s gets only native frames",
					    *version >> 24, python_minor(*version), oddity ?: ""),
				  KNOWN_VERSIONS);
	return NULL;
}
