/* The one field fetcher: reading a probe's values, and the memory that they point to. */
#pragma once

#include "codegen/emit.h"
#include "probe/probe.h"

/* In place of a label for failed reads, which then yield 0. */
#define NO_FAULT ((label)-1)

enum memory {
	MEMORY_USER,
	MEMORY_KERNEL,
	MEMORY_EITHER, /* the address tells */
};

/* R0 = the SIZE bytes at ADDRESS, zero-extended. */
void emit_read(struct program *p, enum memory memory, enum reg address, u32 size, label fault);
/* The same for a value that the user asked for: without FAULT, a failure is counted. */
void emit_read_value(struct program *p, enum memory memory, enum reg address, u32 size,
		     label fault);
/* Counts a read that failed, and sets R0 = 0. */
void emit_failed_read(struct program *p);
/*
 * Copies a string of less than SIZE bytes. Only TO may be R1, and FROM is not R2. R0 = the helper's
 * result.
 */
void emit_read_string(struct program *p, enum memory memory, enum reg to, enum reg size,
		      enum reg from);

/* R0 = the value of that name at the program's site: a number, or an array's address. */
void emit_value(struct program *p, const struct probe *probe, const char *name, label fault);
/* R0 = what is at LOCATION. */
void emit_fetch(struct program *p, struct value_location location, label fault);

/*
 * For a probe of a function: R0 = a number that is the same at a call's entry and at its return,
 * and lower in a call that it makes. For a system call it is 0.
 */
void emit_frame(struct program *p, const struct probe *probe);
/* With STACK_GOROUTINE: R0 = the goroutine's address, which is unique in its process. */
void emit_goroutine(struct program *p, const struct probe *probe);

/* On the raw tracepoints of system calls: R0 = the call's number. */
void emit_call_number(struct program *p);
/* Jumps to OTHER in a 32-bit system call, whose numbers are those of another table. */
void emit_native_call_guard(struct program *p, label other);
/* Ends the program unless the site's `is_one_call` lets this hit through. */
void emit_call_check(struct program *p);
