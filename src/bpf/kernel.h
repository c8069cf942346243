/*
 * The members of the kernel's structs that weir's programs read. Only their names and kinds count:
 * libbpf finds their places in the running kernel's BTF.
 */
#pragma once

#include "bpf/stubs.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_struct {
	unsigned int __state;
	int pid;
	struct task_struct *group_leader;
};

struct irqaction {
	const char *name;
};

#pragma clang attribute pop

#define TASK_DEAD 0x80

static inline u32 task_pid(const struct task_struct *task)
{
	return task_tid(task->group_leader);
}
