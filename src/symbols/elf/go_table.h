/*
 * The tables by which a Go program prints its own stacks. Stripping leaves them, so they give
 * names, lines, inlined calls and frame sizes for any 64-bit program from Go 1.18 on. Every offset
 * in them is checked, and no lookup takes longer than one pass over them for each inlined call.
 */
#pragma once

#include "symbols/elf/file.h"

#define GO_NEWEST 26 /* a later release may have moved what is only found by its position */

struct go_table {
	u32 minor; /* 21 for Go 1.21; 0 if the file does not say */
	char version[32];
	u64 text;	  /* the address that entries count from */
	u64 bss, end_bss; /* the runtime's variables */
	u64 types, end_types;

	/* Private. */
	bool is_before_1_20;
	u8 quantum; /* what instructions' sizes are a multiple of */
	struct bytes index, functions, names, units, files, steps, inlined;
	void *memory[2];
};

/* A function with code of its own. */
struct go_function {
	const char *name;
	u64 entry, end;
	bool is_outermost;
	bool switches_stack; /* so its frame has no known size */

	/* Private. */
	u32 sizes, files, lines, unit, inline_indexes, inline_tree;
};

/* Its strings belong to the table. */
struct go_place {
	const char *function;
	const char *file; /* or NULL */
	u32 line;
};

/* Quick: by the names of its sections. */
bool file_is_go(const struct elf_file *file);
/* NULL if FILE has no table that can be read. It does not need FILE afterwards. */
struct go_table *go_table_read(const struct elf_file *file);
void go_table_free(struct go_table *table);

/* SIZE bytes of FILE as they are once it is loaded, less its bias; or NULL. To be freed. */
u64 *go_read_data(const struct elf_file *file, u64 address, u64 size);

size_t go_function_count(const struct go_table *table);
/* These three return false if there is no such function. */
bool go_function_get(const struct go_table *table, size_t index, struct go_function *function);
bool go_function_at(const struct go_table *table, u64 address, struct go_function *function);
bool go_function_named(const struct go_table *table, const char *name,
		       struct go_function *function);

/* How far the function has moved the stack pointer at ADDRESS; negative if that is not known. */
s32 go_frame_size(const struct go_table *table, const struct go_function *function, u64 address);
/* Fills up to ROOM places: the inlined functions, innermost first, then FUNCTION. At least 1. */
size_t go_places(const struct go_table *table, const struct go_function *function, u64 address,
		 struct go_place *places, size_t room);

/* Calls VISIT with the first address of each inlined call in the program. */
void go_each_inlined(const struct go_table *table,
		     void (*visit)(void *context, const char *name, u64 address), void *context);
/* Appends the functions to SYMBOLS, with names that last as long as TABLE. */
void go_add_symbols(const struct go_table *table, struct symbol_table *symbols);
