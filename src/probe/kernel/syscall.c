/*
 * The kernel has a tracepoint for each call, but it copies the arguments twice before a program
 * sees them, and takes a tenth of a second to detach. The raw tracepoint does neither.
 */
#include "probe/kernel/syscall.h"

#include "base/text.h"
#include "base/units.h"
#include "probe/kernel/tracepoint.h"
#include "probe/registers.h"
#include "syscalls/type.h"

#include <ctype.h>
#include <fcntl.h>

static const struct {
	const char *call, *in_kernel;
} renamed[] = {
	{"stat", "newstat"},   {"lstat", "newlstat"},	   {"fstat", "newfstat"},
	{"uname", "newuname"}, {"sendfile", "sendfile64"}, {"umount2", "umount"},
};

static const char *kernel_name(const struct syscall *call)
{
	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++)
		if (text_is(call->name, renamed[i].call))
			return renamed[i].in_kernel;
	return call->name;
}

const struct syscall *syscall_of_kernel_name(const char *name)
{
	syscall_each(call, ABI_NATIVE)
		if (text_is(kernel_name(call), name))
			return call;
	return NULL;
}

const struct syscall *syscall_of_tracepoint(const char *tracepoint)
{
	const char *name = text_after(tracepoint, "syscalls:sys_enter_")
				   ?: text_after(tracepoint, "syscalls:sys_exit_");

	return name ? syscall_of_kernel_name(name) : NULL;
}

static char *tracepoint_name(const struct syscall *call, bool is_return)
{
	return xasprintf("syscalls:sys_%s_%s", is_return ? "exit" : "enter", kernel_name(call));
}

static const struct type *tabled_type(const struct syscall_type *type)
{
	if (type->shape == SHAPE_POINTER || type->shape == SHAPE_ADDRESS)
		return &type_address;
	if (type->size != sizeof(int))
		return type_integer(sizeof(long), type->shape == SHAPE_SIGNED);
	return type_integer(sizeof(int),
			    type->shape == SHAPE_SIGNED || type->shape == SHAPE_DESCRIPTOR);
}

struct format *syscall_format(struct resolver *resolver, const struct syscall *call, bool is_return)
{
	AUTO_FREE char *name = tracepoint_name(call, is_return);
	struct format *format = NULL;

	error_free(tracepoint_format(resolver, name, &format, NULL));
	if (format)
		return format;
	format = format_new();
	type_append_field(type_integer(sizeof(int), true), SYSCALL_NUMBER_FIELD, format);
	if (is_return)
		type_append_field(type_integer(sizeof(long), true), "ret", format);
	for (size_t i = 0; !is_return && i < call->argument_count; i++)
		format_append(format,
			      &(struct field){(char *)call->arguments[i].name,
					      (char *)tabled_type(call->arguments[i].type)->name,
					      .size = sizeof(u64)});
	return format;
}

/* The kernel declares most descriptors unsigned, but a decoded call shows -1 as -1. */
static const struct type *argument_type(const struct probe *probe, const struct syscall *call,
					size_t index, const struct field *field)
{
	if (!field)
		return type_integer(sizeof(u64), false);

	const struct syscall_type *shown =
		index < call->argument_count && !strchr(probe->spelling, ':')
			? call->arguments[index].type
			: NULL;

	if (shown && (shown->shape == SHAPE_DESCRIPTOR || shown->shape == SHAPE_SIGNED))
		return tabled_type(shown);
	return tracepoint_field_type(probe, field);
}

void syscall_set_arguments(struct probe *probe, const struct syscall *call,
			   struct value_location registers)
{
	AUTO(format_free)
	struct format *format = call ? syscall_format(probe->resolver, call, false) : NULL;

	for (size_t i = 0; i < SYSCALL_ARGUMENTS_MAX; i++) {
		const struct field *field = format && i + 1 < format->fields.count
						    ? &format->fields.items[i + 1]
						    : NULL;
		const struct type *type = argument_type(probe, call, i, field);
		const char *numbered = argument_name(probe->resolver, i);
		const char *name =
			field ? pool_printf(&probe->resolver->pool, "%s", field->name) : numbered;
		struct value_location location = registers;

		location.addend = register_of_syscall_argument(i, probe->is_return);
		/* Where the kernel itself names an argument so, its name wins. */
		if (!format || !format_find(format, numbered))
			probe_set_value(probe, numbered, type, location);
		probe_set_value(probe, name, type, location);
		if (call && i < call->argument_count &&
		    !probe_value(probe, call->arguments[i].name))
			probe_set_value(probe, call->arguments[i].name, type, location);
		if (!probe->is_return && (field || !call))
			probe_record_value(probe, name);
	}
}

struct error *syscall_add_probe(struct resolver *resolver, const struct syscall *call,
				bool is_return, char *spelling, probe_vector *probes)
{
	struct probe *probe =
		probe_add(resolver, probes, tracepoint_name(call, is_return), spelling);
	struct site site = {HOOK_TP_BTF, .is_syscall = true,
			    .target = is_return ? "sys_exit" : "sys_enter", .is_one_call = true,
			    .call_number = call->number};
	const struct type *result = type_integer(sizeof(long), true);
	struct btf *btf;

	TRY(kernel_btf(resolver->kernel, &btf));
	site.id = resolver_find_btf(resolver,
				    is_return ? "btf_trace_sys_exit" : "btf_trace_sys_enter");

	if (!site.id)
		return error_new("cannot probe %s: this kernel has no tracepoints for system calls",
				 spelling);

	format_free(probe->format);
	probe->format = syscall_format(resolver, call, is_return);
	probe->is_user = true;
	probe->is_return = is_return;
	probe_add_site(probe, &site);
	probe_set_value(probe, SYSCALL_NUMBER_FIELD, type_integer(sizeof(int), true),
			(struct value_location){LOCATION_CONSTANT, .addend = call->number});
	/* The kernel's exit tracepoint has only the result; NAME%return has the arguments too. */
	if (!is_return || !text_after(spelling, "syscalls:"))
		syscall_set_arguments(probe, call, (struct value_location){LOCATION_CALL_REGISTER});
	if (is_return) {
		probe_set_value(probe, "ret", result, in_typed_context(1, result));
		probe_set_value(probe, "retval", result, in_typed_context(1, result));
	}
	return NULL;
}

static struct error *add_call(struct resolver *resolver, const struct syscall *call, bool is_return,
			      probe_vector *probes)
{
	TRY(syscall_add_probe(resolver, call, is_return,
			      xasprintf("%s%s", call->name, is_return ? "%return" : ""), probes));
	(*vector_last(probes))->is_function = true;
	return NULL;
}

struct error *probe_resolve_syscall(struct resolver *resolver, u64 number, bool is_return,
				    probe_vector *probes)
{
	const struct syscall *call = syscall_by_number(ABI_NATIVE, number);

	if (!call)
		return error_unknown(NULL, "no system call has the number %llu", number);
	return add_call(resolver, call, is_return, probes);
}

struct error *resolve_syscall(struct resolver *resolver, const char *name, struct wish wish,
			      probe_vector *probes)
{
	struct suggestion suggestion = {name};
	size_t before = probes->count;
	u64 number;

	if (isdigit((u8)*name)) {
		TRY(parse_number(name, &number));
		return probe_resolve_syscall(resolver, number, wish.is_return, probes);
	}
	syscall_each(call, ABI_NATIVE) {
		if (text_matches(call->name, name))
			TRY(add_call(resolver, call, wish.is_return, probes));
		suggestion_offer(&suggestion, call->name);
	}
	if (probes->count > before)
		return NULL;
	if (text_is_glob(name))
		return error_hint(error_unknown(NULL, "no system call matches '%s'", name),
				  "'kprobe:%s' would match kernel functions", name);
	return error_unknown(suggestion.best, "there is no system call '%s'", name);
}

static bool find_constant(const struct syscall_type *type, const char *name, s64 *value)
{
	bool has_names = type->shape == SHAPE_FLAGS || type->shape == SHAPE_OCTAL ||
			 type->shape == SHAPE_ENUM || type->shape == SHAPE_CODES;

	for (size_t i = 0; i < type->count; i++) {
		if (type->shape == SHAPE_CHOICE && find_constant(type->cases[i].type, name, value))
			return true;
		if (has_names && text_is(type->constants[i].name, name)) {
			*value = (s64)type->constants[i].value;
			return true;
		}
	}
	return false;
}

bool syscall_constant(const char *name, s64 *value)
{
	const struct syscall *numbered = syscall_find(ABI_NATIVE, text_after(name, "__NR_") ?: "");

	*value = numbered ? numbered->number : text_is(name, "O_ACCMODE") ? O_ACCMODE : AT_FDCWD;
	if (numbered || text_is(name, "O_ACCMODE") || text_is(name, "AT_FDCWD") ||
	    find_constant(&signal_name_type, name, value))
		return true;
	syscall_each(call, ABI_NATIVE)
		for (size_t i = 0; i < call->argument_count; i++)
			if (find_constant(call->arguments[i].type, name, value))
				return true;
	return false;
}
