#include "probe/user/return.h"

#include "base/text.h"
#include "probe/user/machine_code.h"
#include "symbols/demangle.h"

#define PIECES_MAX 32

/* The code from which a call may return: the function, its split-off parts, its tail calls. */
struct search {
	const struct binary *binary;
	bool follows_tail_calls;
	VECTOR(const struct symbol *) pieces;
	VECTOR(u64) returns;
	char *missed; /* a tail call that was not followed, or NULL */
};

static void search_deinit(struct search *search)
{
	vector_deinit(&search->pieces);
	vector_deinit(&search->returns);
	free(search->missed);
}

static void miss(struct search *search, const char *target)
{
	if (!search->missed)
		search->missed = demangle(target, false) ?: xstrdup(target);
}

static void find_programs(struct resolver *resolver, binary_vector *programs)
{
	error_free(binaries_find(resolver, "$exe", programs));
}

enum stack_kind binary_stack_kind(struct resolver *resolver, const struct binary *binary)
{
	SCOPED(vector_deinit) binary_vector programs = {};

	if (binary->stack != STACK_FIXED)
		return binary->stack;
	find_programs(resolver, &programs);
	vector_each(program, &programs)
		if ((*program)->stack == STACK_SWITCHED)
			return STACK_SWITCHED;
	return STACK_FIXED;
}

static bool is_library(const struct binary *binary)
{
	return binary->file->header.e_type == ET_DYN &&
	       !elf_file_section(binary->file, ".interp", NULL);
}

static bool tolerates_uretprobes(const struct binary *binary)
{
	return !binary->unwinds && binary->stack == STACK_FIXED;
}

static bool target_tolerates_uretprobes(struct resolver *resolver)
{
	SCOPED(vector_deinit) binary_vector programs = {};

	find_programs(resolver, &programs);
	vector_each(program, &programs)
		if (!tolerates_uretprobes(*program))
			return false;
	return programs.count;
}

static bool holds(const struct symbol *symbol, u64 address)
{
	return address - symbol->address < symbol->size;
}

static bool is_part_of(const struct symbol *symbol, const struct symbol *function)
{
	const char *suffix = text_after(symbol->name, function->name);

	return suffix && (text_after(suffix, ".cold") || text_after(suffix, ".part."));
}

static void follow_jump(struct search *search, const struct symbol *from,
			const struct instruction *jump)
{
	vector_each(piece, &search->pieces)
		if (holds(*piece, jump->target))
			return;

	const struct symbol *to =
		symbol_table_at(elf_file_functions(search->binary->file), jump->target);
	bool is_whole = to && !to->size_is_guessed && !strchr(to->name, '@');

	if (is_whole && (search->follows_tail_calls || is_part_of(to, from)) &&
	    search->pieces.count < PIECES_MAX)
		vector_push(&search->pieces, to);
	else if (to || jump->flow == FLOW_JUMP)
		miss(search, to ? to->name : "other code");
}

static struct error *find_returns(struct search *search)
{
	for (size_t i = 0; i < search->pieces.count; i++) {
		SCOPED(vector_deinit) instruction_vector instructions = {};
		const struct symbol *piece = search->pieces.items[i];

		TRY(code_decode(search->binary->file, piece, &instructions));
		vector_each(instruction, &instructions) {
			if (instruction->flow == FLOW_RETURN)
				vector_push(&search->returns, instruction->address);
			else if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
				follow_jump(search, piece, instruction);
			else if (instruction->flow == FLOW_COMPUTED_EXIT)
				miss(search, "a function pointer");
		}
	}
	return NULL;
}

static void set_values(struct probe *probe, const struct binary *binary,
		       const struct signature *signature, struct value_location function,
		       struct value_location caller)
{
	struct value_location result = in_register(binary->convention->result);

	result.size = binary->convention->word_size;
	probe_set_value(probe, VALUE_FUNCTION, &type_address, function);
	probe_set_value(probe, VALUE_CALLER, &type_address, caller);
	probe_set_result(probe, signature, result);
}

static struct error *add_uretprobe(struct probe *probe, const struct binary *binary,
				   const struct symbol *function, const struct signature *signature)
{
	TRY(error_prefix(kernel_require(probe->resolver->kernel, FEATURE_URETPROBES),
			 "cannot probe %s", probe->spelling));
	TRY(probe_add_user_site(probe, binary, function->address,
				(struct site){.is_return = true,
					      .skipped = code_entry_skip(binary->file, function)}));
	set_values(probe, binary, signature, (struct value_location){LOCATION_USER_FUNCTION},
		   in_register(register_ip));
	return NULL;
}

static struct error *refuse(struct error *cause, const struct probe *probe)
{
	return error_hint(
		error_prefix(cause, "cannot find the return instructions for %s", probe->spelling),
		"'--returns uretprobe' needs none, but kills a program that throws through "
		"the function, or moves or switches its stack");
}

struct error *probe_add_returns(struct probe *probe, const struct binary *binary,
				const struct symbol *function, const struct signature *signature,
				struct wish wish)
{
	enum returns choice = probe->resolver->target->returns;
	/* A tail call's target also returns to other callers, which only frames can tell apart. */
	SCOPED(search_deinit) struct search search = {binary, .follows_tail_calls = wish.is_paired};
	bool is_tolerant = choice == RETURNS_AUTO && tolerates_uretprobes(binary) &&
			   kernel_has(probe->resolver->kernel, FEATURE_URETPROBES);

	/* A uretprobe would take whatever lies on top of the stack for a return address. */
	if (function->address == binary->file->header.e_entry || strstr(function->name, ".cold") ||
	    text_after(function->name, "_dl_runtime_"))
		return error_new("cannot probe %s: it is jumped to and never called",
				 probe->spelling);
	if (choice == RETURNS_URETPROBE || (is_tolerant && !is_library(binary)))
		return add_uretprobe(probe, binary, function, signature);
	vector_push(&search.pieces, function);

	AUTO(error_free) struct error *undecoded = find_returns(&search);

	/*
	 * Any program may call a library, one out of scope too, and throw through it from a
	 * callback. So there a uretprobe is only the second choice.
	 */
	if ((undecoded || search.missed) && is_tolerant &&
	    target_tolerates_uretprobes(probe->resolver))
		return add_uretprobe(probe, binary, function, signature);
	TRY(refuse(TAKE(undecoded), probe));
	if (!search.returns.count && search.missed)
		return refuse(error_new("it only jumps to %s", search.missed), probe);
	if (!search.returns.count)
		return refuse(error_new("it never returns"), probe);
	/* Two probes on one instruction have no order, and an empty body cannot throw. */
	if (search.returns.items[0] == function->address && binary->stack != STACK_GOROUTINE)
		return add_uretprobe(probe, binary, function, signature);
	if (search.missed)
		resolver_warn(probe->resolver,
			      "%s may miss returns: the function can end in a jump to %s",
			      probe->spelling, search.missed);
	vector_each(address, &search.returns) {
		if (probe_has_user_site(probe, binary, *address))
			continue;
		TRY(probe_add_user_site(probe, binary, *address,
					(struct site){.caller_on_stack = true}));
		set_values(probe, binary, signature,
			   (struct value_location){LOCATION_CONTEXT, register_ip,
						   function->address - *address},
			   convention_caller(binary->convention));
	}
	return NULL;
}
