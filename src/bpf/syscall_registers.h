/* A system call's number and arguments in the registers that the kernel saved on entering it. */
#pragma once

#include "bpf/kernel.h"

#define SYSCALL_ARGUMENTS 6

#if defined(__x86_64__)

#define TS_COMPAT 0x2

/* Whether the current call is a 32-bit one. */
static inline bool syscall_is_compat(void)
{
	return bpf_get_current_task_btf()->thread_info.status & TS_COMPAT;
}

static inline u32 syscall_number(const struct pt_regs *registers)
{
	return registers->orig_ax;
}

static __always_inline void syscall_arguments(const struct pt_regs *registers, bool is_compat,
					      u64 arguments[SYSCALL_ARGUMENTS])
{
	if (is_compat) {
		arguments[0] = (u32)registers->bx;
		arguments[1] = (u32)registers->cx;
		arguments[2] = (u32)registers->dx;
		arguments[3] = (u32)registers->si;
		arguments[4] = (u32)registers->di;
		arguments[5] = (u32)registers->bp;
	} else {
		arguments[0] = registers->di;
		arguments[1] = registers->si;
		arguments[2] = registers->dx;
		arguments[3] = registers->r10;
		arguments[4] = registers->r8;
		arguments[5] = registers->r9;
	}
}

#else

#define TIF_32BIT (1 << 22)

static inline bool syscall_is_compat(void)
{
	return bpf_get_current_task_btf()->thread_info.flags & TIF_32BIT;
}

static inline u32 syscall_number(const struct pt_regs *registers)
{
	return registers->syscallno;
}

static __always_inline void syscall_arguments(const struct pt_regs *registers, bool is_compat,
					      u64 arguments[SYSCALL_ARGUMENTS])
{
	const u64 mask = is_compat ? ~0U : ~0ULL;

	arguments[0] = registers->orig_x0 & mask;
	arguments[1] = registers->regs[1] & mask;
	arguments[2] = registers->regs[2] & mask;
	arguments[3] = registers->regs[3] & mask;
	arguments[4] = registers->regs[4] & mask;
	arguments[5] = registers->regs[5] & mask;
}

#endif
