/* Private to probe/: what a program's DWARF says of its functions and types. */
#pragma once

#include "probe/signature.h"
#include "symbols/elf/file.h"

/* A function that the compiler has copied into its callers. */
struct inlined_function {
	const char *name; /* as the linker would have it, if DWARF says so */
	VECTOR(Dwarf_Die) copies;
};

typedef VECTOR(struct inlined_function *) inlined_vector;

/* Reads through all of the file's DWARF once. Types go into POOL. */
struct debug_info *debug_info_new(struct pool *pool, struct elf_file *file);
void debug_info_free(struct debug_info *info);

/* NAME is "struct request", "request_t" and so on. NULL if there is none. */
const struct type *debug_info_type(struct debug_info *info, const char *name);

bool debug_info_enumerator(const struct debug_info *info, const char *name, s64 *value);

const inlined_vector *debug_info_inlined(const struct debug_info *info);

/* Fills SIGNATURE, if DWARF has it, with the parameters where they are at the function's entry. */
void debug_info_signature(struct debug_info *info, u64 address, bool is_clone,
			  const struct convention *convention, struct signature *signature);
/* The same for an inlined copy. Returns the address at which it starts, or 0. */
u64 debug_info_inlined_signature(struct debug_info *info, Dwarf_Die *copy,
				 const struct convention *convention, struct signature *signature);

/* The type that OWNER, a parameter, a member or a function, is declared with. */
const struct type *type_from_dwarf(struct pool *pool, Dwarf_Die *owner);
/* The type that DIE itself defines. */
const struct type *type_defined_by(struct pool *pool, Dwarf_Die *die);

/* DIE's children in turn. */
#define dwarf_each_child(child, die) \
	for (bool more_ = !dwarf_child(die, child); more_; more_ = !dwarf_siblingof(child, child))

/* An attribute of DIE or of its origin as a number, or else FALLBACK. */
u64 dwarf_number(Dwarf_Die *die, unsigned attribute, u64 fallback);
/* Whether DIE's language passes arguments by rules of its own. */
bool dwarf_has_own_convention(Dwarf_Die *die);
