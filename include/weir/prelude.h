/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What weir puts before the first line of every scriptlet, whatever that includes. */
#pragma once

#include <weir/stubs.h>

#include <weir/kernel_types.h> /* written for each scriptlet */

/* For programs that declare the never-merged helpers themselves. */
#define BPF_FUNC_output_sample WEIR_STUB(WEIR_STUB_OUTPUT_SAMPLE, 0)
#define BPF_FUNC_output_trace_data WEIR_STUB(WEIR_STUB_TRACE_DATA, 0)
#define BPF_FUNC_get_current_task_info WEIR_STUB(WEIR_STUB_TASK_INFO, 0)
#define BPF_FUNC_perf_event_sample_enable WEIR_STUB(WEIR_STUB_SAMPLE_SET, 1)
#define BPF_FUNC_perf_event_sample_disable WEIR_STUB(WEIR_STUB_SAMPLE_SET, 0)

/* libbpf has these from 1.2 on, and its own definitions then replace them. */
#define BPF_UPROBE BPF_KPROBE
#define BPF_URETPROBE BPF_KRETPROBE
