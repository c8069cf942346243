/* Appending a call's pieces to the open record. These use all the registers. */
#pragma once

#include "abi/syscall.h"
#include "codegen/syscall.h"

/* These two hold throughout both programs. */
#define STATE R6
#define RULE R7

#define IN_STATE(member) STATE, MEMBER(struct syscall_state, member)
#define IN_RULE(member) RULE, MEMBER(struct syscall_rule, member)

/* While a piece is written. */
#define PIECE R9
#define IN_PIECE(member) PIECE, MEMBER(struct piece_header, member)

struct piece_writer {
	struct program *p;
	const struct syscall_setup *setup;
	bool at_exit;
	u32 start; /* of the pieces in the payload */
};

/* What the rule asks for at the state's moment. */
void emit_copies(const struct piece_writer *writer);
void emit_descriptor_files(const struct piece_writer *writer);
/* After an exec: its path and arguments as the new program has them. */
void emit_new_program(const struct piece_writer *writer);

/* PIECE = the end of the pieces and R0 = their size, unless fewer than NEEDED bytes are free. */
void emit_next_piece(const struct piece_writer *writer, u32 needed, label full);
/* Marks the call as matched if PIECE has BYTES from OFFSET to its end. */
void emit_piece_match(struct program *p, u32 offset, struct bytes bytes);

/* Sets BITS in the number of SIZE bytes at BASE + OFFSET. Clobbers only R5. */
static inline void emit_set_bits(struct program *p, enum reg base, s32 offset, u32 size, s32 bits)
{
	emit_load(p, R5, base, offset, size);
	emit_alu(p, R5, BPF_OR, bits);
	emit_store(p, base, offset, size, R5);
}

/* Jumps to CLEAR unless that number has one of BITS. Clobbers only R5. */
static inline void emit_need_bits(struct program *p, enum reg base, s32 offset, u32 size, s32 bits,
				  label clear)
{
	emit_load(p, R5, base, offset, size);
	emit_alu(p, R5, BPF_AND, bits);
	emit_jump_if(p, R5, BPF_JEQ, 0, clear);
}

/* Jumps to SKIPPED unless the byte at BASE + OFFSET names the state's moment. Clobbers R4, R5. */
static inline void emit_need_moment(struct program *p, enum reg base, s32 offset, label skipped)
{
	emit_load(p, R4, base, offset, 1);
	emit_load(p, R5, IN_STATE(moment));
	emit_alu_reg(p, R5, BPF_AND, R4);
	emit_jump_if(p, R5, BPF_JEQ, 0, skipped);
}
