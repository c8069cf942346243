/* The parts of bpf/syscalls.bpf.c that depend on the user's text. Each is a splice. */
#pragma once

#include "codegen/emit.h"
#include "probe/probe.h"

struct syscall_filter {
	const struct expression *condition;
	bool needs_result; /* so it is tested at the exit */
};

typedef VECTOR(struct syscall_filter) syscall_filter_vector;

/* Whether a call passes that filter of a syscall_filter_vector, or it is not tested here. */
void emit_syscall_filter(struct program *p, const void *vector);

/* Whether a piece is one of a string_vector's paths: as a call's string; as a descriptor's file. */
void emit_path_test(struct program *p, const void *strings);
void emit_file_test(struct program *p, const void *strings);
