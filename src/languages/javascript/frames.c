#include "languages/javascript/frames.h"

#include <errno.h>
#include <signal.h>

/* From the frame pointer. A stub's frame has a number where the others have their context. */
#define FRAME_CONTEXT (-8)
#define FRAME_CLOSURE (-16)
#define FRAME_BYTECODE (-32)
#define FRAME_BYTECODE_OFFSET (-40)
#define FRAME_FEEDBACK (-48)

#define ROOT_REGISTER 13 /* points into the isolate while generated code runs */
#define ROOT_BIAS 128
#define STACK_SIZE_MAX (256 * MIB)
#define BUILTINS_MAX 65536

#define PROLOGUE "\x55\x48\x89\xe5" /* push %rbp; mov %rsp, %rbp */
#define EPILOGUE "\x48\x8b\xe5\x5d" /* mov %rbp, %rsp; pop %rbp */
#define PROLOGUE_WITHIN 256
#define RETURN_WITHIN 6
#define HAS_FRAME (-1)

enum builtin_fact {
	RETURNS_TO_INTERPRETER = 1,
	HAS_NO_FRAME,
};

struct frame {
	struct v8_process *process;
	struct v8_isolate *isolate;
	struct unwind_state *state;
	u64 time;
	u64 sp, fp;
};

/* 0 outside the copy. */
static u64 word_at(const struct unwind_state *state, u64 address)
{
	u64 offset = address - state->stack_start, word = 0;

	if (offset < state->stack.size && state->stack.size - offset >= sizeof(word))
		memcpy(&word, state->stack.data + offset, sizeof(word));
	return word;
}

static u64 slot(const struct frame *frame, int offset)
{
	return frame->fp + offset >= frame->sp ? word_at(frame->state, frame->fp + offset) : 0;
}

static bool looks_like_javascript(const struct frame *frame)
{
	return v8_is_reference(slot(frame, FRAME_CONTEXT)) &&
	       v8_is_reference(slot(frame, FRAME_CLOSURE));
}

/* An isolate begins with its thread's stack limit, once for JavaScript and once for C++. */
static bool is_isolate(const struct frame *frame, u64 address)
{
	u64 words[8];

	vm_read(&frame->process->vm, address, words, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		for (size_t j = 0; j < i; j++)
			if (words[i] == words[j] && frame->sp - words[i] < STACK_SIZE_MAX)
				return true;
	return false;
}

static bool make_room(struct v8_process *process)
{
	if (process->isolates.count < V8_ISOLATES_MAX)
		return true;
	table_each(entry, &process->isolates) {
		if (tgkill(process->vm.pid, entry->key, 0) && errno == ESRCH) {
			v8_isolate_free(table_remove(&process->isolates, entry->key));
			return true;
		}
	}
	return false;
}

/* A new thread may have the id of an earlier one, so a doubtful register is checked again. */
static struct v8_isolate *isolate_of(const struct frame *frame, u32 tid)
{
	struct v8_process *process = frame->process;
	struct v8_isolate *isolate = table_get(&process->isolates, tid);
	u64 address = frame->state->registers[ROOT_REGISTER] - ROOT_BIAS;

	if (isolate && (isolate->address == address || frame->state->is_return))
		return isolate;
	if (!looks_like_javascript(frame) || !is_isolate(frame, address) ||
	    !(isolate || make_room(process)))
		return isolate;
	isolate = v8_isolate_new(&process->vm, &process->layout, address);
	v8_isolate_free(table_put(&process->isolates, tid, isolate));
	return isolate;
}

static bool is_known(const struct frame *frame, u64 pc, enum builtin_fact fact)
{
	return (uintptr_t)table_get(&frame->process->builtins, pc) == fact;
}

/*
 * Whether the frame is FUNCTION's, or a builtin's with leftovers in its slots. The closure tells,
 * and then FACT holds for PC for good. One that has moved away was not a builtin's, as those stay.
 */
static bool establish(const struct frame *frame, u64 pc, enum builtin_fact fact,
		      const struct v8_code *function)
{
	struct v8_process *process = frame->process;
	const struct v8_heap *heap = &frame->isolate->heap;

	if (is_known(frame, pc, fact))
		return true;

	u64 shared = v8_field(heap, slot(frame, FRAME_CLOSURE), process->layout.at.function_shared);

	if (shared != function->shared)
		return !frame->isolate->era.is_last &&
		       !v8_has_type(heap, shared, process->layout.types.shared);
	if (process->builtins.count < BUILTINS_MAX)
		table_put(&process->builtins, pc, (void *)(uintptr_t)fact);
	return true;
}

static const struct v8_code *bytecode_at(const struct frame *frame, u64 bytecode)
{
	struct v8_hints hints = {slot(frame, FRAME_CLOSURE),
				 {slot(frame, FRAME_BYTECODE_OFFSET), slot(frame, FRAME_FEEDBACK)}};

	if (!v8_is_reference(bytecode))
		return NULL;
	return v8_bytecode(frame->isolate, bytecode, &hints, frame->time);
}

/* The code that has the name of the function that runs CODE. Or NULL. */
static const struct v8_code *function_of(const struct frame *frame, const struct v8_code *code)
{
	if (code->kind == V8_BASELINE)
		return bytecode_at(frame, code->bytecode);
	return code->kind == V8_OPTIMISED ? code : NULL;
}

/* The same for the frame that a call will return to at PC. */
static const struct v8_code *function_returned_to(const struct frame *frame, u64 pc)
{
	const struct v8_code *code = v8_machine_code(frame->isolate, pc - 1, frame->time);

	if (!code || code->kind != V8_BUILTIN)
		return code ? function_of(frame, code) : NULL;
	if (!v8_is_integer(slot(frame, FRAME_BYTECODE_OFFSET)))
		return NULL;
	code = bytecode_at(frame, slot(frame, FRAME_BYTECODE));
	return code && establish(frame, pc, RETURNS_TO_INTERPRETER, code) ? code : NULL;
}

/* How many words interrupted code has pushed, if it is before or after its frame's life. */
static int words_pushed(const struct frame *frame, const struct v8_code *code, u64 pc)
{
	if (code->kind == V8_BASELINE)
		return slot(frame, FRAME_BYTECODE) == code->bytecode ? HAS_FRAME : 0;

	const char *start = code->instructions.data, *at = start + (pc - code->span.start);
	const char *prologue =
		memmem(start, MIN(code->span.size, PROLOGUE_WITHIN), PROLOGUE, strlen(PROLOGUE));
	size_t behind = MIN((size_t)(at - start), RETURN_WITHIN + strlen(EPILOGUE));

	if (prologue && at < prologue + strlen(PROLOGUE))
		return at > prologue;
	return memmem(at - behind, behind, EPILOGUE, strlen(EPILOGUE)) ? 0 : HAS_FRAME;
}

/* Moves to the caller. */
static bool leave(const struct frame *frame, int pushed)
{
	struct unwind_state *state = frame->state;
	const struct machine *machine = state->machine;
	u64 address =
		pushed == HAS_FRAME ? frame->fp + sizeof(u64) : frame->sp + pushed * sizeof(u64);

	if (pushed == HAS_FRAME)
		state->registers[machine->fp] = slot(frame, 0);
	state->registers[machine->pc] = word_at(state, address);
	state->registers[machine->sp] = address + sizeof(u64);
	state->is_return = true;
	return address >= frame->sp && state->registers[machine->pc];
}

static enum unwind_step take(const struct frame *frame, const struct v8_code *function, u64 pc,
			     int pushed, struct stack_walk *walk)
{
	if (!function)
		return STEP_NATIVE;
	if (walk && function->kind == V8_OPTIMISED)
		v8_code_add_inlined(function, pc, walk, frame->sp);
	if (walk)
		stack_walk_add(walk, function->word, frame->sp);
	return leave(frame, pushed) ? STEP_TAKEN : STEP_STUCK;
}

/* Most builtins, and the interpreter's handlers, run in the frame of the function that called. */
static enum unwind_step step_from_builtin(const struct frame *frame, u64 pc,
					  struct stack_walk *walk)
{
	if (!looks_like_javascript(frame))
		return STEP_NATIVE;
	if (!is_known(frame, pc, HAS_NO_FRAME)) {
		u64 top = word_at(frame->state, frame->sp);
		const struct v8_code *caller = function_returned_to(frame, top);

		if (!caller || !establish(frame, pc, HAS_NO_FRAME, caller))
			return STEP_NATIVE;
	}
	if (walk)
		stack_walk_add(walk, pc, frame->sp);
	return leave(frame, 0) ? STEP_TAKEN : STEP_STUCK;
}

static struct frame frame_of(struct v8_process *process, struct unwind_state *state)
{
	return (struct frame){process, .state = state, .sp = state->registers[state->machine->sp],
			      .fp = state->registers[state->machine->fp]};
}

enum unwind_step v8_step(struct v8_process *process, const struct event *event,
			 struct unwind_state *state, struct stack_walk *walk)
{
	struct frame frame = frame_of(process, state);
	u64 pc = state->registers[state->machine->pc];

	if (state->is_return && !looks_like_javascript(&frame))
		return STEP_NATIVE;
	frame.time = event->time;
	frame.isolate = isolate_of(&frame, event->tid);
	if (!frame.isolate)
		return STEP_NATIVE;
	v8_isolate_prepare(frame.isolate, frame.time);
	if (state->is_return)
		return take(&frame, function_returned_to(&frame, pc), pc - 1, HAS_FRAME, walk);

	const struct v8_code *code = v8_machine_code(frame.isolate, pc, frame.time);

	if (!code || code->kind == V8_NATIVE || code->kind == V8_NO_FUNCTION)
		return STEP_NATIVE;
	if (code->kind == V8_BUILTIN)
		return step_from_builtin(&frame, pc, walk);

	int pushed = words_pushed(&frame, code, pc);

	return take(&frame, function_of(&frame, code), pc, pushed, walk);
}

void v8_read_ahead(struct v8_process *process, const struct event *event)
{
	struct unwind_state state;
	bool more = true;

	unwind_state_init(&state, machine_named(NULL, false), &event->sample.user);
	for (u32 steps = 0; more && steps < WALK_FRAMES_MAX; steps++) {
		struct frame frame = frame_of(process, &state);
		enum unwind_step step = v8_step(process, event, &state, NULL);

		more = step == STEP_NATIVE ? leave(&frame, HAS_FRAME) : step == STEP_TAKEN;
	}
}

void v8_process_deinit(struct v8_process *process)
{
	table_each(entry, &process->isolates)
		v8_isolate_free(entry->value);
	table_deinit(&process->isolates);
	table_deinit(&process->builtins);
	v8_layout_deinit(&process->layout);
}
