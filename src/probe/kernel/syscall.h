/* Private to probe/: one system call, picked out of the tracepoints that all of them pass. */
#pragma once

#include "probe/resolver.h"
#include "syscalls/table.h"

#define SYSCALL_NUMBER_FIELD "__syscall_nr"

/* The call whose entry or exit is that tracepoint, such as "syscalls:sys_exit_newstat", or NULL. */
const struct syscall *syscall_of_tracepoint(const char *tracepoint);

/* The layout of the call's tracepoint, or the same from weir's table where the kernel has none. */
struct format *syscall_format(struct resolver *resolver, const struct syscall *call,
			      bool is_return);

/* Appends a probe that records what the call's own tracepoint does. It takes SPELLING. */
struct error *syscall_add_probe(struct resolver *resolver, const struct syscall *call,
				bool is_return, char *spelling, probe_vector *probes);

/*
 * Sets the call's arguments at the latest site, as `argN` and by their names and types. REGISTERS
 * is a location to which each register's offset is added. CALL may be NULL.
 */
void syscall_set_arguments(struct probe *probe, const struct syscall *call,
			   struct value_location registers);

/* The call that the kernel's source has under NAME, or NULL. */
const struct syscall *syscall_of_kernel_name(const char *name);

/* The value of O_CREAT, SIGKILL or another constant that system calls take. */
bool syscall_constant(const char *name, s64 *value);
