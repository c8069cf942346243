/*
 * Creating an object's maps and linking its programs, which libbpf does only on the way to loading
 * them. Just before each load, weir takes the code and gives libbpf a program that does nothing.
 *
 * A linker starts zeroed, must not move, and is to be released in any case.
 */
#pragma once

#include "codegen/routine.h"

struct linker {
	struct bpf_object *libbpf;
	VECTOR(struct routine) routines; /* one for each program, in the object's order */
	VECTOR(int) handlers;
};

/* Names a section that has programs. These calls come first. */
void linker_claim(struct linker *linker, const char *section);
/*
 * OBJECT must last until linker_link(), before which the caller may adjust `libbpf`. That relocates
 * by the BTF in the file TYPES, or with NULL by that of the kernel and its modules.
 */
struct error *linker_open(struct linker *linker, const char *name, struct bytes object,
			  const char *types);
/* Fills the routines, all but their calls. */
struct error *linker_link(struct linker *linker);
void linker_deinit(struct linker *linker);

void routine_find_calls(struct routine *routine);
