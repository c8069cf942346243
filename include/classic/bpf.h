/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The dialect of programs written for `perf record -e program.c`. */
#pragma once

#include <bpf_helpers.h>

/* Only the first five members mean anything. */
struct bpf_map {
	unsigned int type, key_size, value_size, max_entries, map_flags;
	unsigned int inner_map_idx, numa_node;
};

#define bpf_map(name, kind, key, value, entries) \
	struct bpf_map SEC("maps") name = {BPF_MAP_TYPE_##kind, sizeof(key), sizeof(value), entries}
#define pid_map(name, value) bpf_map(name, HASH, pid_t, value, 64)

/* Each of these stands where a function's name would. */
#define probe(function, arguments) SEC(#function "=" #function " " #arguments) function
#define syscall_enter(name) SEC("syscalls:sys_enter_" #name) syscall_enter_##name
#define syscall_exit(name) SEC("syscalls:sys_exit_" #name) syscall_exit_##name

/* The kernel has this name only as a macro, which BTF does not keep. */
#define sockaddr_storage __kernel_sockaddr_storage

#define license(name) char _license[] SEC("license") = #name;

/* clang-format off */
static int (*probe_read)(void *to, int size, const void *from) = (void *)BPF_FUNC_probe_read;
static int (*probe_read_str)(void *to, int size, const void *from) = (void *)BPF_FUNC_probe_read_str;
static int (*perf_event_output)(void *ctx, void *map, int cpu, void *data, unsigned long size) = (void *)BPF_FUNC_perf_event_output;
/* clang-format on */
