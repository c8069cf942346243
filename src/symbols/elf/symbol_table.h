/* Functions by address, whether of an ELF file, the kernel or a JIT. Zeroed, a table is empty. */
#pragma once

#include "base/vector.h"

struct symbol {
	u64 address;
	const char *name;    /* as the linker has it: mangled, and without a version */
	const char *version; /* "GLIBC_2.14", or in the kernel the module's name; or NULL */
	u32 size;
	bool size_is_guessed : 1; /* none was given, so it reaches to the next symbol at most */
	bool is_ifunc : 1;	  /* the address is that of a resolver, which picks the code */
	bool is_old_version : 1;  /* name@VERSION, which no newly linked program calls */
	bool is_local : 1;
};

/* Once sorted: by address, with the best-known name first among those of one address. */
struct symbol_table {
	VECTOR(struct symbol) all;
	string_vector texts;
	size_t text_used; /* of the last of `texts` */
};

void symbol_table_deinit(struct symbol_table *table);

/* A copy of LENGTH bytes of TEXT that lasts as long as the table. */
const char *symbol_table_keep(struct symbol_table *table, const char *text, size_t length);
/* Sorts, drops repeats, and cuts guessed sizes short at the next symbol. */
void symbol_table_sort(struct symbol_table *table);

/* The function that holds ADDRESS, or NULL. */
const struct symbol *symbol_table_at(const struct symbol_table *table, u64 address);
/* The first one called NAME, or NULL. This looks at every symbol. */
const struct symbol *symbol_table_named(const struct symbol_table *table, const char *name);
