/*
 * A compiled method's frame has a size that its blob states, and starts with the return address and
 * the caller's rbp. The interpreter and most stubs keep a frame pointer in rbp. Compiled code uses
 * that register for data, but always saves it, so it is right again in each frame that needs it.
 */
#include "languages/java/frames.h"

#include "languages/java/sites.h"

#define WORD 8ULL
#define R13 13 /* the interpreter's place in the bytecode */

/* Below the frame pointer of an interpreted frame. */
#define CALLER_SP_SLOT (1 * WORD)
#define METHOD_SLOT (3 * WORD)
#define BYTECODE_SLOT (8 * WORD)

#define PROLOGUE_SIZE_MAX 64
#define STUB_FRAME_MAX (4 * KIB)

#define PUSH_RBP "\x55"
#define POP_RBP "\x5d"
#define RETURN "\xc3"
#define JUMP "\xe9"
#define JUMP_IF_ABOVE "\x0f\x87"
#define SET_RBP "\x48\x8b\xec"
#define SHORT_SUB_RSP "\x48\x83\xec"
#define LONG_SUB_RSP "\x48\x81\xec"
#define SHORT_STORE_RBP "\x48\x89\x6c\x24"
#define LONG_STORE_RBP "\x48\x89\xac\x24"
#define SHORT_POLL "\x49\x3b\x67" /* cmp offset(%r15), %rsp */
#define LONG_POLL "\x49\x3b\xa7"
#define SHORT_POLL_SIZE 4
#define LONG_POLL_SIZE 7

/* One frame, as it is being left. */
struct java_frame {
	struct hotspot *hotspot;
	u64 time;
	struct unwind_state *state;
	struct stack_walk *walk;
	u64 pc, sp, fp;
	struct code_blob *blob;
};

/* 0 outside the copy. */
static u64 stack_word(const struct unwind_state *state, u64 address)
{
	return hotspot_field(state->stack, address - state->stack_start, u64);
}

static u64 known_register(const struct unwind_state *state, u32 number)
{
	return state->known >> number & 1 ? state->registers[number] : 0;
}

/* Java code saves no other register for its caller. */
static enum unwind_step go_to(const struct java_frame *frame, u64 pc, u64 sp, u64 fp)
{
	struct unwind_state *state = frame->state;
	const struct machine *machine = state->machine;

	if (!pc || sp <= frame->sp)
		return STEP_STUCK;
	state->registers[machine->pc] = pc;
	state->registers[machine->sp] = sp;
	state->registers[machine->fp] = fp;
	state->known = 1ULL << machine->pc | 1ULL << machine->sp | 1ULL << machine->fp;
	state->is_return = true;
	return STEP_TAKEN;
}

/* For a frame that ends at END with a return address, which only generated code can have left. */
static enum unwind_step leave(const struct java_frame *frame, u64 end, bool has_saved_fp)
{
	u64 pc = stack_word(frame->state, end - WORD);

	if (!code_cache_holds(&frame->hotspot->code, pc))
		return STEP_STUCK;
	return go_to(frame, pc, end,
		     has_saved_fp ? stack_word(frame->state, end - 2 * WORD) : frame->fp);
}

static enum unwind_step leave_after(const struct java_frame *frame, u64 size)
{
	return leave(frame, frame->sp + size, size > WORD);
}

static bool is_at(const struct java_frame *frame, s64 distance, const char *code)
{
	return code_blob_has(frame->blob, frame->pc + distance, code);
}

/* A prologue pushes rbp and lowers rsp, or lowers rsp and then stores rbp. */
static enum unwind_step leave_prologue(const struct java_frame *frame)
{
	const struct code_blob *blob = frame->blob;

	for (u64 at = blob->entry; at < MIN(frame->pc, blob->entry + PROLOGUE_SIZE_MAX); at++)
		if (code_blob_has(blob, at, SHORT_SUB_RSP) || code_blob_has(blob, at, LONG_SUB_RSP))
			return leave(frame, frame->sp + blob->frame_size,
				     !is_at(frame, 0, SHORT_STORE_RBP) &&
					     !is_at(frame, 0, LONG_STORE_RBP));

	bool has_pushed = frame->pc > blob->entry &&
			  (is_at(frame, -1, PUSH_RBP) || is_at(frame, -4, PUSH_RBP SET_RBP));

	return leave_after(frame, has_pushed ? 2 * WORD : WORD);
}

/* An epilogue raises rsp, pops rbp, polls for a safepoint, and returns or rethrows. */
static bool has_popped_frame(const struct java_frame *frame)
{
	return is_at(frame, 0, RETURN) || is_at(frame, -1, POP_RBP SHORT_POLL) ||
	       is_at(frame, -1, POP_RBP LONG_POLL) || is_at(frame, -1, POP_RBP JUMP) ||
	       (is_at(frame, 0, JUMP_IF_ABOVE) &&
		(is_at(frame, -1 - SHORT_POLL_SIZE, POP_RBP SHORT_POLL) ||
		 is_at(frame, -1 - LONG_POLL_SIZE, POP_RBP LONG_POLL)));
}

static enum unwind_step leave_compiled(const struct java_frame *frame)
{
	const struct code_blob *blob = frame->blob;

	if (frame->state->is_return)
		return leave_after(frame, blob->frame_size);
	if (!blob->frame_size || has_popped_frame(frame))
		return leave_after(frame, WORD);
	if (frame->pc < blob->frame_complete)
		return leave_prologue(frame);
	return leave_after(frame, is_at(frame, 0, POP_RBP) ? 2 * WORD : blob->frame_size);
}

/* Stubs and native code have addresses or markers, which have no language. */
static bool was_left_by_method(const struct java_frame *frame)
{
	const struct stack_walk *walk = frame->walk;
	const struct typed_frame *callee =
		walk->count
			? typed_frame_find(frame->hotspot->vm.frames, walk->words[walk->count - 1])
			: NULL;

	return callee && callee->language;
}

/* The frame of a method that was deoptimised returns to a handler, and keeps the true address. */
static const struct java_site *site_of(const struct java_frame *frame)
{
	struct code_blob *blob = frame->blob;
	const struct java_site *site = java_site_at(frame->hotspot, blob, frame->pc, frame->time);

	if (!site || site->is_exact || !frame->state->is_return)
		return site;

	u64 original = stack_word(frame->state, frame->sp + blob->original_pc);
	const struct java_site *before =
		original >= blob->code && original - blob->address < blob->copy.size
			? java_site_at(frame->hotspot, blob, original, frame->time)
			: NULL;

	return before && before->is_exact ? before : site;
}

static void add_site(struct stack_walk *walk, const struct java_site *site, u64 sp)
{
	if (!site)
		stack_walk_add(walk, TYPED_FRAME_UNKNOWN, sp);
	for (u32 i = 0; site && i < site->count; i++)
		stack_walk_add(walk, site->words[i], sp);
}

/* What lies beyond a virtual thread's first frame is its carrier's, and did not call it. */
static enum unwind_step step_compiled(const struct java_frame *frame)
{
	const struct java_site *site = site_of(frame);

	if (site && site->starts_virtual_thread && was_left_by_method(frame))
		return STEP_DONE;
	if (site && !site->is_exact && was_left_by_method(frame))
		return STEP_STUCK;
	add_site(frame->walk, site, frame->sp);
	return leave_compiled(frame);
}

/* The running frame's place is in a register, and is saved in the frame only for calls. */
static u64 interpreted_word(const struct java_frame *frame)
{
	struct java_methods *methods = &frame->hotspot->methods;
	struct java_method *method = java_method_at(
		methods, stack_word(frame->state, frame->fp - METHOD_SLOT), frame->time);

	if (!method)
		return TYPED_FRAME_UNKNOWN;

	u64 saved = stack_word(frame->state, frame->fp - BYTECODE_SLOT) - method->bytecode;
	u64 running = known_register(frame->state, R13) - method->bytecode;
	u64 bci = running < method->bytecode_size ? running : saved;

	if (method->bytecode_size && saved >= method->bytecode_size)
		return TYPED_FRAME_UNKNOWN;
	return java_method_word(methods, method, method->bytecode_size ? (s32)bci : BCI_UNKNOWN,
				false);
}

/* Until a method's frame is built, its time is its caller's. */
static enum unwind_step step_interpreted(const struct java_frame *frame)
{
	const struct unwind_state *state = frame->state;
	u64 fp = frame->fp, pc = stack_word(state, fp + WORD);

	if (fp < frame->sp || !code_cache_holds(&frame->hotspot->code, pc)) {
		stack_walk_add(frame->walk, frame->blob->word, frame->sp);
		return STEP_STUCK;
	}
	stack_walk_add(frame->walk,
		       fp - BYTECODE_SLOT < frame->sp ? frame->blob->word : interpreted_word(frame),
		       frame->sp);

	u64 sp = fp == frame->sp ? known_register(state, R13)
				 : stack_word(state, fp - CALLER_SP_SLOT);

	return go_to(frame, pc, sp, stack_word(state, fp));
}

/* A method returns to a stub only where the rest of a virtual thread's frames are on the heap. */
static enum unwind_step step_stub(const struct java_frame *frame)
{
	const struct code_blob *blob = frame->blob;
	bool is_running = !frame->state->is_return;

	if (was_left_by_method(frame))
		return STEP_STUCK;
	stack_walk_add(frame->walk, blob->word, frame->sp);
	if (is_running && is_at(frame, -1, PUSH_RBP SET_RBP))
		return leave_after(frame, 2 * WORD);
	if (is_running && leave_after(frame, WORD) == STEP_TAKEN)
		return STEP_TAKEN;
	if (blob->kind == BLOB_TRAMPOLINE)
		return STEP_STUCK;
	if (blob->frame_size && !is_running)
		return leave_after(frame, blob->frame_size);
	if (frame->fp - frame->sp < STUB_FRAME_MAX)
		return leave(frame, frame->fp + 2 * WORD, true);
	return STEP_STUCK;
}

enum unwind_step java_frames_step(struct hotspot *hotspot, u64 time, struct unwind_state *state,
				  struct stack_walk *walk)
{
	const struct machine *machine = state->machine;
	u64 pc = state->registers[machine->pc], fp = known_register(state, machine->fp);

	if (!code_cache_holds(&hotspot->code, pc))
		return STEP_NATIVE;

	struct java_frame frame = {hotspot, time, state, walk, pc, state->registers[machine->sp],
				   fp};

	if (pc == hotspot->call_stub_return)
		return go_to(&frame, stack_word(state, fp + WORD), fp + 2 * WORD,
			     stack_word(state, fp));
	frame.blob = code_cache_find(&hotspot->code, pc, time);
	if (!frame.blob) {
		stack_walk_add(walk, TYPED_FRAME_UNKNOWN, frame.sp);
		return STEP_STUCK;
	}
	if (frame.blob->kind == BLOB_METHOD)
		return step_compiled(&frame);
	return frame.blob->kind == BLOB_INTERPRETER ? step_interpreted(&frame) : step_stub(&frame);
}

bool java_frames_name_chain(struct hotspot *hotspot, u64 time, struct stack_walk *walk)
{
	u64 chain[WALK_FRAMES_MAX];
	size_t count = walk->count;

	memcpy(chain, walk->words, count * sizeof(*chain));
	walk->count = 0;
	for (const u64 *pc = chain; pc < chain + count; pc++) {
		struct code_blob *blob = code_cache_find(&hotspot->code, *pc, time);
		bool is_compiled = blob && blob->kind == BLOB_METHOD;

		if (is_compiled)
			add_site(walk, java_site_at(hotspot, blob, *pc, time), 0);
		else if (*pc != hotspot->call_stub_return)
			stack_walk_add(walk, blob ? blob->word : *pc, 0);
		if (is_compiled && !hotspot->keeps_frame_pointers)
			return false;
	}
	return true;
}

static void prefetch_frame(struct hotspot *hotspot, u64 time, const struct unwind_state *state,
			   u64 pc, u64 fp)
{
	struct code_blob *blob = code_cache_find(&hotspot->code, pc, time);

	if (blob && blob->kind == BLOB_METHOD)
		java_site_at(hotspot, blob, pc, time);
	else if (blob && blob->kind == BLOB_INTERPRETER)
		java_method_at(&hotspot->methods, stack_word(state, fp - METHOD_SLOT), time);
}

/* Any word may be a return address, with a frame pointer below it. That spares a native walk. */
void java_frames_prefetch(struct hotspot *hotspot, u64 time, const struct unwind_state *state)
{
	struct cursor stack = cursor_over(state->stack.data, state->stack.size);
	u64 below = known_register(state, state->machine->fp);

	prefetch_frame(hotspot, time, state, state->registers[state->machine->pc], below);
	while (stack.left >= WORD) {
		u64 word = cursor_read(&stack, u64);

		if (code_cache_holds(&hotspot->code, word))
			prefetch_frame(hotspot, time, state, word, below);
		below = word;
	}
}
