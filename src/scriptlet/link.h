/*
 * Creating an object's maps and linking its programs, which libbpf does only on the way to loading
 * them. Just before each load, weir takes the code and gives libbpf a program that does nothing.
 */
#pragma once

#include "codegen/routine.h"
#include "scriptlet/object.h"

struct linked {
	const struct scriptlet_object *object;
	struct bpf_object *libbpf;
	struct routine *routines; /* one for each program */
	VECTOR(int) maps;	  /* a descriptor for each map */
	u32 largest_value;
};

/* OBJECT is borrowed. LINKED starts zeroed, and is to be released in any case. */
struct error *linked_init(struct linked *linked, const struct scriptlet_object *object,
			  u32 cpu_count);
void linked_deinit(struct linked *linked);
