/* The versions of CPython that weir can read, and how to tell which a file holds. */
#pragma once

#include "abi/python.h"
#include "symbols/elf/file.h"

#define PYTHON_EVALUATOR "_PyEval_EvalFrameDefault"

/* NULL for a version of Python 3 that is not known. */
const struct python_layout *python_layout(u32 minor);

/* The version as sys.hexversion has it; only its first two parts for 3.10. */
struct error *python_identify(const struct elf_file *file, u32 *version);

static inline u32 python_minor(u32 version)
{
	return version >> 16 & 0xff;
}
