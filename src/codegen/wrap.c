#include "codegen/wrap.h"

#include "abi/registers.h"
#include "codegen/guard.h"
#include "codegen/hit.h"
#include "codegen/predicate.h"
#include "codegen/sample_buffer.h"
#include "codegen/timed_loop.h"

#include <bpf/bpf.h>

/* What is known of each of the routine's instructions. */
struct place {
	label label;
	bool is_target;
	bool starts_function;
	bool is_called; /* by code that has been emitted */
	const struct helper_call *call;
	const struct bpf_func_info *function;
	const struct bpf_line_info *line;
};

/* The code for languages at so many calls would take a scriptlet towards the longest jump. */
#define CROWD_OF_CALLS 24

struct wrapper {
	struct program *p;
	const struct wrapping *wrapping;
	const struct routine *routine;
	struct place *places; /* with one more, which starts no real function */
	u32 main_size;
	label verdict, done;
	s32 shift; /* of the current function's frame */

	VECTOR(struct bpf_func_info) functions;
	VECTOR(struct bpf_line_info) lines;
	struct refusal *refusal;
};

static void wrapper_deinit(struct wrapper *wrapper)
{
	program_free(wrapper->p);
	free(wrapper->places);
	vector_deinit(&wrapper->functions);
	vector_deinit(&wrapper->lines);
}

void refusal_deinit(struct refusal *refusal)
{
	free(refusal->log);
	vector_deinit(&refusal->origins);
}

static u32 function_end(const struct wrapper *wrapper, u32 start)
{
	while (!wrapper->places[++start].starts_function)
		;
	return start;
}

static struct error *survey(struct wrapper *wrapper)
{
	const struct routine *routine = wrapper->routine;
	u32 count = routine->code.count;
	struct place *places = wrapper->places = xcalloc(count + 1, sizeof(*places));

	for (u32 at = 0; at < count; at++) {
		struct bpf_insn instruction = routine->code.items[at];
		s32 distance;
		bool jumps = instruction_jumps(instruction, &distance);
		u32 target = at + 1 + (jumps ? distance : instruction.imm);

		places[at].label = label_new(wrapper->p);
		if (!jumps && !instruction_names_function(instruction))
			continue;
		if (target >= count)
			return error_new("its code is damaged: a jump leads out of it");
		places[target].is_target |= jumps;
		places[target].starts_function |= !jumps;
	}
	vector_each(call, &routine->calls)
		places[call->position].call = call;
	vector_each(function, &routine->functions) {
		places[MIN(function->insn_off, count)].function = function;
		places[MIN(function->insn_off, count)].starts_function = true;
	}
	vector_each(line, &routine->lines)
		places[MIN(line->insn_off, count)].line = line;
	places[count].starts_function = true;
	wrapper->main_size = function_end(wrapper, 0);
	return NULL;
}

/* Ascribes all that has been emitted since the last call to the instruction at ORIGIN. */
static void ascribe(struct wrapper *wrapper, u32 origin)
{
	while (wrapper->refusal->origins.count < wrapper->p->code.count)
		vector_push(&wrapper->refusal->origins, origin);
}

static void describe_line(struct wrapper *wrapper, u32 at)
{
	const struct bpf_line_info *line = wrapper->places[at].line;
	u32 position = wrapper->p->code.count;

	if (line && (!wrapper->lines.count || vector_last(&wrapper->lines)->insn_off < position))
		vector_push(&wrapper->lines, *line)->insn_off = position;
}

static void describe_function(struct wrapper *wrapper, u32 start)
{
	const struct bpf_func_info *function = wrapper->places[start].function;

	if (function)
		vector_push(&wrapper->functions, *function)->insn_off = wrapper->p->code.count;
	describe_line(wrapper, start);
}

static void emit_map_reference(struct wrapper *wrapper, u32 at)
{
	const struct wrapping *wrapping = wrapper->wrapping;
	const struct wiring *wiring = wrapping->expansion.wiring;
	struct bpf_insn instruction = wrapper->routine->code.items[at];
	u32 index = instruction.imm;

	if (index >= wiring->maps.count) {
		program_fail(wrapper->p, error_new("its code is damaged: it names an unknown map"));
		return;
	}

	struct wired_map map = wiring->maps.items[index];

	if (map.type == BPF_MAP_TYPE_PERF_EVENT_ARRAY || map.type == BPF_MAP_TYPE_RINGBUF) {
		emit_set(wrapper->p, instruction.dst_reg, MAP_TOKEN(index));
		return;
	}
	if (map.type == BPF_MAP_TYPE_PROG_ARRAY) {
		/* A tail call replaces only the function that makes it. */
		bool ends_program = at < wrapper->main_size && wrapping->role != WRAP_BARE;

		program_fail(wrapper->p,
			     wrapping->program_array(wrapping, index,
						     ends_program ? WRAP_CONTINUATION : WRAP_BARE,
						     &map.fd));
	}
	emit_map(wrapper->p, instruction.dst_reg, map.fd);
}

static void emit_shifted(struct wrapper *wrapper, struct bpf_insn instruction)
{
	u8 class = BPF_CLASS(instruction.code);

	if (class == BPF_LDX ? instruction.src_reg == FP
			     : (class == BPF_ST || class == BPF_STX) && instruction.dst_reg == FP)
		instruction.off -= wrapper->shift;
	emit(wrapper->p, instruction);
	if (class == BPF_ALU64 && BPF_SRC(instruction.code) == BPF_X && instruction.src_reg == FP &&
	    wrapper->shift)
		emit_alu(wrapper->p, instruction.dst_reg, BPF_ADD,
			 BPF_OP(instruction.code) == BPF_SUB ? wrapper->shift : -wrapper->shift);
}

static struct expansion expansion_at(const struct wrapper *wrapper, u32 at)
{
	struct expansion expansion = wrapper->wrapping->expansion;

	expansion.main_size = wrapper->main_size;
	expansion.call = wrapper->places[at].call;
	return expansion;
}

static const struct front *front_of(const struct wrapping *wrapping)
{
	return wrapping->expansion.bindings ? wrapping->expansion.bindings->front : NULL;
}

static void emit_instruction(struct wrapper *wrapper, u32 at)
{
	const struct bpf_insn *instruction = &wrapper->routine->code.items[at];
	struct program *p = wrapper->p;
	s32 distance;

	if (wrapper->places[at].call) {
		struct expansion expansion = expansion_at(wrapper, at);

		emit_stub(p, &expansion);
	} else if (instruction_jumps(*instruction, &distance)) {
		emit_aimed(p, *instruction, wrapper->places[at + 1 + distance].label);
	} else if (instruction_names_function(*instruction)) {
		wrapper->places[at + 1 + instruction->imm].is_called = true;
		emit_aimed(p, *instruction, wrapper->places[at + 1 + instruction->imm].label);
	} else if (instruction->code == (BPF_JMP | BPF_EXIT) && at < wrapper->main_size &&
		   (wrapper->wrapping->role != WRAP_BARE || front_of(wrapper->wrapping))) {
		emit_jump(p, wrapper->verdict);
	} else if (instruction_is_wide(*instruction) &&
		   instruction->src_reg == BPF_PSEUDO_MAP_IDX) {
		emit_map_reference(wrapper, at);
		return;
	} else {
		emit_shifted(wrapper, *instruction);
	}
	if (instruction_is_wide(*instruction) && at + 1 < wrapper->routine->code.count)
		emit(p, instruction[1]);
}

static void emit_function(struct wrapper *wrapper, u32 start, u32 end)
{
	u32 slot_count = start ? 0 : SLOT_FIRST_FREE;

	for (u32 at = start; at < end; at++) {
		struct expansion expansion = expansion_at(wrapper, at);
		u32 needed = expansion.call ? stub_slot_count(wrapper->p, &expansion) : 0;

		slot_count = MAX(slot_count, needed);
	}
	wrapper->shift = (s32)(wrapper->p->above_slots + slot_count * sizeof(u64));

	for (u32 at = start; at < end;
	     at += 1 + instruction_is_wide(wrapper->routine->code.items[at])) {
		if (wrapper->places[at].is_target || at == start)
			label_place_reachable(wrapper->p, wrapper->places[at].label);
		describe_line(wrapper, at);
		emit_instruction(wrapper, at);
		ascribe(wrapper, at);
	}
}

/* A classic program takes `ctx, err, a1, a2, a3`. One failed read sets err and zeroes them all. */
static void emit_classic_arguments(struct program *p, const struct probe *probe)
{
	u32 count = probe_argument_count(probe);
	label failed = label_new(p), done = label_new(p);

	for (u32 i = 0; i < count; i++) {
		emit_argument(p, probe, i, failed);
		emit_move(p, R6 + i, R0);
	}
	emit_set(p, R2, 0);
	for (u32 i = 0; i < count; i++)
		emit_move(p, R3 + i, R6 + i);
	emit_jump(p, done);
	label_place(p, failed);
	emit_set(p, R2, 1);
	for (u32 i = 0; i < count; i++)
		emit_set(p, R3 + i, 0);
	label_place(p, done);
}

/* Before and after the program's own code, its registers and its frame are free to use. */
static struct error *emit_prologue(struct wrapper *wrapper)
{
	const struct wrapping *wrapping = wrapper->wrapping;
	const struct probe *probe = wrapping->expansion.probe;
	struct program *p = wrapper->p;

	emit_entry(p);
	if (wrapping->role == WRAP_ATTACHED) {
		emit_scope_guard(p, wrapping->terms, wrapper->done);
		if (wrapping->filter)
			TRY(emit_predicate(p, probe, wrapping->filter, wrapper->done));
	}
	if (p->site->is_one_call)
		emit_imitated_context(p, probe);
	else if (wrapping->imitates_registers)
		emit_imitated_registers(p);
	if (wrapping->is_classic && wrapping->role == WRAP_ATTACHED)
		emit_classic_arguments(p, probe);
	else if (wrapping->is_classic)
		for (enum reg reg = R2; reg <= R5; reg++)
			emit_set(p, reg, 0);
	if (p->above_slots)
		emit_address(p, R1, FP, -(s32)p->above_slots);
	else
		emit_restore(p, R1, SLOT_CONTEXT);
	ascribe(wrapper, 0);
	return NULL;
}

void emit_room_above_slots(struct program *p, u32 size)
{
	emit_restore(p, R1, SLOT_CONTEXT);
	p->above_slots = size;
	emit_save(p, SLOT_CONTEXT, R1);
	emit_address(p, R1, FP, -(s32)size);
	emit_save(p, SLOT_ARGUMENT, R1);
}

static void emit_behind_front(struct wrapper *wrapper, const struct front *front)
{
	struct program *p = wrapper->p;

	emit_entry(p);
	front->emit(p, front, wrapper->verdict);
	emit_restore(p, R1, SLOT_CONTEXT);
	emit_address(p, R2, FP, -(s32)p->above_slots);
	ascribe(wrapper, 0);
	emit_function(wrapper, 0, wrapper->main_size);
	label_place(p, wrapper->verdict);
	emit_return(p);
	ascribe(wrapper, wrapper->main_size - 1);
}

static void emit_epilogue(struct wrapper *wrapper)
{
	const struct wrapping *wrapping = wrapper->wrapping;
	const struct expansion *expansion = &wrapping->expansion;
	struct program *p = wrapper->p;
	label dropped = label_new(p);

	p->has_context = true;
	p->may_be_imitated = false;
	label_place(p, wrapper->verdict);
	emit_move(p, R6, R0);
	emit_extend(p, R6, sizeof(int), false);
	if (wrapping->has_sample_buffer)
		emit_sample_buffer_find(p, &expansion->wiring->sample_buffers, expansion->hits, R7);
	emit_jump_if(p, R6, BPF_JEQ, 0, dropped);
	if (!expansion->probe->sampler)
		emit_period_guard(p, expansion->hits, wrapping->terms->period, dropped);
	if (wrapping->has_sample_buffer)
		emit_buffered_hit(p, expansion->probe, expansion->hits, R7);
	else
		emit_hit(p, expansion->probe, expansion->hits);
	label_place(p, dropped);
	if (wrapping->has_sample_buffer)
		emit_sample_buffer_release(p, R7);
	label_place(p, wrapper->done);
	emit_return(p);
	ascribe(wrapper, wrapper->main_size - 1);
}

static struct error *emit_wrapped(struct wrapper *wrapper)
{
	const struct wrapping *wrapping = wrapper->wrapping;
	struct program *p = wrapper->p;

	if (p->site->is_one_call)
		p->above_slots = ROUND_UP(wrapping->expansion.probe->format->size, 8);
	else if (wrapping->imitates_registers)
		p->above_slots =
			ROUND_UP(program_offset(p, "pt_regs", PT_REGS_LAST) + sizeof(u64), 8);
	TRY(emit_prologue(wrapper));
	emit_function(wrapper, 0, wrapper->main_size);
	if (wrapping->role != WRAP_BARE)
		emit_epilogue(wrapper);
	return NULL;
}

static struct error *refuse_timed_loop(const struct wrapper *wrapper, int *fd)
{
	struct bpf_line_info found = {};

	if (!timed_loop_find(*fd, &found))
		return NULL;
	close(TAKE_FD(*fd));
	wrapper->refusal->has_timed_loop = true;
	vector_each(line, &wrapper->lines)
		if (line->file_name_off == found.file_name_off && line->line_col == found.line_col)
			wrapper->refusal->loop_position = line->insn_off;
	return error_new("a loop may never end");
}

struct error *wrap_load(struct runtime *runtime, const struct site *site,
			const struct wrapping *wrapping, int *fd, struct refusal *refusal)
{
	const struct routine *routine = wrapping->expansion.routine;
	SCOPED(wrapper_deinit)
	struct wrapper wrapper = {
		.p = program_new(runtime, site),
		.wrapping = wrapping,
		.routine = routine,
		.refusal = refusal,
	};

	wrapper.p->is_crowded =
		!wrapping->expansion.bindings && routine->calls.count > CROWD_OF_CALLS;
	wrapper.verdict = label_new(wrapper.p);
	wrapper.done = label_new(wrapper.p);
	TRY(survey(&wrapper));
	describe_function(&wrapper, 0);
	if (front_of(wrapping))
		emit_behind_front(&wrapper, front_of(wrapping));
	else
		TRY(emit_wrapped(&wrapper));
	wrapper.p->above_slots = 0;

	/* A function follows its first caller. One that a stub has replaced has none. */
	for (u32 start = wrapper.main_size, end; start < routine->code.count; start = end) {
		end = function_end(&wrapper, start);
		if (!wrapper.places[start].is_called)
			continue;
		describe_function(&wrapper, start);
		emit_function(&wrapper, start, end);
	}

	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = routine->flags);

	if (wrapper.functions.count) {
		options.prog_btf_fd = routine->btf_fd;
		options.func_info = wrapper.functions.items;
		options.func_info_cnt = wrapper.functions.count;
		options.func_info_rec_size = sizeof(struct bpf_func_info);
		options.line_info = wrapper.lines.items;
		options.line_info_cnt = wrapper.lines.count;
		options.line_info_rec_size = sizeof(struct bpf_line_info);
	}
	TRY(program_load(wrapper.p, routine->name, &options, fd, &refusal->log));
	/* weir's own loops all end, even where a compiler has hidden that from the verifier. */
	return wrapping->expansion.bindings ? NULL : refuse_timed_loop(&wrapper, fd);
}
