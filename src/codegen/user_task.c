#include "codegen/user_task.h"

#include "abi/goroutine.h"
#include "abi/registers.h"
#include "abi/ring.h"

#define PF_KTHREAD 0x00200000

void emit_user_registers(struct program *p)
{
	emit_call(p, BPF_FUNC_get_current_task_btf);
	emit_move(p, R1, R0);
	emit_call(p, BPF_FUNC_task_pt_regs);
}

void emit_user_stack_pointer(struct program *p)
{
	emit_user_registers(p);
	emit_load(p, R0, R0, program_offset(p, "pt_regs", PT_REGS_SP), 8);
}

void emit_user_task(struct program *p, enum reg memory, label none)
{
	emit_call(p, BPF_FUNC_get_current_task_btf);
	emit_load(p, R1, R0, program_offset(p, "task_struct", "flags"), sizeof(u32));
	emit_jump_if(p, R1, BPF_JSET, PF_KTHREAD, none);
	emit_load(p, memory, R0, program_offset(p, "task_struct", "mm"), 8);
	emit_jump_if(p, memory, BPF_JEQ, 0, none);
}

void emit_user_word(struct program *p, s32 offset)
{
	emit_address(p, R3, R0, offset);
	emit_slot_address(p, R1, SLOT_SCRATCH);
	emit_set(p, R2, sizeof(u64));
	emit_call(p, BPF_FUNC_probe_read_user);
	emit_restore(p, R0, SLOT_SCRATCH);
}

#if defined(__x86_64__)
void emit_user_register(struct program *p, enum reg to, enum reg registers, size_t index)
{
	static const char *const names[USER_REGISTERS_COUNT] = {
		"ax", "bx", "cx", "dx", "si",  "di",  "bp",  "sp",  "ip",  "flags",
		"cs", "ss", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
	};
	bool is_segment = index == USER_REGISTER_CS || index == USER_REGISTER_CS + 1;

	emit_load(p, to, registers, program_offset(p, "pt_regs", names[index]), is_segment ? 2 : 8);
}

void emit_return_address(struct program *p)
{
	emit_user_stack_pointer(p);
	emit_user_word(p, 0);
}
#else
void emit_user_register(struct program *p, enum reg to, enum reg registers, size_t index)
{
	emit_load(p, to, registers, (s32)(index * sizeof(u64)), sizeof(u64));
}

void emit_return_address(struct program *p)
{
	emit_user_registers(p);
	emit_user_register(p, R0, R0, USER_REGISTER_LR);
}
#endif

void emit_go_process(struct program *p, label is_other)
{
	emit_restore(p, R1, SLOT_RECORD);
	emit_load(p, R1, R1, MEMBER(struct record, pid));
	emit_jump_if(p, R1, BPF_JEQ, 0, is_other);
	emit_move(p, R2, R1);
	emit_alu(p, R2, BPF_AND, GO_PROCESS_SLOTS - 1);
	emit_alu(p, R2, BPF_MUL, sizeof(struct go_process_slot));
	emit_area(p, R4, p->runtime->goroutines, offsetof(struct goroutine_table, processes));
	emit_alu_reg(p, R4, BPF_ADD, R2);
	emit_load(p, R2, R4, MEMBER(struct go_process_slot, pid));
	emit_jump_if_reg(p, R1, BPF_JNE, R2, is_other);
}

void emit_running_g(struct program *p, label skip)
{
	label in_register = label_new(p), done = label_new(p);

	emit_call(p, BPF_FUNC_get_current_task_btf);
	emit_load(p, R0, R0, program_offset(p, "task_struct", TASK_THREAD_POINTER), 8);
	emit_go_process(p, skip);
	emit_load(p, R1, R4, MEMBER(struct go_process_slot, g_in_tls));
	emit_jump_if(p, R1, BPF_JEQ, 0, in_register);
	emit_extend(p, R1, sizeof(s32), true);
	emit_alu_reg(p, R0, BPF_ADD, R1);
	emit_user_word(p, 0);
	emit_jump(p, done);
	label_place(p, in_register);
	emit_user_registers(p);
	emit_user_register(p, R0, R0, G_REGISTER);
	label_place(p, done);
}

void emit_innermost_return(struct program *p, enum reg task, label none)
{
	emit_load(p, R0, task, program_offset(p, "task_struct", "utask"), 8);
	emit_jump_if(p, R0, BPF_JEQ, 0, none);
	emit_load(p, R0, R0, program_offset(p, "uprobe_task", "return_instances"), 8);
	emit_jump_if(p, R0, BPF_JEQ, 0, none);
}
