#include "symbols/unwind/unwinder.h"

#include "base/log.h"
#include "symbols/tasks.h"
#include "symbols/unwind/table.h"

#define RECENT_BITS 12

/* Of the stacks that come by frame pointers, the first few are checked, then one in so many. */
#define CHECK_INTERVAL 61
#define BROKEN_MIN 8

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
	u64 stacks, checked, broken;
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

static bool step_natively(struct unwinder *unwinder, const struct address_space *space,
			  struct unwind_state *state)
{
	const struct machine *machine = state->machine;
	const struct rule *rule = space ? rule_at(unwinder, space, state) : NULL;

	if (rule || !unwinder->walk.count)
		stack_walk_add(&unwinder->walk, state->registers[machine->pc],
			       state->registers[machine->sp]);
	return rule && rule_apply(rule, state);
}

/* GUIDE may be NULL. Its steps may add no frame, so it is the steps that are counted. */
static void unwind(struct unwinder *unwinder, const struct event *event, struct unwind_guide *guide)
{
	const struct machine *machine = unwinder->machines[event->sample.user.is_32_bit];
	const struct address_space *space = tasks_space(unwinder->tasks, event->pid);
	struct unwind_state state;

	if (!machine)
		return;
	unwind_state_init(&state, machine, &event->sample.user);

	bool more = state.registers[machine->pc];

	for (u32 steps = 0; more && steps < WALK_FRAMES_MAX; steps++) {
		enum unwind_step step =
			guide ? guide->step(guide, &state, &unwinder->walk) : STEP_NATIVE;

		more = step == STEP_NATIVE ? step_natively(unwinder, space, &state)
					   : step == STEP_TAKEN;
	}
}

/* The chain that the kernel gave stands, unless unwinding gets at least as far. */
static struct frames walk_stack(struct unwinder *unwinder, const struct event *event,
				struct unwind_guide *guide)
{
	const struct frames *chain = &event->sample.user_frames;
	struct stack_walk *walk = &unwinder->walk;

	walk->count = 0;
	if (event->sample.user.mask)
		unwind(unwinder, event, guide);
	if (walk->count < chain->count) {
		walk->count = 0;
		for (size_t i = 0; i < chain->count; i++)
			stack_walk_add(walk, chain->addresses[i], 0);
	}
	if (guide)
		guide->finish(guide, walk);
	return (struct frames){walk->words, walk->count};
}

/* Where the frame pointer holds something else, the walk ends at once or strays into data. */
static void check_stack(struct unwinder *unwinder, const struct event *event)
{
	const struct frames *frames = &event->sample.user_frames;
	const struct address_space *space = tasks_space(unwinder->tasks, event->pid);

	if (!space_at(space, frames->addresses[0]))
		return;
	unwinder->checked++;
	unwinder->broken += frames->count == 1 || !space_at(space, frames->addresses[1]);
}

static struct error *unwinder_event(struct sink *sink, const struct event *event)
{
	struct unwinder *unwinder = unwinder_of(sink);

	if (event->kind != EVENT_SAMPLE)
		return sink_event(sink->next, event);

	struct unwind_guide *guide = unwinder->guide;
	bool has_stack = event->sample.user.mask || event->sample.user_frames.count;
	bool is_guided = guide && has_stack && guide->begin(guide, event);

	if (event->sample.user.mask || is_guided) {
		struct event whole = *event;

		whole.sample.user_frames = walk_stack(unwinder, event, is_guided ? guide : NULL);
		whole.sample.user = (struct user_state){};
		return sink_event(sink->next, &whole);
	}
	if (event->sample.user_frames.count &&
	    (++unwinder->stacks < CHECK_INTERVAL || !(unwinder->stacks % CHECK_INTERVAL)))
		check_stack(unwinder, event);
	return sink_event(sink->next, event);
}

static struct error *unwinder_begin(struct sink *sink, const struct recording *recording)
{
	struct unwinder *unwinder = unwinder_of(sink);

	unwinder->tasks = recording->tasks;
	unwinder->machines[false] = machine_named(recording->host.architecture, false);
	unwinder->machines[true] = machine_named(recording->host.architecture, true);
	return sink_begin(sink->next, recording);
}

static struct error *unwinder_end(struct sink *sink)
{
	const struct unwinder *unwinder = unwinder_of(sink);

	TRY(sink_end(sink->next));
	if (unwinder->broken >= BROKEN_MIN && unwinder->broken > unwinder->checked / 2)
		log_note("most stacks break off in code without frame pointers; "
			 "record with --call-graph dwarf for whole ones");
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
