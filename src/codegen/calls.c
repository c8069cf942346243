#include "codegen/calls.h"

#include "codegen/emit.h"

#define FRAME_SIZE 512
#define UNKNOWN_BYTE (-1)

static const struct {
	enum bpf_func_id helper;
	enum call_kind operation;
} helpers[] = {
	{BPF_FUNC_perf_event_output, OPERATION_PERF_OUTPUT},
	{BPF_FUNC_perf_event_read, OPERATION_READ_COUNTER},
	{BPF_FUNC_perf_event_read_value, OPERATION_READ_COUNTER},
	{BPF_FUNC_ringbuf_output, OPERATION_RING_OUTPUT},
	{BPF_FUNC_ringbuf_reserve, OPERATION_RING_RESERVE},
	{BPF_FUNC_ringbuf_reserve_dynptr, OPERATION_RING_RESERVE_DYNPTR},
	{BPF_FUNC_ringbuf_submit, OPERATION_RING_SUBMIT},
	{BPF_FUNC_ringbuf_discard, OPERATION_RING_DISCARD},
	{BPF_FUNC_ringbuf_query, OPERATION_RING_QUERY},
	{BPF_FUNC_trace_printk, OPERATION_PRINTK},
	{BPF_FUNC_trace_vprintk, OPERATION_VPRINTK},
	{BPF_FUNC_tail_call, OPERATION_TAIL_CALL},
};

static u32 operation_of(struct bpf_insn instruction)
{
	if (instruction.code != (BPF_JMP | BPF_CALL) || instruction.src_reg)
		return OPERATION_NONE;
	if (instruction.imm >= WEIR_STUB_MARK && instruction.imm < WEIR_STUB(OPERATION_COUNT, 0))
		return (instruction.imm - WEIR_STUB_MARK) >> 16;
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		if (instruction.imm == (s32)helpers[i].helper)
			return helpers[i].operation;
	return OPERATION_NONE;
}

enum bpf_map_type operation_map_type(u32 operation)
{
	switch (operation) {
	case WEIR_STUB_SAMPLE_SET:
	case OPERATION_PERF_OUTPUT:
	case OPERATION_READ_COUNTER:
		return BPF_MAP_TYPE_PERF_EVENT_ARRAY;
	case OPERATION_RING_OUTPUT:
	case OPERATION_RING_RESERVE:
	case OPERATION_RING_QUERY:
		return BPF_MAP_TYPE_RINGBUF;
	default:
		return BPF_MAP_TYPE_UNSPEC;
	}
}

u32 operation_map_argument(u32 operation)
{
	return operation == OPERATION_PERF_OUTPUT;
}

bool call_may_use(const struct helper_call *call, enum bpf_map_type type, u32 map)
{
	const struct known *given = &call->arguments[operation_map_argument(call->operation)];

	return type && type == operation_map_type(call->operation) &&
	       (given->kind != KNOWN_MAP || given->value == map);
}

bool instruction_jumps(struct bpf_insn instruction, s32 *distance)
{
	u8 class = BPF_CLASS(instruction.code), operation = BPF_OP(instruction.code);

	*distance = instruction.code == (BPF_JMP32 | BPF_JA) ? instruction.imm : instruction.off;
	return (class == BPF_JMP || class == BPF_JMP32) && operation != BPF_CALL &&
	       operation != BPF_EXIT;
}

bool instruction_names_function(struct bpf_insn instruction)
{
	return (instruction.code == (BPF_JMP | BPF_CALL) &&
		instruction.src_reg == BPF_PSEUDO_CALL) ||
	       (instruction_is_wide(instruction) && instruction.src_reg == BPF_PSEUDO_FUNC);
}

/*
 * Helpers write to the stack unseen, so what is loaded from it is trusted only if it is a pointer,
 * which the verifier would not let them overwrite. The bytes serve only to read formats.
 */
struct machine {
	struct known registers[16];
	struct known spills[FRAME_SIZE / 8];
	s16 bytes[FRAME_SIZE];
};

static const struct known nothing = {KNOWN_NOTHING};

static struct known compute(struct bpf_insn instruction, struct known to, struct known from)
{
	bool is_wide = BPF_CLASS(instruction.code) == BPF_ALU64;
	bool is_immediate = BPF_SRC(instruction.code) == BPF_K;

	if (is_immediate)
		from = (struct known){KNOWN_NUMBER, .value = instruction.imm};
	if (BPF_OP(instruction.code) == BPF_MOV && !instruction.off && from.kind != KNOWN_UNSET) {
		if (is_wide)
			return from;
		if (from.kind == KNOWN_NUMBER)
			return (struct known){KNOWN_NUMBER, .value = (u32)from.value};
	}
	if (BPF_OP(instruction.code) != BPF_ADD || !is_wide || !is_immediate ||
	    (to.kind != KNOWN_STACK && to.kind != KNOWN_DATA))
		return nothing;
	to.value += instruction.imm;
	return to;
}

static struct known load_wide(const struct bpf_insn *halves)
{
	switch (halves->src_reg) {
	case 0:
		return (struct known){KNOWN_NUMBER,
				      .value = (u64)halves[1].imm << 32 | (u32)halves->imm};
	case BPF_PSEUDO_MAP_IDX:
		return (struct known){KNOWN_MAP, .value = halves->imm};
	case BPF_PSEUDO_MAP_VALUE:
		return (struct known){KNOWN_DATA, halves->imm, halves[1].imm};
	default:
		return nothing;
	}
}

/* Where SIZE bytes at BASE + OFFSET lie in the frame, counted from its bottom; or -1. */
static s64 place_in_frame(struct known base, s32 offset, u32 size)
{
	s64 place = FRAME_SIZE + base.value + offset;

	return base.kind == KNOWN_STACK && place >= 0 && place + size <= FRAME_SIZE ? place : -1;
}

static u32 access_size(struct bpf_insn instruction)
{
	u8 size = BPF_SIZE(instruction.code);

	return size == BPF_B ? 1 : size == BPF_H ? 2 : size == BPF_W ? 4 : 8;
}

static void store(struct machine *machine, struct bpf_insn instruction, struct known stored)
{
	u32 size = access_size(instruction);
	s64 place = place_in_frame(machine->registers[instruction.dst_reg], instruction.off, size);

	if (place < 0)
		return;
	machine->spills[place / 8] = size == 8 && stored.kind > KNOWN_NUMBER ? stored : nothing;
	for (u32 i = 0; i < size; i++)
		machine->bytes[place + i] =
			stored.kind == KNOWN_NUMBER ? (u8)(stored.value >> 8 * i) : UNKNOWN_BYTE;
}

static void execute_call(struct known *registers, struct bpf_insn call)
{
	bool looks_up = !call.src_reg && call.imm == BPF_FUNC_map_lookup_elem &&
			registers[R1].kind == KNOWN_MAP;

	registers[R0] =
		looks_up ? (struct known){KNOWN_VALUE, .value = registers[R1].value} : nothing;
	for (enum reg reg = R1; reg <= R5; reg++)
		registers[reg] = (struct known){KNOWN_UNSET};
}

static void execute(struct machine *machine, const struct bpf_insn *instruction)
{
	struct known *registers = machine->registers, *to = &registers[instruction->dst_reg];
	struct known from = registers[instruction->src_reg];
	s64 place;

	switch (BPF_CLASS(instruction->code)) {
	case BPF_ALU:
	case BPF_ALU64:
		*to = compute(*instruction, *to, from);
		break;
	case BPF_LD:
		*to = instruction_is_wide(*instruction) ? load_wide(instruction) : nothing;
		break;
	case BPF_LDX:
		place = place_in_frame(from, instruction->off, 8);
		*to = place >= 0 && access_size(*instruction) == 8 ? machine->spills[place / 8]
								   : nothing;
		break;
	case BPF_ST:
		store(machine, *instruction,
		      (struct known){KNOWN_NUMBER, .value = instruction->imm});
		break;
	case BPF_STX:
		store(machine, *instruction,
		      BPF_MODE(instruction->code) == BPF_MEM ? from : nothing);
		if (BPF_MODE(instruction->code) == BPF_ATOMIC && instruction->imm & BPF_FETCH)
			registers[instruction->imm == BPF_CMPXCHG ? R0 : instruction->src_reg] =
				nothing;
		break;
	default:
		if (instruction->code == (BPF_JMP | BPF_CALL))
			execute_call(registers, *instruction);
	}
}

/* Each of these keeps in INTO only what holds for OTHER too, and says whether that changed it. */
static bool join_known(struct known *into, struct known other)
{
	enum known_kind kind = MIN(MIN(into->kind, other.kind), KNOWN_NOTHING);

	if (into->kind == kind || !memcmp(into, &other, sizeof(other)))
		return false;
	*into = (struct known){kind};
	return true;
}

static bool join(struct machine **into, const struct machine *other)
{
	struct machine *machine = *into;
	bool changed = !machine;

	if (!machine)
		machine = *into = xmemdup(other, sizeof(*other));
	for (size_t i = 0; i < ARRAY_SIZE(other->registers); i++)
		changed |= join_known(&machine->registers[i], other->registers[i]);
	for (size_t i = 0; i < ARRAY_SIZE(other->spills); i++)
		changed |= join_known(&machine->spills[i], other->spills[i]);
	for (size_t i = 0; i < FRAME_SIZE; i++) {
		if (machine->bytes[i] != other->bytes[i] && machine->bytes[i] != UNKNOWN_BYTE) {
			machine->bytes[i] = UNKNOWN_BYTE;
			changed = true;
		}
	}
	return changed;
}

static void begin_function(struct machine *machine)
{
	*machine = (struct machine){.registers[FP] = {KNOWN_STACK}};
	for (size_t i = 0; i < ARRAY_SIZE(machine->spills); i++)
		machine->spills[i] = nothing;
	memset(machine->bytes, UNKNOWN_BYTE, sizeof(machine->bytes));
}

static char *string_at(const struct machine *machine, struct known pointer)
{
	char text[FRAME_SIZE];
	s64 start = place_in_frame(pointer, 0, 1);

	for (s64 at = start; at >= 0 && at < FRAME_SIZE && machine->bytes[at] != UNKNOWN_BYTE;
	     at++) {
		text[at - start] = (char)machine->bytes[at];
		if (!machine->bytes[at])
			return xstrdup(text);
	}
	return NULL;
}

static void note_call(call_vector *calls, const struct machine *machine, u32 position,
		      struct bpf_insn instruction)
{
	struct helper_call call = {position, operation_of(instruction), instruction.imm};

	if (!call.operation)
		return;
	memcpy(call.arguments, &machine->registers[R1], sizeof(call.arguments));
	if (call.operation == OPERATION_PRINTK || call.operation == OPERATION_VPRINTK)
		call.format = string_at(machine, call.arguments[0]);
	vector_push(calls, call);
}

struct findings {
	call_vector *calls;
	bool may_return_nonzero;
};

static void note_exit(struct findings *findings, const struct machine *machine,
		      struct bpf_insn instruction)
{
	struct known result = machine->registers[R0];

	if (instruction.code == (BPF_JMP | BPF_EXIT))
		findings->may_return_nonzero |= result.kind != KNOWN_NUMBER || result.value;
}

/*
 * Runs through the code once, top to bottom. ARRIVALS has what jumps bring to each instruction.
 * Returns whether a backward jump has brought something new, which calls for another run.
 */
static bool sweep(const struct bpf_insn *code, u32 count, struct machine **arrivals,
		  struct findings *findings)
{
	struct machine machine;
	bool falls_through = false, again = false;

	for (u32 at = 0, next; at < count; at = next) {
		s32 distance;

		next = at + 1 + instruction_is_wide(code[at]);
		if (arrivals[at]) {
			if (falls_through)
				join(&arrivals[at], &machine);
			machine = *arrivals[at];
		} else if (!falls_through) {
			continue;
		}
		note_call(findings->calls, &machine, at, code[at]);
		note_exit(findings, &machine, code[at]);
		if (next <= count)
			execute(&machine, &code[at]);
		if (instruction_jumps(code[at], &distance) && next + distance < count)
			again |= join(&arrivals[next + distance], &machine) && distance < 0;
		falls_through = code[at].code != (BPF_JMP | BPF_EXIT) &&
				code[at].code != (BPF_JMP | BPF_JA) &&
				code[at].code != (BPF_JMP32 | BPF_JA);
	}
	return again;
}

/* A function starts where control cannot fall in and no jump leads. */
static void find_functions(const struct bpf_insn *code, u32 count, struct machine **arrivals)
{
	AUTO_FREE bool *is_reached = xcalloc(count + 1, sizeof(bool));
	struct machine fresh;

	for (u32 at = 0; at < count; at++) {
		s32 distance;
		bool jumps = instruction_jumps(code[at], &distance);

		if (jumps && at + 1 + distance < count)
			is_reached[at + 1 + distance] = true;
		is_reached[at + 1] |= jumps ? BPF_OP(code[at].code) != BPF_JA
					    : code[at].code != (BPF_JMP | BPF_EXIT);
	}
	begin_function(&fresh);
	for (u32 at = 0; at < count; at++)
		if (!at || !is_reached[at])
			join(&arrivals[at], &fresh);
}

static void forget_calls_from(call_vector *calls, size_t first)
{
	while (calls->count > first)
		free(calls->items[--calls->count].format);
}

static struct findings examine(const struct bpf_insn *code, u32 count, call_vector *calls)
{
	AUTO_FREE struct machine **arrivals = xcalloc(count + 1, sizeof(*arrivals));
	struct findings findings = {calls};
	size_t first = calls->count;

	find_functions(code, count, arrivals);
	while (sweep(code, count, arrivals, &findings))
		forget_calls_from(calls, first);
	for (u32 at = 0; at < count; at++)
		free(arrivals[at]);
	return findings;
}

void calls_find(const struct bpf_insn *code, u32 count, call_vector *calls)
{
	examine(code, count, calls);
}

bool code_returns_only_zero(const struct bpf_insn *code, u32 count)
{
	SCOPED(calls_deinit) call_vector calls = {};

	return !examine(code, count, &calls).may_return_nonzero;
}

void calls_deinit(call_vector *calls)
{
	forget_calls_from(calls, 0);
	vector_deinit(calls);
}
