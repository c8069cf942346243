/*
 * Every system call of every ABI that weir knows, whichever it was built for. The tables are
 * generated from calls.txt.
 */
#pragma once

#include "base/types.h"

/* These numbers are part of the file format. */
enum syscall_abi {
	ABI_X86_64,
	ABI_I386,
	ABI_AARCH64,
	ABI_ARM, /* told apart, but its calls have no names */
	ABI_COUNT,
};

#if defined(__x86_64__)
#define ABI_NATIVE ABI_X86_64
#define ABI_COMPAT ABI_I386
#else
#define ABI_NATIVE ABI_AARCH64
#define ABI_COMPAT ABI_ARM
#endif

#define SYSCALL_ARGUMENTS_MAX 6

enum syscall_trait {
	/* The classes that -e selects. */
	SYSCALL_FILE = 1 << 0,
	SYSCALL_DESC = 1 << 1,
	SYSCALL_NETWORK = 1 << 2,
	SYSCALL_PROCESS = 1 << 3,
	SYSCALL_SIGNAL = 1 << 4,
	SYSCALL_MEMORY = 1 << 5,
	SYSCALL_IPC = 1 << 6,
	SYSCALL_CREDS = 1 << 7,
	SYSCALL_CLOCK = 1 << 8,
	SYSCALL_STAT = 1 << 9,

	SYSCALL_FORKS = 1 << 10,  /* also returns in a new task, which never entered it */
	SYSCALL_EXECS = 1 << 11,  /* its arguments' memory is gone if it succeeds */
	SYSCALL_CLOSES = 1 << 12, /* its descriptor is gone when it returns */
};

struct syscall_argument {
	const char *name; /* the kernel's */
	const struct syscall_type *type;
};

struct syscall {
	const char *name; /* NULL where a number has no call */
	u16 number;
	u16 traits;
	u8 argument_count;
	const struct syscall_argument *arguments;
	const struct syscall_type *result; /* NULL if it never returns */
};

struct syscall_table {
	const struct syscall *by_number;
	size_t count;
	u8 word_size;
};

extern const struct syscall_table syscall_tables[ABI_COUNT];

/* These return NULL for a call that the ABI lacks. */
const struct syscall *syscall_find(enum syscall_abi abi, const char *name);
const struct syscall *syscall_by_number(enum syscall_abi abi, u64 number);
const struct syscall *syscall_next(enum syscall_abi abi, const struct syscall *previous);

/* CALL points to each call of ABI, in the order of their numbers. */
#define syscall_each(call, abi)                                          \
	for (const struct syscall *call = syscall_next(abi, NULL); call; \
	     call = syscall_next(abi, call))
