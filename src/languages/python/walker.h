/*
 * The user-space side of bpf/python.bpf.c, one for a run. It tells the walk which programs are
 * Python, and keeps the code that the walk has sent.
 */
#pragma once

#include "abi/python.h"
#include "base/error.h"
#include "base/table.h"

/* What the codes may take. Beyond it the older half is forgotten, and sent again if it runs. */
#define PYTHON_CODES_MEMORY (32 * MIB)

struct python_code {
	u64 key;
	char *name;
	char *file; /* or NULL */
	u32 first_line;
	u32 lines_size;
	u8 *lines;
	struct table words; /* typed frames by position, for whoever names them */
};

struct python_walker;

/* It borrows the descriptors of the maps. *RESULT must be freed even after an error. */
struct error *python_walker_new(int executables, int pieces, int sent,
				struct python_walker **result);
void python_walker_free(struct python_walker *walker);

/* From now on, processes of the executable at PATH have their frames read as of version 3.MINOR. */
void python_walker_add(struct python_walker *walker, const char *path, u32 minor);
/*
 * The same if PATH leads to a file with a name like python3.12. That spares its processes the
 * moment without frames until their mappings are seen. A wrong guess is found out then.
 */
void python_walker_expect(struct python_walker *walker, const char *path);

/* Takes in what the walk has sent. It must be called often, and may free any code. */
void python_walker_poll(struct python_walker *walker);
/* NULL if KEY is not known. It may poll. */
struct python_code *python_walker_code(struct python_walker *walker, u64 key);
/* Remembers the typed frame of one position in CODE. */
void python_walker_keep_word(struct python_walker *walker, struct python_code *code, s32 position,
			     u64 word);
