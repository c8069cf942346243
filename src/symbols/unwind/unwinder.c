#include "symbols/unwind/unwinder.h"

#include "base/log.h"
#include "base/text.h"
#include "symbols/tasks.h"
#include "symbols/unwind/table.h"

#include <stdatomic.h>

#define RECENT_BITS 12

#define KERNEL_CHAIN_MAX 127
#define STACK_SIZE_USUAL (8 * MIB)
#define CUT_STACKS_WORTH_A_NOTE 8
#define FRAMES_BEYOND_CHANCE 3

/* A rule by address and the version of the space, which spares finding the mapping. */
struct recent {
	u64 address;
	u64 context;
	const struct rule *rule;
};

struct unwinder {
	struct sink sink;
	struct tasks *tasks;
	struct interner rules;
	const struct machine *machines[2]; /* by `is_32_bit` */
	u64 unloads;			   /* of objects, when `recent` was last cleared */
	bool reads_finished_chains;	   /* weir has marked them while it recorded */
	u64 cut_words[CUT_COUNT];
	u64 stacks, cut_stacks[CUT_COUNT];
	struct unwind_guide *guide; /* or NULL */
	struct stack_walk walk;
	struct recent recent[1 << RECENT_BITS];
};

static struct unwinder *unwinder_of(struct sink *sink)
{
	return container_of(sink, struct unwinder, sink);
}

/* NULL if no code is mapped at the pc. */
static const struct rule *rule_at(struct unwinder *unwinder, const struct address_space *space,
				  const struct unwind_state *state)
{
	u64 pc = state->registers[state->machine->pc];
	u64 context =
		space->version << 2 | (state->machine->word_size == 4) << 1 | state->is_return;
	u64 hash = address_hash(pc, context);
	struct recent *recent = &unwinder->recent[hash >> (64 - RECENT_BITS)];

	if (likely(recent->address == pc && recent->context == context))
		return recent->rule;

	const struct range *range = space_at(space, pc);

	if (!range)
		return NULL;

	struct object *object = range->object;

	if (!object->unwind_table)
		object->unwind_table =
			unwind_table_new(&unwinder->tasks->objects, object, &unwinder->rules);
	*recent = (struct recent){
		pc, context, unwind_table_rule(object->unwind_table, state, pc + range->value)};
	return recent->rule;
}

/* What stops a walk that has only frame pointers to go by in OBJECT. */
static enum truncation obstacle_in(const struct object *object, enum truncation in_file)
{
	if (object->kind != OBJECT_ANONYMOUS)
		return in_file;
	return text_after(object->path, "[uprobes") ? CUT_IN_PROBE : CUT_IN_ANONYMOUS_CODE;
}

/* Why the walk ends, should RULE, which is that of STATE, not lead to a caller. */
static enum truncation obstacle_at(const struct address_space *space, const struct rule *rule,
				   const struct unwind_state *state)
{
	const struct machine *machine = state->machine;
	u64 frame = state->registers[machine->fp], depth = frame - state->stack_start;

	if (rule_is_outermost(rule, state))
		return CUT_NOWHERE;
	if (!state->is_return &&
	    state->registers[machine->sp] - state->stack_start > state->stack.size)
		return CUT_ON_OTHER_STACK;
	if (!rule_is_guess(rule))
		return CUT_AT_END_OF_COPY;
	if (depth < STACK_SIZE_USUAL && depth + 2ULL * machine->word_size > state->stack.size)
		return CUT_AT_END_OF_COPY;
	/* The code that starts a thread clears the frame pointer. */
	return obstacle_in(space_at(space, state->registers[machine->pc])->object,
			   frame || !state->is_return ? CUT_WITHOUT_RULES : CUT_NOWHERE);
}

/* It leaves in the walk what it means if this step fails, or leads to no code. */
static bool step_natively(struct unwinder *unwinder, const struct address_space *space,
			  struct unwind_state *state)
{
	const struct machine *machine = state->machine;
	const struct rule *rule = space ? rule_at(unwinder, space, state) : NULL;
	struct stack_walk *walk = &unwinder->walk;

	if (rule || !walk->count)
		stack_walk_add(walk, state->registers[machine->pc], state->registers[machine->sp]);
	if (!rule)
		return false;
	walk->cut = obstacle_at(space, rule, state);
	if (!rule_apply(rule, state))
		return false;
	if (!rule_is_guess(rule))
		walk->cut =
			state->registers[machine->pc] ? CUT_IN_UNKNOWN_CODE : CUT_ON_OTHER_STACK;
	return true;
}

/* A guide does not say why it is stuck, but the frames of generated code are small. */
static bool is_near_end_of_copy(const struct unwind_state *state)
{
	return state->registers[state->machine->sp] - state->stack_start + KIB > state->stack.size;
}

/* GUIDE may be NULL. Its steps may add no frame, so it is the steps that are counted. */
static void walk_from(struct unwinder *unwinder, const struct address_space *space,
		      struct unwind_state state, struct unwind_guide *guide)
{
	struct stack_walk *walk = &unwinder->walk;

	walk->count = 0;
	walk->cut = CUT_IN_UNKNOWN_CODE;
	for (u32 steps = 0; steps < WALK_FRAMES_MAX; steps++) {
		enum unwind_step step = guide ? guide->step(guide, &state, walk) : STEP_NATIVE;

		if (step == STEP_DONE)
			walk->cut = CUT_NOWHERE;
		else if (step != STEP_NATIVE)
			walk->cut = is_near_end_of_copy(&state) ? CUT_AT_END_OF_COPY
								: CUT_IN_ANONYMOUS_CODE;
		if (step == STEP_NATIVE ? !step_natively(unwinder, space, &state)
					: step != STEP_TAKEN)
			return;
	}
	walk->cut = CUT_AT_WALK_LIMIT;
}

static void unwind(struct unwinder *unwinder, const struct event *event, struct unwind_guide *guide)
{
	const struct machine *machine = unwinder->machines[event->sample.user.is_32_bit];
	const struct address_space *space = tasks_space(unwinder->tasks, event->pid);
	const struct stack_walk *walk = &unwinder->walk;
	struct unwind_state state;

	if (!machine)
		return;
	unwind_state_init(&state, machine, &event->sample.user);
	if (!state.registers[machine->pc])
		return;
	walk_from(unwinder, space, state, guide);
	if (walk->count != 1 || !walk->cut || !event->sample.in_kernel)
		return;

	/* While the kernel looks a probe up, the pc is past a push or return that has not run. */
	struct unwind_state at_probe = state;

	at_probe.registers[machine->pc] -= machine->breakpoint_step;
	walk_from(unwinder, space, at_probe, guide);
	if (walk->count < FRAMES_BEYOND_CHANCE)
		walk_from(unwinder, space, state, guide);
}

static bool is_c_library(const struct object *object)
{
	const char *name = basename(object->path);

	return text_after(name, "libc.so") || text_after(name, "libc-") ||
	       text_after(name, "libpthread") || text_after(name, "ld-musl");
}

/*
 * Whether the kernel's chain of frame pointers is whole, judged by the last code that it reaches.
 */
static enum truncation judge_chain(struct unwinder *unwinder, const struct event *event)
{
	const struct address_space *space = tasks_space(unwinder->tasks, event->pid);
	const struct frames *chain = &event->sample.user_frames;
	const struct machine *machine = unwinder->machines[false];
	const struct range *last = NULL;
	size_t count = chain->count;

	if (!machine)
		return CUT_NOWHERE;
	/* Where the register holds something else, the chain ends or strays into data. */
	while (count && !(last = space_at(space, chain->addresses[count - 1])))
		count--;
	if (!last)
		return CUT_IN_UNKNOWN_CODE;

	const struct range *callee =
		count > 1 ? space_at(space, chain->addresses[count - 2]) : NULL;

	/* What calls main() or a thread's function seldom has a frame pointer, and need not. */
	if (callee && callee->object != last->object && is_c_library(last->object))
		return CUT_NOWHERE;

	struct unwind_state state = {machine, .is_return = count > 1};

	state.registers[machine->pc] = chain->addresses[count - 1];

	const struct rule *rule = rule_at(unwinder, space, &state);

	if (rule_is_outermost(rule, &state))
		return CUT_NOWHERE;
	if (count + event->sample.kernel_frames.count >= KERNEL_CHAIN_MAX)
		return CUT_AT_CHAIN_LIMIT;
	/* Without the file or its rules, there is no telling. */
	return obstacle_in(last->object,
			   rule_is_guess(rule) ? CUT_NOWHERE : CUT_WITHOUT_FRAME_POINTER);
}

/* Registers alone lead to one caller: on Arm, that of a function which has not saved the link. */
static void take_chain(struct unwinder *unwinder, const struct event *event)
{
	const struct frames *chain = &event->sample.user_frames;
	struct stack_walk *walk = &unwinder->walk;
	u64 caller = walk->count > 1 && !event->sample.user.stack.size ? walk->words[1] : 0;

	walk->count = 0;
	stack_walk_add(walk, chain->addresses[0], 0);
	if (caller && (chain->count == 1 || caller != chain->addresses[1]))
		stack_walk_add(walk, caller, 0);
	for (size_t i = 1; i < chain->count; i++)
		stack_walk_add(walk, chain->addresses[i], 0);
	walk->cut = judge_chain(unwinder, event);
}

/* The chain that the kernel gave stands, unless unwinding a copy gets at least as far. */
static struct frames walk_stack(struct unwinder *unwinder, const struct event *event)
{
	const struct sample *sample = &event->sample;
	struct stack_walk *walk = &unwinder->walk;
	struct unwind_guide *guide = unwinder->guide;
	bool has_only_chain = sample->user_frames.count && !sample->user.stack.size;

	if (unlikely(unwinder->unloads != unwinder->tasks->objects.unloads)) {
		unwinder->unloads = unwinder->tasks->objects.unloads;
		memset(unwinder->recent, 0, sizeof(unwinder->recent));
	}
	if (guide && !guide->begin(guide, event))
		guide = NULL;
	walk->count = 0;
	walk->cut = CUT_NOWHERE;
	if (sample->user.mask)
		unwind(unwinder, event, has_only_chain ? NULL : guide);
	if (has_only_chain || walk->count < sample->user_frames.count)
		take_chain(unwinder, event);
	if (guide)
		guide->finish(guide, walk);
	if (walk->count == WALK_FRAMES_MAX) {
		walk->cut = CUT_AT_WALK_LIMIT;
		walk->count--;
	}
	if (walk->cut && walk->count)
		stack_walk_add(walk, unwinder->cut_words[walk->cut], 0);
	return (struct frames){walk->words, walk->count};
}

static void count_stack(struct unwinder *unwinder, struct frames frames)
{
	u64 last = frames.count ? frames.addresses[frames.count - 1] : 0;

	unwinder->stacks += !!frames.count;
	for (enum truncation cut = CUT_NOWHERE + 1; word_is_typed(last) && cut < CUT_COUNT; cut++)
		unwinder->cut_stacks[cut] += last == unwinder->cut_words[cut];
}

static struct error *unwinder_event(struct sink *sink, const struct event *event)
{
	struct unwinder *unwinder = unwinder_of(sink);

	if (event->kind != EVENT_SAMPLE ||
	    !(event->sample.user.mask || event->sample.user_frames.count))
		return sink_event(sink->next, event);
	if (unwinder->reads_finished_chains) {
		count_stack(unwinder, event->sample.user_frames);
		return sink_event(sink->next, event);
	}

	struct event whole = *event;

	whole.sample.user_frames = walk_stack(unwinder, event);
	whole.sample.user = (struct user_state){};
	count_stack(unwinder, whole.sample.user_frames);
	return sink_event(sink->next, &whole);
}

static struct error *unwinder_begin(struct sink *sink, const struct recording *recording)
{
	struct unwinder *unwinder = unwinder_of(sink);

	unwinder->tasks = recording->tasks;
	unwinder->machines[false] = machine_named(recording->host.architecture, false);
	unwinder->machines[true] = machine_named(recording->host.architecture, true);
	unwinder->reads_finished_chains = recording->version && !unwinder->guide;
	for (enum truncation cut = CUT_NOWHERE + 1; cut < CUT_COUNT; cut++)
		unwinder->cut_words[cut] = truncation_word(recording->typed_frames, cut);
	return sink_begin(sink->next, recording);
}

static struct error *unwinder_end(struct sink *sink)
{
	/* One run may read its stacks again, and has any number of parts. */
	static atomic_bool was_said[CUT_COUNT];
	const struct unwinder *unwinder = unwinder_of(sink);

	TRY(sink_end(sink->next));
	for (enum truncation cut = CUT_NOWHERE + 1; cut < CUT_COUNT; cut++)
		if (unwinder->cut_stacks[cut] >=
			    MAX(CUT_STACKS_WORTH_A_NOTE, unwinder->stacks / 2 + 1) &&
		    !atomic_exchange(&was_said[cut], true))
			log_note("most stacks are truncated %s. %s", truncations[cut].cause,
				 truncations[cut].advice);
	return NULL;
}

static void unwinder_free(struct sink *sink)
{
	struct unwinder *unwinder = unwinder_of(sink);

	interner_deinit(&unwinder->rules);
	free(unwinder);
}

struct sink *unwinder_new(struct sink *next)
{
	static const struct sink_ops ops = {
		.begin = unwinder_begin,
		.event = unwinder_event,
		.end = unwinder_end,
		.free = unwinder_free,
	};
	struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));

	unwinder->sink = (struct sink){&ops, next};
	return &unwinder->sink;
}

void unwinder_set_guide(struct sink *unwinder, struct unwind_guide *guide)
{
	unwinder_of(unwinder)->guide = guide;
}
