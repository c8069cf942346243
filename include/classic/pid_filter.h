/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Sets of tasks in the classic dialect. */
#pragma once

#include <bpf.h>

#define pid_filter(name) pid_map(name, _Bool)

__weir_inline int pid_filter__add(void *filter, int task)
{
	return bpf_map_update_elem(filter, &task, &(_Bool){1}, BPF_NOEXIST);
}

__weir_inline _Bool pid_filter__has(void *filter, int task)
{
	return bpf_map_lookup_elem(filter, &task);
}
