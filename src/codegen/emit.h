/* BPF instructions, one function each. Operands read as in C; sizes are in bytes. */
#pragma once

#include "codegen/program.h"

enum reg {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	R6,
	R7,
	R8,
	R9,
	FP
};

typedef u32 label;

label label_new(struct program *p);
/* Code after an unconditional jump is dropped until a label that has been jumped to is placed. */
void label_place(struct program *p, label place);
/* The same for a label that only later code may refer to. */
void label_place_reachable(struct program *p, label place);

void emit(struct program *p, struct bpf_insn instruction);
/* A jump, a call of a subprogram or the load of its address, aimed at TARGET. */
void emit_aimed(struct program *p, struct bpf_insn instruction, label target);

void emit_set(struct program *p, enum reg to, u64 value);
void emit_move(struct program *p, enum reg to, enum reg from);
/* OPERATION is BPF_ADD, BPF_AND and so on, in 64 bits. */
void emit_alu(struct program *p, enum reg to, u8 operation, s32 value);
void emit_alu_reg(struct program *p, enum reg to, u8 operation, enum reg operand);
/* to = base + offset */
void emit_address(struct program *p, enum reg to, enum reg base, s32 offset);
/* Keeps the low SIZE bytes, extending the sign or zeroes. */
void emit_extend(struct program *p, enum reg reg, u32 size, bool is_signed);

void emit_load(struct program *p, enum reg to, enum reg base, s32 offset, u32 size);
void emit_store(struct program *p, enum reg base, s32 offset, u32 size, enum reg from);
void emit_store_value(struct program *p, enum reg base, s32 offset, u32 size, s32 value);
/* OPERATION is BPF_ADD, BPF_OR | BPF_FETCH, BPF_XCHG, BPF_CMPXCHG (against R0) and so on. */
void emit_atomic(struct program *p, enum reg base, s32 offset, u32 size, s32 operation,
		 enum reg operand);

/* The offset and size of a member, as the two arguments above. */
#define MEMBER(type, member) offsetof(type, member), sizeof(((type *)0)->member)

/* CONDITION is BPF_JEQ, BPF_JSGT and so on, in 64 bits. */
void emit_jump(struct program *p, label target);
void emit_jump_if(struct program *p, enum reg reg, u8 condition, s32 value, label target);
void emit_jump_if_reg(struct program *p, enum reg reg, u8 condition, enum reg other, label target);
void emit_call(struct program *p, enum bpf_func_id helper);
void emit_exit(struct program *p);

/* Where a slot lies from FP. */
s32 slot_offset(const struct program *p, enum slot slot);
void emit_save(struct program *p, enum slot slot, enum reg from);
void emit_restore(struct program *p, enum reg to, enum slot slot);
void emit_slot_address(struct program *p, enum reg to, enum slot slot);

/* R0 = the SIZE bytes of kernel memory at BASE + OFFSET, or 0 if they cannot be read. */
void emit_peek(struct program *p, enum reg base, s32 offset, u32 size);

void emit_map(struct program *p, enum reg to, int map_fd);
/* The address of OFFSET in an area with one copy. Clobbers nothing else. */
void emit_area(struct program *p, enum reg to, const struct area *area, u32 offset);
/* R0 = the copy of AREA whose number is in COPY, or NULL. */
void emit_area_at(struct program *p, const struct area *area, enum reg copy);
/* R0 = this CPU's copy of AREA. Only one for rings can lack it, and then MISSING is taken. */
void emit_cpu_area(struct program *p, const struct area *area, label missing);
/* The address of a member of struct run_state. Clobbers nothing else. */
#define emit_state(p, to, member) \
	emit_area(p, to, &(p)->runtime->shared, offsetof(struct run_state, member))
