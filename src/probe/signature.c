#include "probe/signature.h"

#include <bpf/btf.h>

#define UNTYPED_ARGUMENTS 6
#define FLOAT_REGISTERS 8
#define RECORD_IN_REGISTERS_MAX 16

void signature_from_btf(struct pool *pool, const struct btf *btf, u32 function,
			struct signature *signature)
{
	const struct btf_type *prototype =
		btf__type_by_id(btf, btf__type_by_id(btf, function)->type);

	signature->result = type_from_btf(pool, btf, prototype->type);
	for (u32 i = 0; i < btf_vlen(prototype); i++) {
		const struct btf_param *parameter = &btf_params(prototype)[i];

		if (!parameter->type)
			signature->is_variadic = true;
		else
			vector_push(&signature->parameters,
				    {
					    parameter->name_off
						    ? btf__name_by_offset(btf, parameter->name_off)
						    : NULL,
					    type_from_btf(pool, btf, parameter->type),
				    });
	}
}

/* Whether a record holds integers and pointers alone, and so travels in the general registers. */
static bool is_integral(struct pool *pool, const struct type *type, int depth)
{
	SCOPED(vector_deinit) member_vector members = {};

	if (type->kind == TYPE_ARRAY)
		return is_integral(pool, type->target, depth);
	if (type->kind != TYPE_RECORD)
		return type_is_number(type);
	if (type->is_class || depth > 3)
		return false;
	type_members(pool, type, &members);
	vector_each(member, &members)
		if (members.count > RECORD_IN_REGISTERS_MAX ||
		    !is_integral(pool, member->type, depth + 1))
			return false;
	return members.count;
}

/* How many words of each kind the arguments so far have taken. */
struct placement {
	const struct convention *convention;
	size_t registers, floats, stacked;
};

static struct value_location take_words(struct placement *placement, size_t count, bool on_stack)
{
	const struct convention *convention = placement->convention;
	size_t first;

	if (on_stack || placement->registers + count > convention->argument_count) {
		first = convention->argument_count + placement->stacked;
		placement->stacked += count;
	} else {
		first = placement->registers;
		placement->registers += count;
	}
	return convention_argument(convention, first);
}

static bool place_parameter(struct pool *pool, struct placement *placement,
			    struct parameter *parameter)
{
	const struct convention *convention = placement->convention;
	const struct type *type = parameter->type;
	size_t words = ROUND_UP((u64)type->size, convention->word_size) / convention->word_size;

	if (type_is_number(type))
		parameter->location = take_words(placement, words, false);
	else if (type->kind == TYPE_FLOAT && !convention->argument_count)
		take_words(placement, words, true);
	else if (type->kind == TYPE_FLOAT && type->size <= sizeof(double))
		return ++placement->floats <= FLOAT_REGISTERS;
	else if (type->kind == TYPE_RECORD && !type->is_class &&
		 type->size > RECORD_IN_REGISTERS_MAX && convention->large_records_on_stack)
		take_words(placement, words, true);
	else if (type->size <= RECORD_IN_REGISTERS_MAX && is_integral(pool, type, 0))
		take_words(placement, words, false);
	else
		return false;
	return true;
}

void signature_place(struct pool *pool, struct signature *signature,
		     const struct convention *convention)
{
	struct placement placement = {convention};
	const struct type *result = signature->result;

	if (result->kind == TYPE_RECORD && convention->result_address_is_first) {
		if (result->size > RECORD_IN_REGISTERS_MAX || !convention->argument_count)
			take_words(&placement, 1, false);
		else if (result->is_class || !result->size)
			return;
	}
	vector_each(parameter, &signature->parameters)
		if (!place_parameter(pool, &placement, parameter))
			return;
}

static void set_argument(struct probe *probe, const char *name, const struct type *type,
			 struct value_location location)
{
	if (vector_last(&probe->sites)->hook == HOOK_FENTRY && location.kind == LOCATION_CONTEXT)
		location = in_typed_context(location.offset / sizeof(u64), type);
	probe_set_value(probe, name, type, location);
}

static const struct parameter *parameter_at(const struct signature *signature,
					    struct value_location place)
{
	vector_each(parameter, &signature->parameters) {
		struct value_location at = parameter->location;

		if (type_is_number(parameter->type) && at.kind == place.kind &&
		    at.offset == place.offset && at.addend == place.addend)
			return parameter;
	}
	return NULL;
}

void probe_set_arguments(struct probe *probe, const struct signature *signature,
			 const struct convention *convention, size_t words)
{
	for (size_t i = 0; i < words; i++) {
		struct value_location location = convention_argument(convention, i);
		const struct parameter *parameter = parameter_at(signature, location);
		const char *name = argument_name(probe->resolver, i);

		set_argument(probe, name,
			     parameter ? parameter->type
				       : type_integer(convention->word_size, false),
			     location);
		if (!probe->is_return &&
		    (signature->result ? parameter && !parameter->name : i < UNTYPED_ARGUMENTS))
			probe_record_value(probe, name);
	}
	vector_each(parameter, &signature->parameters) {
		if (!parameter->name)
			continue;
		set_argument(probe, parameter->name, parameter->type,
			     type_is_number(parameter->type) ? parameter->location
							     : (struct value_location){});
		if (!probe->is_return)
			probe_record_value(probe, parameter->name);
	}
}

void probe_set_result(struct probe *probe, const struct signature *signature,
		      struct value_location location)
{
	const struct type *type =
		signature->result ?: type_integer(location.size ?: sizeof(u64), true);

	location.size = 0;
	set_argument(probe, "retval", type,
		     type_is_number(type) ? location : (struct value_location){});
	probe_record_value(probe, "retval");
}
