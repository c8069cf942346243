/*
 * The calls in a scriptlet's code that weir stands in for: the stubs, and the kernel's helpers
 * whose output belongs in the recording. Following values through each function tells which map,
 * size or format a call is given.
 */
#pragma once

#include "base/vector.h"

#include <linux/bpf.h>
#include <weir/stubs.h>

/* These continue enum weir_stub and enum private_stub. */
enum call_kind {
	OPERATION_NONE = 0,
	OPERATION_PERF_OUTPUT = 48,
	OPERATION_READ_COUNTER,
	OPERATION_RING_OUTPUT,
	OPERATION_RING_RESERVE,
	OPERATION_RING_RESERVE_DYNPTR,
	OPERATION_RING_SUBMIT,
	OPERATION_RING_DISCARD,
	OPERATION_RING_QUERY,
	OPERATION_PRINTK,
	OPERATION_VPRINTK,
	OPERATION_TAIL_CALL,
	OPERATION_USDT_ARGUMENT,
	OPERATION_USDT_SIZE,
	OPERATION_USDT_COUNT,
	OPERATION_USDT_COOKIE,
	OPERATION_COUNT,
};

#define OPERATION_BIT(operation) (1ULL << (operation))

/* What a register holds on every path to a call. */
struct known {
	enum known_kind {
		KNOWN_UNSET, /* on some path the function has not written it */
		KNOWN_NOTHING,
		KNOWN_NUMBER,
		KNOWN_MAP, /* an index: BPF_PSEUDO_MAP_IDX stands for each of a scriptlet's maps */
		KNOWN_STACK, /* an offset from the frame pointer */
		KNOWN_DATA,  /* an offset in global data */
		KNOWN_VALUE, /* what a lookup in the map of that index has found */
	} kind;
	int data_map;
	s64 value;
};

struct helper_call {
	u32 position;
	u32 operation;
	u16 index; /* a stub's */
	struct known arguments[5];
	char *format; /* of a printk, if it is known */
};

typedef VECTOR(struct helper_call) call_vector;

/* Appends the calls of any run of whole functions, in order. */
void calls_find(const struct bpf_insn *code, u32 count, call_vector *calls);
void calls_deinit(call_vector *calls);
/* Whether each of these functions is sure to return 0. */
bool code_returns_only_zero(const struct bpf_insn *code, u32 count);

/* The type of map that an operation takes, or 0, and which argument that is, counted from 0. */
enum bpf_map_type operation_map_type(u32 operation);
u32 operation_map_argument(u32 operation);
/* Whether CALL may be given this map. */
bool call_may_use(const struct helper_call *call, enum bpf_map_type type, u32 map);

static inline bool instruction_is_wide(struct bpf_insn instruction)
{
	return instruction.code == (BPF_LD | BPF_IMM | BPF_DW);
}

/* Whether it jumps within its function, and if so how far from the next instruction. */
bool instruction_jumps(struct bpf_insn instruction, s32 *distance);
/* Whether it calls a function of the same program, or takes one's address. */
bool instruction_names_function(struct bpf_insn instruction);
