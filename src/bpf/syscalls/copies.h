/* Carrying out a rule's steps, which copy what a call's arguments point to. */
#pragma once

#include "bpf/syscalls/pieces.h"

/* A step names the state's members by their offsets, and no u8 leads out of it. */
static const void *state_at(const struct call *call, u8 offset)
{
	return (const u8 *)call->state + offset;
}

static u32 u32_at(const struct call *call, u8 offset)
{
	return *(const u32 *)state_at(call, offset);
}

static u64 u64_at(const struct call *call, u8 offset)
{
	return *(const u64 *)state_at(call, offset);
}

static u64 address_of(const struct call *call, const struct copy_step *step)
{
	return u64_at(call, step->address_at) & call->state->word_mask;
}

static bool is_due(const struct call *call, const struct copy_step *step)
{
	if (!(step->moments & FRESH(call->state->moment)))
		return false;
	if (!step->command_at)
		return true;

	u64 command =
		(u64)(u32_at(call, step->command_at) & step->command_mask) - step->command_base;

	return command < 64 && step->commands >> command & 1;
}

/* How many bytes the step is after, if its limit were no object. */
static u64 wanted_size(const struct call *call, const struct copy_step *step)
{
	if (!step->count_at)
		return step->limit;

	u64 count = u32_at(call, step->count_at);

	if (step->total_at)
		count = MIN(count, u64_at(call, step->total_at));
	return (count * step->unit_bits + 7) / 8;
}

static void read_head(struct syscall_state *state, u64 address, u64 size)
{
	__builtin_memset(state->head, 0, sizeof(state->head));
	barrier_var(size);
	if (address && size <= sizeof(state->head) &&
	    bpf_probe_read_user(state->head, size, (void *)address))
		state->status |= CALL_INCOMPLETE;
}

static void read_room(struct syscall_state *state, u64 address)
{
	if (!bpf_probe_read_user(&state->word, sizeof(u32), (void *)address))
		state->room = (u32)state->word;
}

static void match_path(const struct call *call, const struct piece_header *piece)
{
	if (config.has_paths && piece && splice(NULL, SYSCALL_SPLICE_PATH, piece))
		call->state->status |= CALL_MATCHED;
}

static __always_inline void take_step(const struct call *call, const struct copy_step *step)
{
	u64 address = address_of(call, step);

	if (step->kind == COPY_HEAD) {
		read_head(call->state, address, step->limit);
	} else if (!address) {
		return;
	} else if (step->kind == COPY_ROOM) {
		read_room(call->state, address + step->limit);
	} else if (step->kind == COPY_BYTES) {
		add_bytes(call, step->piece, address, wanted_size(call, step), step->limit);
	} else {
		const struct piece_header *piece =
			add_string(call, step->piece, address, step->limit);

		if (step->kind == COPY_PATH)
			match_path(call, piece);
	}
}

/* Reads a word of the list into the state. */
static bool read_list_word(const struct call *call, u64 index)
{
	const struct copy_step *list = &call->rule->list;
	u64 size = list->unit_bits / 8;

	call->state->word = 0;
	barrier_var(size);
	return size <= sizeof(u64) &&
	       !bpf_probe_read_user(&call->state->word, size,
				    (void *)(address_of(call, list) + index * size));
}

/* The name of PART of the list's argument. */
static u8 list_part(const struct call *call, enum piece_part part)
{
	return call->rule->list.piece ^ PART_ELEMENT ^ part;
}

static __always_inline void copy_argv(const struct call *call)
{
	const struct copy_step *list = &call->rule->list;
	bool is_readable;

	for (u64 i = 0; (is_readable = read_list_word(call, i)) && call->state->word; i++)
		if (i >= config.argv_limit ||
		    !add_string(call, list->piece, call->state->word, list->limit))
			return;
	/* The end is marked with a copy of nothing, or of a byte that cannot be read. */
	add_bytes(call, list_part(call, PART_END), 0, !is_readable, !is_readable);
}

static __always_inline void copy_vectors(const struct call *call)
{
	const struct copy_step *list = &call->rule->list;
	struct syscall_state *state = call->state;

	FRESH(state->remaining) = list->total_at ? u32_at(call, list->total_at) : ~0U;
#pragma nounroll
	for (u64 i = 0; i < ITEMS_MAX && i < u32_at(call, list->count_at); i++) {
		if (!read_list_word(call, 2 * i))
			return;

		u64 address = state->word;

		if (!read_list_word(call, 2 * i + 1))
			return;

		u64 size = MIN(state->word, (u64)FRESH(state->remaining));

		FRESH(state->remaining) -= size;
		if (!add_bytes(call, list->piece, address, size, list->limit))
			return;
	}
}

/* Appends what the rule asks for at the state's moment. */
static __always_inline void copy_arguments(const struct call *call)
{
	const struct syscall_rule *rule = call->rule;

#pragma nounroll
	for (u64 i = 0; i < COPY_STEPS_MAX && rule->steps[i].moments; i++)
		if (is_due(call, &rule->steps[i]))
			take_step(call, &rule->steps[i]);
	if (!(rule->list.moments & FRESH(call->state->moment)))
		return;
	if (config.copies_argv && rule->list.kind == COPY_ARGV)
		copy_argv(call);
	else if (config.copies_vectors && rule->list.kind == COPY_VECTORS)
		copy_vectors(call);
}

/* After an exec: its path and arguments as the new program has them. */
static __always_inline void copy_new_program(const struct call *call)
{
	const struct mm_struct *memory = bpf_get_current_task_btf()->mm;

	/* The kernel leaves the path behind the environment. */
	match_path(call,
		   add_string(call, call->rule->steps[0].piece, memory->env_end, PATH_SIZE_MAX));
	add_bytes(call, list_part(call, PART_NEW_ARGV), memory->arg_start,
		  memory->arg_end - memory->arg_start,
		  (u64)call->rule->list.limit * config.argv_limit);
}
