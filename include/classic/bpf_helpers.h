/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the kernel's samples called bpf_helpers.h, and the helpers that were never merged. */
#pragma once

#include <weir.h>

#include <linux/version.h>

struct bpf_map_def {
	unsigned int type, key_size, value_size, max_entries, map_flags;
};

struct bpf_task_info {
	__u32 pid; /* of the process */
	char comm[16];
};

/* One declaration a line: weir leaves out those that a program makes itself. */
/* clang-format off */

/* Appends to the raw data of this hit's own sample. */
static int (*bpf_output_sample)(const void *data, int size) = (void *)BPF_FUNC_output_sample;

/* Writes to the INDEX-th bpf-output event of the command line. */
static int (*bpf_output_trace_data)(int index, const void *data, int size) = (void *)BPF_FUNC_output_trace_data;

/* Fills the first SIZE bytes of a struct bpf_task_info. */
static int (*bpf_get_current_task_info)(void *info, int size) = (void *)BPF_FUNC_get_current_task_info;

/* Switch the events that are wired to MAP, on all CPUs. */
static int (*bpf_perf_event_sample_enable)(void *map) = (void *)BPF_FUNC_perf_event_sample_enable;
static int (*bpf_perf_event_sample_disable)(void *map) = (void *)BPF_FUNC_perf_event_sample_disable;

/* clang-format on */
