/* The processor's registers as offsets in pt_regs, and the conventions for calls. */
#pragma once

#include "probe/value.h"

#include <elf.h>

#if defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#else
#define NATIVE_MACHINE EM_AARCH64
#endif

#define NO_REGISTER (-1)

struct convention {
	u32 word_size;
	size_t argument_count; /* in registers */
	s32 arguments[16];
	s32 result;
	s32 link;		      /* holds the return address; NO_REGISTER if the stack does */
	s32 goroutine;		      /* in Go */
	bool result_address_is_first; /* a large result's address takes an argument's register */
	bool large_records_on_stack;  /* else the address of a copy is passed */
	const s32 *dwarf_registers;   /* by their numbers in DWARF */
	size_t dwarf_register_count;
};

extern const struct convention c_convention, go_convention;
extern const s32 register_sp, register_ip;

/* For a file of that ELF machine; NULL if this processor does not run it, or weir cannot tell. */
const struct convention *convention_for(u32 machine);

/* Where the argument of that index lies at a function's entry, if each takes one word. */
struct value_location convention_argument(const struct convention *convention, size_t index);
/* Where the return address lies at a function's first or last instruction. */
struct value_location convention_caller(const struct convention *convention);
/* The stack pointer as it was at the entry. HAS_RETURNED: the return instruction has run. */
struct value_location convention_frame(const struct convention *convention, bool has_returned);

s32 register_of_syscall_argument(size_t index, bool has_returned);
/* Holds the number of the call, in its low 32 bits. */
extern const s32 register_syscall_number;
/* How the kernel names a system call's entry point. */
extern const char syscall_entry_prefix[];

/* By any of an assembler's names for it or a part of it, without a '%'. */
s32 register_named(const char *name);

static inline struct value_location in_register(s32 offset)
{
	return (struct value_location){LOCATION_CONTEXT, offset};
}
