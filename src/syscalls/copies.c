#include "syscalls/copies.h"

#include "syscalls/message.h"
#include "syscalls/type.h"

#include <assert.h>

#define STATE_AT(member) offsetof(struct syscall_state, member)
#define ARGUMENT_AT(index) (STATE_AT(call.arguments) + (index) * sizeof(u64))

#define NAME_SIZE_MAX 256
#define SET_SIZE_MAX 128 /* of descriptors or CPUs */
#define SOCKADDR_SIZE_MAX 128
#define CONTROL_SIZE_MAX 256
#define SIGSET_SIZE 8

struct planner {
	const struct copy_options *options;
	u32 word_size;
	struct syscall_rule *rule;
	size_t step_count;
	u64 size;
};

static const u8 moments_of[] = {
	[FLOW_IN] = MOMENT_ENTRY | MOMENT_RETRY,
	[FLOW_OUT] = MOMENT_SUCCESS,
	[FLOW_REMAINDER] = MOMENT_INTERRUPTION,
	[FLOW_BOTH] = MOMENT_ENTRY | MOMENT_SUCCESS,
	[FLOW_UPDATED] = MOMENT_ENTRY | MOMENT_RETRY | MOMENT_SUCCESS,
};

static void add_step(struct planner *planner, struct copy_step step)
{
	assert(planner->step_count < COPY_STEPS_MAX);
	planner->rule->steps[planner->step_count++] = step;
	planner->size += sizeof(struct piece_header) + step.limit;
}

/* Reads SIZE bytes at the address at ADDRESS_AT, for later steps to find in the state. */
static void add_head(struct planner *planner, u8 moments, u8 address_at, u16 size)
{
	add_step(planner, (struct copy_step){moments, COPY_HEAD, 0, address_at, .limit = size});
}

/*
 * A call reports the whole length of what it has cut to fit. This keeps the length that it was
 * given.
 */
static u8 add_room(struct planner *planner, struct copy_step step, u8 address_at, u16 offset)
{
	if (step.moments & MOMENT_ENTRY)
		return 0;
	add_step(planner,
		 (struct copy_step){MOMENT_ENTRY, COPY_ROOM, 0, address_at, .limit = offset});
	return STATE_AT(room);
}

static u8 head_word_at(const struct planner *planner, size_t index)
{
	return STATE_AT(head) + index * planner->word_size;
}

/* OUTER's step for something that its target points to, with the length in the word after. */
static struct copy_step inner_step(const struct planner *planner, struct copy_step outer,
				   enum piece_part part, size_t word, u16 limit)
{
	return (struct copy_step){
		.moments = outer.moments,
		.piece = outer.piece | part,
		.address_at = head_word_at(planner, word),
		.count_at = head_word_at(planner, word + 1),
		.unit_bits = 8,
		.limit = limit,
	};
}

static void set_list(struct planner *planner, struct copy_step list, enum copy_kind kind, u32 count)
{
	list.kind = kind;
	list.piece = (list.piece & 7) | PART_ELEMENT;
	list.unit_bits = 8 * planner->word_size;
	list.limit = planner->options->string_limit;
	planner->rule->list = list;
	planner->size += (count + 1) * (sizeof(struct piece_header) + list.limit);
}

/* The array itself, then the data of each. What a call has read is bounded by TOTAL_AT. */
static void add_vectors(struct planner *planner, struct copy_step step, u8 total_at)
{
	step.unit_bits = 8 * 2 * planner->word_size;
	step.limit = ITEMS_MAX * 2 * planner->word_size;
	add_step(planner, step);
	step.total_at = step.moments & MOMENT_ENTRY ? 0 : total_at;
	set_list(planner, step, COPY_VECTORS, ITEMS_MAX);
}

/* Of several messages, only the first. */
static void add_message(struct planner *planner, struct copy_step step, u16 size)
{
	bool has_length = size > MESSAGE_LENGTH * planner->word_size;
	struct copy_step name =
		inner_step(planner, step, PART_INNER, MESSAGE_NAME, SOCKADDR_SIZE_MAX);

	name.total_at =
		add_room(planner, step, step.address_at, (MESSAGE_NAME + 1) * planner->word_size);
	step.count_at = 0;
	step.limit = size;
	add_step(planner, step);
	add_head(planner, step.moments, step.address_at, size);
	add_step(planner, name);
	add_step(planner,
		 inner_step(planner, step, PART_CONTROL, MESSAGE_CONTROL, CONTROL_SIZE_MAX));
	add_vectors(planner, inner_step(planner, step, PART_VECTORS, MESSAGE_VECTORS, 0),
		    has_length ? head_word_at(planner, MESSAGE_LENGTH) : STATE_AT(call.result));
}

static u16 limit_of(const struct planner *planner, const struct syscall_type *pointer)
{
	const struct syscall_type *target = pointer->target;

	switch (target->shape) {
	case SHAPE_BYTES:
	case SHAPE_STRING:
		return planner->options->string_limit;
	case SHAPE_OPTION:
		return MAX(planner->options->string_limit, sizeof(int));
	case SHAPE_NAME:
		return NAME_SIZE_MAX;
	case SHAPE_PATH:
		return PATH_SIZE_MAX;
	case SHAPE_FD_SET:
	case SHAPE_CPU_SET:
		return SET_SIZE_MAX;
	case SHAPE_SOCKADDR:
		return SOCKADDR_SIZE_MAX;
	default:
		return target->size * (pointer->length == LENGTH_ONE	 ? 1
				       : pointer->length == LENGTH_FIXED ? pointer->count
									 : ITEMS_MAX);
	}
}

/* STEP holds the condition, if there is one. */
static void add_pointer(struct planner *planner, u8 argument, const struct syscall_type *pointer,
			struct copy_step step)
{
	const struct syscall_type *target = pointer->target;

	step.moments = moments_of[pointer->flow];
	step.piece = argument;
	step.address_at = ARGUMENT_AT(argument);
	step.unit_bits = target->shape == SHAPE_FD_SET ? 1 : 8 * target->size;
	step.limit = limit_of(planner, pointer);
	if (pointer->length == LENGTH_ARGUMENT) {
		step.count_at = ARGUMENT_AT(pointer->argument);
	} else if (pointer->length == LENGTH_RESULT) {
		step.count_at = STATE_AT(call.result);
	} else if (pointer->length == LENGTH_POINTED) {
		step.total_at = add_room(planner, step, ARGUMENT_AT(pointer->argument), 0);
		add_head(planner, step.moments, ARGUMENT_AT(pointer->argument), sizeof(int));
		step.count_at = STATE_AT(head);
	}

	if (target->shape == SHAPE_ARGV) {
		set_list(planner, step, COPY_ARGV, argv_limit(planner->options));
	} else if (target->shape == SHAPE_IOVEC) {
		add_vectors(planner, step, STATE_AT(call.result));
	} else if (target->shape == SHAPE_MSGHDR) {
		add_message(planner, step, target->size);
	} else if (target->shape == SHAPE_SIGSET_ARGUMENT) {
		add_head(planner, step.moments, step.address_at, target->size);
		add_step(planner, inner_step(planner, step, PART_INNER, 0, SIGSET_SIZE));
	} else {
		if (target->shape == SHAPE_PATH && !step.count_at)
			step.kind = COPY_PATH;
		else if (target->shape == SHAPE_NAME || target->shape == SHAPE_STRING)
			step.kind = COPY_STRING;
		add_step(planner, step);
	}
}

/* Neighbouring cases share a step if they have one type and their values are close. */
static void add_choice(struct planner *planner, u8 argument, const struct syscall_type *choice)
{
	for (const struct syscall_case *option = choice->cases;
	     option < choice->cases + choice->count; option++) {
		if (option->type->shape != SHAPE_POINTER)
			continue;

		u32 base = option->value & ~63U;
		bool shares = option > choice->cases && option[-1].type == option->type &&
			      (option[-1].value & ~63U) == base;

		if (!shares)
			add_pointer(planner, argument, option->type,
				    (struct copy_step){.command_at = ARGUMENT_AT(choice->argument),
						       .command_mask = option->mask,
						       .command_base = base});
		planner->rule->steps[planner->step_count - 1].commands |= 1ULL
									  << option->value % 64;
	}
}

static void add_descriptor(struct planner *planner, size_t index, u8 moments, u8 argument)
{
	assert(index < DESCRIPTORS_MAX);
	if (!planner->options->descriptor_paths)
		return;
	planner->rule->descriptors[index].moments = moments;
	planner->rule->descriptors[index].argument = argument;
	planner->size +=
		sizeof(struct piece_header) + sizeof(struct descriptor_file) + PATH_SIZE_MAX;
}

/* A result may count more than fitted. The buffer's size is then the argument after it. */
static u8 result_bound_at(const struct syscall *call, u8 argument)
{
	bool is_sized = call->arguments[argument].type->length == LENGTH_RESULT &&
			argument + 1 < call->argument_count &&
			call->arguments[argument + 1].type->shape == SHAPE_UNSIGNED;

	return is_sized ? ARGUMENT_AT(argument + 1) : 0;
}

u64 copies_plan(const struct syscall *call, u32 word_size, const struct copy_options *options,
		struct syscall_rule *rule)
{
	struct planner planner = {options, word_size, rule};
	size_t descriptor_count = 0;

	for (u8 i = 0; i < call->argument_count; i++) {
		const struct syscall_type *type = call->arguments[i].type;

		if (type->shape == SHAPE_POINTER)
			add_pointer(&planner, i, type,
				    (struct copy_step){.total_at = result_bound_at(call, i)});
		else if (type->shape == SHAPE_CHOICE)
			add_choice(&planner, i, type);
		else if (type->shape == SHAPE_DESCRIPTOR)
			add_descriptor(&planner, descriptor_count++, moments_of[FLOW_IN], i);
	}
	if (call->result && call->result->shape == SHAPE_DESCRIPTOR)
		add_descriptor(&planner, DESCRIPTORS_MAX - 1, MOMENT_SUCCESS, PIECE_OF_RESULT);
	return planner.size;
}
