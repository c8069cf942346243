#include "codegen/emit.h"

#include "codegen/labels.h"

label label_new(struct program *p)
{
	vector_push(&p->labels, {.position = -1});
	return p->labels.count - 1;
}

void label_place(struct program *p, label place)
{
	p->labels.items[place].position = (s32)p->code.count;
	p->unreachable &= !p->labels.items[place].is_used;
}

void label_place_reachable(struct program *p, label place)
{
	label_place(p, place);
	p->unreachable = false;
}

void emit(struct program *p, struct bpf_insn instruction)
{
	if (p->unreachable)
		return;
	vector_push(&p->code, instruction);
	p->unreachable = instruction.code == (BPF_JMP | BPF_JA) ||
			 instruction.code == (BPF_JMP32 | BPF_JA) ||
			 instruction.code == (BPF_JMP | BPF_EXIT);
}

void emit_aimed(struct program *p, struct bpf_insn instruction, label target)
{
	if (p->unreachable)
		return;
	p->labels.items[target].is_used = true;
	vector_push(&p->label_uses, {p->code.count, target});
	emit(p, instruction);
}

static struct bpf_insn instruction_of(struct program *p, u8 code, enum reg to, enum reg from,
				      s32 offset, s32 value)
{
	if (offset != (s16)offset)
		program_fail(p, error_new("a field at offset %d is out of BPF's reach", offset));
	return (struct bpf_insn){code, to, from, (s16)offset, value};
}

static void emit_parts(struct program *p, u8 code, enum reg to, enum reg from, s32 offset,
		       s32 value)
{
	emit(p, instruction_of(p, code, to, from, offset, value));
}

/* The double instruction that loads 64 bits, which the kernel reads as KIND says. */
static void emit_wide(struct program *p, enum reg to, u8 kind, u32 low, u32 high)
{
	emit_parts(p, BPF_LD | BPF_DW, to, kind, 0, (s32)low);
	emit(p, (struct bpf_insn){.imm = (s32)high});
}

void emit_set(struct program *p, enum reg to, u64 value)
{
	if ((s64)value == (s32)value)
		emit_alu(p, to, BPF_MOV, (s32)value);
	else
		emit_wide(p, to, 0, value, value >> 32);
}

void emit_move(struct program *p, enum reg to, enum reg from)
{
	if (to != from)
		emit_alu_reg(p, to, BPF_MOV, from);
}

void emit_alu(struct program *p, enum reg to, u8 operation, s32 value)
{
	emit_parts(p, BPF_ALU64 | operation | BPF_K, to, 0, 0, value);
}

void emit_alu_reg(struct program *p, enum reg to, u8 operation, enum reg operand)
{
	emit_parts(p, BPF_ALU64 | operation | BPF_X, to, operand, 0, 0);
}

void emit_address(struct program *p, enum reg to, enum reg base, s32 offset)
{
	emit_move(p, to, base);
	if (offset)
		emit_alu(p, to, BPF_ADD, offset);
}

void emit_extend(struct program *p, enum reg reg, u32 size, bool is_signed)
{
	if (size == 4 && !is_signed) {
		emit_parts(p, BPF_ALU | BPF_MOV | BPF_X, reg, reg, 0, 0);
	} else if (size < 8) {
		emit_alu(p, reg, BPF_LSH, 64 - 8 * (s32)size);
		emit_alu(p, reg, is_signed ? BPF_ARSH : BPF_RSH, 64 - 8 * (s32)size);
	}
}

static u8 width_of(u32 size)
{
	return size == 1 ? BPF_B : size == 2 ? BPF_H : size == 4 ? BPF_W : BPF_DW;
}

void emit_load(struct program *p, enum reg to, enum reg base, s32 offset, u32 size)
{
	emit_parts(p, BPF_LDX | BPF_MEM | width_of(size), to, base, offset, 0);
}

void emit_store(struct program *p, enum reg base, s32 offset, u32 size, enum reg from)
{
	emit_parts(p, BPF_STX | BPF_MEM | width_of(size), base, from, offset, 0);
}

void emit_store_value(struct program *p, enum reg base, s32 offset, u32 size, s32 value)
{
	emit_parts(p, BPF_ST | BPF_MEM | width_of(size), base, 0, offset, value);
}

void emit_atomic(struct program *p, enum reg base, s32 offset, u32 size, s32 operation,
		 enum reg operand)
{
	emit_parts(p, BPF_STX | BPF_ATOMIC | width_of(size), base, operand, offset, operation);
}

void emit_jump(struct program *p, label target)
{
	emit_aimed(p, (struct bpf_insn){BPF_JMP | BPF_JA}, target);
}

void emit_jump_if(struct program *p, enum reg reg, u8 condition, s32 value, label target)
{
	emit_aimed(p, instruction_of(p, BPF_JMP | condition | BPF_K, reg, 0, 0, value), target);
}

void emit_jump_if_reg(struct program *p, enum reg reg, u8 condition, enum reg other, label target)
{
	emit_aimed(p, instruction_of(p, BPF_JMP | condition | BPF_X, reg, other, 0, 0), target);
}

void emit_call(struct program *p, enum bpf_func_id helper)
{
	emit_parts(p, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void emit_exit(struct program *p)
{
	emit_parts(p, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

s32 slot_offset(const struct program *p, enum slot slot)
{
	return -(s32)p->above_slots - 8 * ((s32)slot + 1);
}

void emit_save(struct program *p, enum slot slot, enum reg from)
{
	emit_store(p, FP, slot_offset(p, slot), 8, from);
}

void emit_restore(struct program *p, enum reg to, enum slot slot)
{
	emit_load(p, to, FP, slot_offset(p, slot), 8);
}

void emit_slot_address(struct program *p, enum reg to, enum slot slot)
{
	emit_address(p, to, FP, slot_offset(p, slot));
}

void emit_map(struct program *p, enum reg to, int map_fd)
{
	emit_wide(p, to, BPF_PSEUDO_MAP_FD, map_fd, 0);
}

void emit_area(struct program *p, enum reg to, const struct area *area, u32 offset)
{
	emit_wide(p, to, BPF_PSEUDO_MAP_VALUE, area->fd, offset);
}

void emit_area_at(struct program *p, const struct area *area, enum reg copy)
{
	emit_save(p, SLOT_SCRATCH, copy);
	emit_map(p, R1, area->fd);
	emit_slot_address(p, R2, SLOT_SCRATCH);
	emit_call(p, BPF_FUNC_map_lookup_elem);
}

void emit_cpu_area(struct program *p, const struct area *area, label missing)
{
	emit_call(p, BPF_FUNC_get_smp_processor_id);
	emit_area_at(p, area, R0);
	emit_jump_if(p, R0, BPF_JEQ, 0, missing);
}

void emit_peek(struct program *p, enum reg base, s32 offset, u32 size)
{
	emit_address(p, R3, base, offset);
	emit_slot_address(p, R1, SLOT_SCRATCH);
	emit_set(p, R2, size);
	emit_call(p, BPF_FUNC_probe_read_kernel);
	emit_load(p, R0, FP, slot_offset(p, SLOT_SCRATCH), size);
}
