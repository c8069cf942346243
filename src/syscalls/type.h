/*
 * The type of a system call's argument, laid out for one ABI. It tells the kernel side what to
 * copy and the decoders how to show it. Types are generated from types.txt and constants.txt.
 */
#pragma once

#include "syscalls/table.h"

enum shape {
	SHAPE_NONE, /* an argument that the call does not use */

	/* Numbers, which may be in a register. */
	SHAPE_SIGNED,
	SHAPE_UNSIGNED,
	SHAPE_HEX,
	SHAPE_MODE,
	SHAPE_ADDRESS,
	SHAPE_DESCRIPTOR,
	SHAPE_DEVICE,
	SHAPE_SIGNAL,
	SHAPE_WAIT_STATUS,
	SHAPE_FLAGS,
	SHAPE_OCTAL,
	SHAPE_ENUM,
	SHAPE_CODES,

	/* Only in a register. */
	SHAPE_POINTER,
	SHAPE_CHOICE,

	/* Only in memory, and of a fixed size. */
	SHAPE_CHARS,
	SHAPE_STRUCT,
	SHAPE_SIGSET,
	SHAPE_SIGINFO,

	/* Only as a pointer's target, whose length is that of the whole. */
	SHAPE_BYTES,
	SHAPE_STRING, /* cut at the string limit, as bytes are */
	SHAPE_NAME,   /* not cut */
	SHAPE_PATH,
	SHAPE_OPTION, /* of a socket: an int, or else bytes */
	SHAPE_FD_SET, /* its length is in bits */
	SHAPE_CPU_SET,
	SHAPE_SOCKADDR,

	/* The same, with pointers in them that are followed. */
	SHAPE_ARGV,
	SHAPE_IOVEC,
	SHAPE_MSGHDR,
	SHAPE_SIGSET_ARGUMENT,
};

/* When the memory behind a pointer is worth reading. */
enum flow {
	FLOW_IN,
	FLOW_OUT,
	FLOW_REMAINDER, /* written only if the call is interrupted */
	FLOW_BOTH,
	FLOW_UPDATED, /* as FLOW_BOTH, but the later copy tells all */
};

/* How many items a pointer points to. */
enum length {
	LENGTH_ONE,
	LENGTH_FIXED,
	LENGTH_ARGUMENT,
	LENGTH_POINTED, /* an int that an argument points to */
	LENGTH_RESULT,
};

/* Applies where the bits of `mask` are `value`. */
struct syscall_constant {
	const char *name;
	u64 mask;
	u64 value;
};

struct syscall_member {
	const char *name;
	const struct syscall_type *type;
	u16 offset;
};

struct syscall_case {
	u32 mask;
	u32 value;
	const struct syscall_type *type;
};

struct syscall_type {
	enum shape shape;
	u16 size;
	u16 count;   /* of constants, members or cases; a pointer's fixed length */
	u8 argument; /* that a choice depends on, or that gives a pointer's length */
	enum flow flow;
	enum length length;
	union {
		const struct syscall_constant *constants;
		const struct syscall_member *members;
		const struct syscall_case *cases; /* the last always fits */
		const struct syscall_type *target;
	};
};

extern const struct syscall_type family_type, message_flags_type, socket_level_type,
	control_type_type, signal_name_type, signal_origin_type, child_change_type, segv_cause_type,
	bus_cause_type, ill_cause_type, fpe_cause_type, trap_cause_type;

/* TYPE itself, or for a choice the type that these arguments select. */
static inline const struct syscall_type *type_chosen(const struct syscall_type *type,
						     const u64 *arguments)
{
	if (type->shape != SHAPE_CHOICE)
		return type;

	const struct syscall_case *option = type->cases;

	while ((arguments[type->argument] & option->mask) != option->value)
		option++;
	return option->type;
}
