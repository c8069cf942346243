/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What a compiled scriptlet and weir agree on. Objects outlive releases, so nothing here changes
 * its meaning: stubs are only added, and adding one raises WEIR_OBJECT_VERSION.
 *
 * A stub is a call of a helper that no kernel has. weir replaces it with code when it loads the
 * object, so an object knows nothing of rings, gates or windows.
 */
#pragma once

#define WEIR_OBJECT_VERSION 1

/* An operation, and a 16-bit index whose meaning it decides. */
#define WEIR_STUB_MARK 0x57000000
#define WEIR_STUB(operation, index) (WEIR_STUB_MARK | (operation) << 16 | (index))

/* Each comment gives the arguments. */
enum weir_stub {
	WEIR_STUB_EMIT = 1,	      /* context, record; the index is a channel's id */
	WEIR_STUB_PRINTF = 2,	      /* context, {format, values...}; the index counts values */
	WEIR_STUB_SAMPLING = 3,	      /* the index is 1 for on and 0 for off */
	WEIR_STUB_STOP = 4,	      /* none */
	WEIR_STUB_TASK_IDS = 5,	      /* none; returns pid << 32 | tid */
	WEIR_STUB_WINDOW_BEGIN = 6,   /* context, key */
	WEIR_STUB_WINDOW_END = 7,     /* context, key */
	WEIR_STUB_WINDOW_CANCEL = 8,  /* context, key */
	WEIR_STUB_TRIGGER = 9,	      /* context */
	WEIR_STUB_HISTOGRAM = 10,     /* value; the index is a histogram's id */
	WEIR_STUB_OUTPUT_SAMPLE = 11, /* data, size */
	WEIR_STUB_TRACE_DATA = 12,    /* index of a bpf-output event, data, size */
	WEIR_STUB_TASK_INFO = 13,     /* buffer, size */
	WEIR_STUB_SAMPLE_SET = 14,    /* map; the index is 1 for enable and 0 for disable */
};

/*
 * Declarations are variables in this section, typed by the object's BTF:
 *
 *	__weir_version		a 32-bit WEIR_OBJECT_VERSION
 *	__weir_channel_NAME	a struct of a 32-bit id and a record
 *	__weir_histogram_NAME	a 32-bit id
 *	__weir_counter_NAME	the name of the perf event for the map __weir_map_NAME
 */
#define WEIR_SECTION ".weir"

#ifdef __bpf__
__attribute__((section(WEIR_SECTION), used, weak)) unsigned int __weir_version =
	WEIR_OBJECT_VERSION;
#endif
