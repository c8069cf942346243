/*
 * A function in C that any program may call, whether weir generated it, compiled it or wrapped it
 * around a scriptlet. Its code is appended at load, with the BTF that the kernel wants of it.
 *
 * It is the first function that the only program of a builtin calls. As a global function it is
 * verified once for each program, however many calls there are. It cannot use stubs.
 */
#pragma once

#include "codegen/emit.h"

/* Calls the runtime's callee with two arguments. SECOND is not R1. */
void emit_callee(struct program *p, enum reg first, enum reg second);

/*
 * Loads the finished program with the callee. A scriptlet may have left it too little stack: then
 * the calls are changed to yield 0, and the result is negative.
 */
int callee_load(struct program *p, const char *name, const struct bpf_prog_load_opts *options);
