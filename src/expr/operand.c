/* What the names in an expression mean, and the way from a pointer to what it points to. */
#include "base/text.h"
#include "expr/parser.h"
#include "probe/kernel/syscall.h"
#include "probe/user/binary.h"
#include "probe/user/debug_info.h"

#include <bpf/btf.h>
#include <ctype.h>

#define ERRNO_MAX 200
#define MEMBERS_SHOWN 60

static const struct {
	const char *name;
	enum operation operation;
} task_values[] = {
	{"pid", OP_PID}, {"tid", OP_TID}, {"uid", OP_UID}, {"cpu", OP_CPU}, {"comm", OP_COMM}};

static node make_value(struct parser *parser, const char *at, const struct value *value)
{
	const struct probe *probe = parser->probe;
	size_t missing = 0;

	if (!type_is_number(value->type) && value->type->kind != TYPE_ARRAY)
		return parser_fail(
			parser, at,
			"'%s' is of type %s, and a probe can read only integers and pointers",
			value->name, value->type->name);
	vector_each(site, &probe->sites)
		missing += value_location(value, site->index).kind == LOCATION_NOWHERE;
	if (missing == probe->sites.count)
		return parser_fail(parser, at,
				   "the compiler has left '%s' nowhere that a probe can read",
				   value->name);
	probe_warn_of_gaps(probe, value);
	probe_warn_of_foreign_id(probe, value->name, value->type);
	return make_node(parser,
			 (struct expression){OP_VALUE, value->type, .text = value->name,
					     .in_context = value->type->kind == TYPE_ARRAY});
}

static node make_task_value(struct parser *parser, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(task_values); i++) {
		enum operation operation = task_values[i].operation;

		if (!text_is(name, task_values[i].name))
			continue;
		if (probe_value(parser->probe, name))
			resolver_warn(
				parser->probe->resolver,
				"'%s' is the current task's; the probe's field of that name is 'args.%s'",
				name, name);
		return make_node(
			parser,
			(struct expression){operation, operation == OP_COMM
							       ? NULL
							       : type_integer(sizeof(u32), false)});
	}
	return NULL;
}

static bool find_in_enum(const struct type *type, const char *name, s64 *number)
{
	for (size_t i = 0; i < type->enumerator_count; i++) {
		*number = type->enumerators[i].value;
		if (text_is(type->enumerators[i].name, name))
			return true;
	}
	return false;
}

static bool find_in_kernel(struct parser *parser, const char *name, s64 *number)
{
	const struct btf *btf = resolver_btf(parser->probe->resolver);

	for (u32 id = 1; btf && id < btf__type_cnt(btf); id++) {
		SCOPED(pool_deinit) struct pool scratch = {};

		if (btf_is_any_enum(btf__type_by_id(btf, id)) &&
		    find_in_enum(type_from_btf(&scratch, btf, id), name, number))
			return true;
	}
	return false;
}

static bool find_constant(struct parser *parser, const char *name, s64 *number)
{
	const struct probe *probe = parser->probe;
	struct debug_info *info =
		probe->binary ? binary_debug_info(probe->resolver, probe->binary) : NULL;

	*number = text_is(name, "true");
	if (*number || text_is(name, "false") || text_is(name, "NULL"))
		return true;
	vector_each(value, &probe->values)
		if (find_in_enum(value->type, name, number))
			return true;
	if (info && debug_info_enumerator(info, name, number))
		return true;
	if (syscall_constant(name, number))
		return true;
	for (*number = 1; *number < ERRNO_MAX; ++*number)
		if (text_is(name, strerrorname_np((int)*number) ?: ""))
			return true;
	/* The kernel's few enumerators in lower case would hide a mistyped field. */
	return isupper((u8)*name) && find_in_kernel(parser, name, number);
}

static node fail_unknown_name(struct parser *parser, const char *at, const char *name)
{
	SCOPED(buffer_deinit) struct buffer fields = {};
	struct suggestion suggestion = {name};
	node failure = parser_fail(parser, at, "there is no field '%s'", name);
	size_t numbered = 0;

	vector_each(value, &parser->probe->values) {
		if (*value->name == '%' || text_after(value->name, "__"))
			continue;
		suggestion_offer(&suggestion, value->name);
		if (text_after(value->name, "arg") && isdigit((u8)value->name[strlen("arg")]))
			numbered++;
		else
			buffer_printf(&fields, "%s%s", fields.size ? ", " : "", value->name);
	}
	if (numbered)
		buffer_printf(&fields, numbered > 1 ? "%sarg1 to arg%zu" : "%sarg%zu",
			      fields.size ? ", " : "", numbered);
	for (size_t i = 0; i < ARRAY_SIZE(task_values); i++)
		suggestion_offer(&suggestion, task_values[i].name);
	parser_hint(
		parser, "%s%s%s; the task has pid, tid, uid, cpu and comm",
		suggestion.best ? pool_printf(parser->pool, "did you mean '%s'? ", suggestion.best)
				: "",
		fields.size ? "the fields are " : "the probe has no fields", buffer_text(&fields));
	return failure;
}

node make_name(struct parser *parser, const char *at, const char *name, bool is_field)
{
	const struct value *value = probe_value(parser->probe, name);
	node of_task = is_field ? NULL : make_task_value(parser, name);
	s64 number;

	if (of_task)
		return of_task;
	if (value)
		return make_value(parser, at, value);
	if (!is_field && find_constant(parser, name, &number))
		return make_constant(parser, number,
				     type_integer(number == (s32)number ? 4 : 8, true));
	return fail_unknown_name(parser, at, name);
}

node make_target(struct parser *parser, const char *at, node pointer)
{
	pointer = need_number(parser, at, pointer);

	const struct type *type = pointer->type->target;

	if (!type || type->kind == TYPE_VOID) {
		node failure = parser_fail(
			parser, at, "this is of type %s, which says nothing of what it points to",
			pointer->type->name);

		parser_hint(parser, "cast it, as in *(int *)arg1 or ((struct file *)arg1)->f_mode");
		return failure;
	}
	return make_node(parser, (struct expression){OP_MEMORY, type, .operands = {pointer},
						     .in_context = pointer->in_context &&
								   !type_is_number(type)});
}

node make_address(struct parser *parser, const char *at, node object)
{
	struct expression address = *object;

	if (object->operation != OP_MEMORY || object->bit_size)
		return parser_fail(parser, at,
				   "only what is reached through a pointer has an address");
	/* An array yields its address. */
	address.type = type_array(parser->pool, object->type, 1);
	address.in_context = object->operands[0]->in_context;
	return need_number(parser, at, make_node(parser, address));
}

static node fail_unknown_member(struct parser *parser, const char *at, const struct type *record,
				const member_vector *members, const char *name)
{
	SCOPED(buffer_deinit) struct buffer names = {};
	struct suggestion suggestion = {name};

	if (record->kind != TYPE_RECORD)
		return parser_fail(parser, at, "%s is no struct, so it has no member '%s'",
				   record->name, name);
	if (!record->list_members)
		return parser_fail(parser, at, "%s is declared, but its members are not described",
				   record->name);

	node failure = parser_fail(parser, at, "%s has no member '%s'", record->name, name);

	vector_each(member, members) {
		suggestion_offer(&suggestion, member->name);
		if (member - members->items < MEMBERS_SHOWN)
			buffer_printf(&names, "%s%s", names.size ? ", " : "", member->name);
	}
	parser_hint(parser, "%sits members are %s%s",
		    suggestion.best
			    ? pool_printf(parser->pool, "did you mean '%s'? ", suggestion.best)
			    : "",
		    buffer_text(&names), members->count > MEMBERS_SHOWN ? ", ..." : "");
	return failure;
}

/* A dot and an arrow are the same, as no struct has a member of its pointer's. */
node make_member(struct parser *parser, const char *at, node record, const char *name)
{
	SCOPED(vector_deinit) member_vector members = {};

	if (!record->type || record->type->kind != TYPE_RECORD)
		record = make_target(parser, at, record);

	const struct type *type = record->type;

	if (type->kind == TYPE_RECORD && !type->list_members)
		type = probe_find_type(parser->probe, type->name) ?: type;
	type_members(parser->pool, type, &members);
	vector_each(member, &members) {
		struct expression result = *record;

		if (!text_is(member->name, name))
			continue;
		if (member->bit_size > 64 - member->bit_offset % 8)
			return parser_fail(parser, at, "this bit-field spans more than 8 bytes");
		probe_warn_of_foreign_id(parser->probe, name, member->type);
		result.type = member->type;
		result.text = member->name;
		result.in_context &= !type_is_number(member->type);
		result.number += member->bit_offset / 8;
		result.bit_offset = member->bit_offset % 8;
		result.bit_size = member->bit_size;
		return make_node(parser, result);
	}
	return fail_unknown_member(parser, at, type, &members, name);
}
