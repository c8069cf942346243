#include "codegen/appender.h"

void emit_end_address(struct appender *a, enum reg to, label skip)
{
	emit_restore(a->p, to, SLOT_RECORD);
	emit_load(a->p, R5, to, MEMBER(struct record, size));
	emit_jump_if(a->p, R5, BPF_JGT, (s32)a->bound, skip);
	emit_alu_reg(a->p, to, BPF_ADD, R5);
}

void emit_words_address(struct appender *a, enum reg to, label skip)
{
	emit_end_address(a, to, skip);
	emit_alu(a->p, to, BPF_ADD, sizeof(struct trailer));
}

void emit_growth(struct program *p, enum reg bytes)
{
	emit_restore(p, R4, SLOT_RECORD);
	emit_load(p, R5, R4, MEMBER(struct record, size));
	emit_alu_reg(p, R5, BPF_ADD, bytes);
	emit_store(p, R4, MEMBER(struct record, size), R5);
}

void emit_header(struct appender *a, enum trailer_kind kind, enum reg size, label skip)
{
	emit_end_address(a, R1, skip);
	emit_store_value(a->p, R1, MEMBER(struct trailer, kind), kind);
	emit_store(a->p, R1, MEMBER(struct trailer, size), size);
}

void emit_commit(struct appender *a, enum trailer_kind kind, enum reg size, label skip)
{
	emit_move(a->p, R0, size);
	emit_jump_if(a->p, R0, BPF_JSLE, 0, skip);
	emit_header(a, kind, R0, skip);
	emit_alu(a->p, R0, BPF_ADD, sizeof(struct trailer));
	emit_growth(a->p, R0);
}

void emit_word(struct appender *a, enum trailer_kind kind, enum reg word, label skip)
{
	emit_move(a->p, R0, word);
	emit_words_address(a, R1, skip);
	emit_store(a->p, R1, 0, sizeof(u64), R0);
	emit_set(a->p, R0, sizeof(u64));
	emit_commit(a, kind, R0, skip);
}
