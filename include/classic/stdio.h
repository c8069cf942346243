/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Standard output in the classic dialect. */
#pragma once

#include <bpf.h>

bpf_map(__bpf_stdout__, PERF_EVENT_ARRAY, int, __u32, __NR_CPUS__);

/*
 * Takes a string literal, adds no newline, and expects the program's context to be called `args`.
 */
#define puts(literal)                                                                             \
	({                                                                                        \
		static const char __text[] = literal;                                             \
		perf_event_output(args, &__bpf_stdout__, -1, (void *)__text, sizeof(__text) - 1); \
	})
