/* What unwinding knows of a processor. Every build has all of them, for others' recordings. */
#pragma once

#include "base/types.h"

/* Registers go by their DWARF numbers. */
#define REGISTERS_MAX 33
#define LANDMARK_SIZE 9

/* Code by which a place without call frame information can be recognized. */
struct landmark {
	const char *code; /* NULL ends a list */
	u8 size;
	bool returns_from_signal;
	u8 pushed; /* else there is no frame, and so many words were pushed since the call */
	bool follows_clone;
	u64 ignored; /* bits of the first eight bytes */
};

struct machine {
	u8 word_size;
	u8 register_count;
	u8 sp, fp, pc;
	u8 link; /* the register that a call leaves its return address in, or 0 for the stack */
	u8 breakpoint_step; /* how far past a breakpoint the pc is when the kernel is entered */
	u64 address_mask;   /* the bits of a return address that are not its signature */
	const u8 *perf_numbers;
	u32 signal_context; /* from the stack pointer to the saved registers, as a handler returns
			     */
	const u8 *signal_slots;
	const struct landmark *landmarks;
};

/* By the name that uname gives, or NULL for this machine's. NULL if it is not supported. */
const struct machine *machine_named(const char *architecture, bool is_32_bit);

/* What the LANDMARK_SIZE bytes at CODE are, or NULL. */
const struct landmark *machine_landmark(const struct machine *machine, const u8 *code);
