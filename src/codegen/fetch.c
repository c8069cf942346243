#include "codegen/fetch.h"

#include "base/text.h"
#include "probe/registers.h"

static void emit_copy(struct program *p, enum memory memory, enum reg to, enum reg size,
		      enum reg from, bool is_string)
{
	enum bpf_func_id user = is_string ? BPF_FUNC_probe_read_user_str : BPF_FUNC_probe_read_user;
	enum bpf_func_id kernel =
		is_string ? BPF_FUNC_probe_read_kernel_str : BPF_FUNC_probe_read_kernel;

	emit_move(p, R1, to);
	emit_move(p, R2, size);
	emit_move(p, R3, from);
	if (memory != MEMORY_EITHER) {
		emit_call(p, memory == MEMORY_USER ? user : kernel);
		return;
	}

	label in_kernel = label_new(p), done = label_new(p);

	emit_jump_if(p, R3, BPF_JSLT, 0, in_kernel);
	emit_call(p, user);
	emit_jump(p, done);
	label_place(p, in_kernel);
	emit_call(p, kernel);
	label_place(p, done);
}

void emit_read(struct program *p, enum memory memory, enum reg address, u32 size, label fault)
{
	emit_move(p, R3, address);
	emit_set(p, R1, 0);
	emit_save(p, SLOT_SCRATCH, R1);
	emit_slot_address(p, R1, SLOT_SCRATCH);
	emit_set(p, R2, size);
	emit_copy(p, memory, R1, R2, R3, false);
	if (fault != NO_FAULT)
		emit_jump_if(p, R0, BPF_JNE, 0, fault);
	emit_restore(p, R0, SLOT_SCRATCH);
}

void emit_failed_read(struct program *p)
{
	emit_state(p, R1, failed_reads);
	emit_set(p, R0, 1);
	emit_atomic(p, R1, 0, sizeof(u64), BPF_ADD, R0);
	emit_set(p, R0, 0);
}

void emit_read_value(struct program *p, enum memory memory, enum reg address, u32 size, label fault)
{
	if (fault != NO_FAULT) {
		emit_read(p, memory, address, size, fault);
		return;
	}

	label failed = label_new(p), done = label_new(p);

	emit_read(p, memory, address, size, failed);
	emit_jump(p, done);
	label_place(p, failed);
	emit_failed_read(p);
	label_place(p, done);
}

void emit_read_string(struct program *p, enum memory memory, enum reg to, enum reg size,
		      enum reg from)
{
	emit_copy(p, memory, to, size, from, true);
}

static void add_constant(struct program *p, enum reg reg, s64 addend)
{
	if (!addend)
		return;
	emit_set(p, R1, addend);
	emit_alu_reg(p, reg, BPF_ADD, R1);
}

/* R0 = the context's address as a plain number, on which the verifier allows any arithmetic. */
static void fetch_context_address(struct program *p)
{
	emit_slot_address(p, R3, SLOT_CONTEXT);
	emit_read(p, MEMORY_KERNEL, R3, sizeof(u64), NO_FAULT);
}

static void fetch_from_memory(struct program *p, struct value_location location, label fault)
{
	emit_restore(p, R1, SLOT_CONTEXT);
	emit_load(p, R3, R1, location.offset, sizeof(u64));
	if (location.scale) {
		emit_load(p, R2, R1, location.index, sizeof(u64));
		emit_alu(p, R2, BPF_MUL, location.scale);
		emit_alu_reg(p, R3, BPF_ADD, R2);
	}
	add_constant(p, R3, location.addend);
	emit_read_value(p, p->site->hook == HOOK_UPROBE ? MEMORY_USER : MEMORY_KERNEL, R3,
			location.size, fault);
}

static void fetch_array_address(struct program *p, struct value_location location)
{
	fetch_context_address(p);
	if (location.kind == LOCATION_IN_CONTEXT) {
		add_constant(p, R0, location.offset);
		return;
	}
	emit_restore(p, R1, SLOT_CONTEXT);
	emit_load(p, R1, R1, location.offset, sizeof(u16));
	emit_alu_reg(p, R0, BPF_ADD, R1);
	if (location.kind == LOCATION_REL_LOC)
		add_constant(p, R0, location.offset + sizeof(u32));
}

static void fetch_user_function(struct program *p)
{
	if (p->site->is_link) {
		emit_restore(p, R1, SLOT_CONTEXT);
		emit_call(p, BPF_FUNC_get_func_ip);
	} else {
		/*
		 * Older kernels lack that helper. `vaddr` points to a probe and then the address.
		 */
		emit_call(p, BPF_FUNC_get_current_task);
		emit_peek(p, R0, program_offset(p, "task_struct", "utask"), sizeof(u64));
		emit_peek(p, R0, program_offset(p, "uprobe_task", "vaddr"), sizeof(u64));
		emit_peek(p, R0, sizeof(u64), sizeof(u64));
	}
	add_constant(p, R0, -(s64)p->site->skipped);
}

/*
 * On x86-64 the context lies at the top of the trampoline's frame. Above the saved frame pointer
 * is the caller's address, behind one into the function itself if that called the trampoline.
 */
static void fetch_fexit_caller(struct program *p, s32 context_size)
{
	const s32 patch_size_max = 16;
	label done = label_new(p);

	emit_restore(p, R0, SLOT_CONTEXT);
	emit_peek(p, R0, context_size + sizeof(u64), sizeof(u64));
	emit_restore(p, R1, SLOT_CONTEXT);
	emit_call(p, BPF_FUNC_get_func_ip);
	emit_restore(p, R1, SLOT_SCRATCH);
	emit_alu_reg(p, R1, BPF_SUB, R0);
	emit_restore(p, R0, SLOT_SCRATCH);
	emit_jump_if(p, R1, BPF_JGT, patch_size_max, done);
	emit_restore(p, R0, SLOT_CONTEXT);
	emit_peek(p, R0, context_size + 2 * sizeof(u64), sizeof(u64));
	label_place(p, done);
}

void emit_fetch(struct program *p, struct value_location location, label fault)
{
	switch (location.kind) {
	case LOCATION_NOWHERE:
	case LOCATION_CONSTANT:
		emit_set(p, R0, location.addend);
		return;
	case LOCATION_CONTEXT:
		emit_restore(p, R0, SLOT_CONTEXT);
		emit_load(p, R0, R0, location.offset, location.size);
		add_constant(p, R0, location.addend);
		break;
	case LOCATION_CONTEXT_POINTER:
		emit_restore(p, R0, SLOT_CONTEXT);
		emit_peek(p, R0, location.offset, sizeof(u64));
		return;
	case LOCATION_CALL_REGISTER:
		emit_restore(p, R0, SLOT_CONTEXT);
		emit_load(p, R0, R0, location.offset, sizeof(u64));
		emit_load(p, R0, R0, (s32)location.addend, location.size);
		break;
	case LOCATION_MEMORY:
		fetch_from_memory(p, location, fault);
		break;
	case LOCATION_IN_CONTEXT:
	case LOCATION_DATA_LOC:
	case LOCATION_REL_LOC:
		fetch_array_address(p, location);
		return;
	case LOCATION_KERNEL_FUNCTION:
		emit_restore(p, R1, SLOT_CONTEXT);
		emit_call(p, BPF_FUNC_get_func_ip);
		return;
	case LOCATION_USER_FUNCTION:
		fetch_user_function(p);
		return;
	case LOCATION_FEXIT_CALLER:
		fetch_fexit_caller(p, location.offset);
		return;
	}
	if (location.is_signed)
		emit_extend(p, R0, location.size, true);
}

void emit_value(struct program *p, const struct probe *probe, const char *name, label fault)
{
	const struct value *value = probe_value(probe, name);

	emit_fetch(p, value ? value_location(value, p->site->index) : (struct value_location){},
		   fault);
}

void emit_frame(struct program *p, const struct probe *probe)
{
	if (probe->stack != STACK_GOROUTINE) {
		emit_value(p, probe, VALUE_FRAME, NO_FAULT);
		return;
	}
	emit_value(p, probe, VALUE_STACK_TOP, NO_FAULT);

	enum slot top = program_add_slots(p, 1);

	emit_save(p, top, R0);
	emit_value(p, probe, VALUE_FRAME, NO_FAULT);
	emit_restore(p, R1, top);
	emit_alu_reg(p, R0, BPF_SUB, R1);
	p->slot_count--;
	emit_extend(p, R0, sizeof(u32), false);
}

void emit_goroutine(struct program *p, const struct probe *probe)
{
	emit_value(p, probe, VALUE_GOROUTINE, NO_FAULT);
}

void emit_call_number(struct program *p)
{
	struct value_location at_entry = {LOCATION_CONTEXT, sizeof(u64), .size = sizeof(u32)};
	struct value_location at_exit = {LOCATION_CALL_REGISTER, .addend = register_syscall_number,
					 .size = sizeof(u32)};

	emit_fetch(p, text_is(p->site->target, "sys_enter") ? at_entry : at_exit, NO_FAULT);
}

void emit_native_call_guard(struct program *p, label other)
{
#if defined(__x86_64__)
	const char *member = "thread_info.status";
	const s32 flag = 0x2;
#else
	const char *member = "thread_info.flags";
	const s32 flag = 1 << 22;
#endif

	emit_call(p, BPF_FUNC_get_current_task_btf);
	emit_load(p, R0, R0, program_offset(p, "task_struct", member), sizeof(u32));
	emit_jump_if(p, R0, BPF_JSET, flag, other);
}

void emit_call_check(struct program *p)
{
	if (!p->site->is_one_call)
		return;

	label other = label_new(p), wanted = label_new(p);

	emit_call_number(p);
	emit_jump_if(p, R0, BPF_JNE, p->site->call_number, other);
	emit_native_call_guard(p, other);
	emit_jump(p, wanted);
	label_place(p, other);
	emit_return(p);
	label_place(p, wanted);
	emit_restore(p, R1, SLOT_CONTEXT);
}
