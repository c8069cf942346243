#include "scriptlet/link.h"

#include "base/log.h"
#include "base/text.h"
#include "kernel/privilege.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>

#define ENTRIES_DEFAULT 16384 /* of a map that leaves that to its loader */

/* These functions of libbpf's usdt.bpf.h read tables that only its own attach code fills. */
static const struct {
	const char *name;
	enum call_kind operation;
} replaced_functions[] = {
	{"bpf_usdt_arg", OPERATION_USDT_ARGUMENT},
	{"bpf_usdt_arg_size", OPERATION_USDT_SIZE},
	{"bpf_usdt_arg_cnt", OPERATION_USDT_COUNT},
	{"bpf_usdt_cookie", OPERATION_USDT_COOKIE},
};

static bool has_entries(const struct object_map *map)
{
	return object_map_is_table(map) || map->type == BPF_MAP_TYPE_STACK_TRACE;
}

/*
 * A ring buffer only lends its name to a channel, and a perf event array has a place for each CPU.
 */
static u32 entries_of(const struct object_map *map, u32 cpu_count)
{
	if (map->type == BPF_MAP_TYPE_RINGBUF)
		return getpagesize();
	if (map->type == BPF_MAP_TYPE_PERF_EVENT_ARRAY)
		return cpu_count;
	return map->max_entries ?: has_entries(map) ? ENTRIES_DEFAULT : 0;
}

static u32 value_size_of(const struct object_map *map)
{
	bool is_open = !map->value_size && map->key_size && map->type == BPF_MAP_TYPE_STACK_TRACE;

	return is_open ? PERF_MAX_STACK_DEPTH * sizeof(u64) : map->value_size;
}

static const struct btf_type *resolved(const struct btf *btf, u32 id)
{
	return btf__type_by_id(btf, MAX(btf__resolve_type(btf, id), 0));
}

/* What a parameter points to, or NULL if it is no pointer. */
static const struct btf_type *target_of(const struct btf *btf, const struct btf_param *parameter)
{
	const struct btf_type *type = resolved(btf, parameter->type);

	return btf_is_ptr(type) ? resolved(btf, type->type) : NULL;
}

/* Whether TARGET may be a program's context under a type that the kernel does not know as one. */
static bool may_hide_context(const struct scriptlet_object *object, const struct btf *btf,
			     const struct btf_type *target)
{
	const char *name = btf__name_by_offset(btf, target->name_off) ?: "";

	if (btf_is_void(target) || text_after(name, "trace_event_raw_"))
		return true;
	if (text_is(name, "pt_regs") || text_is(name, "bpf_raw_tracepoint_args"))
		return false;
	vector_each(program, &object->programs) {
		s32 id = btf__find_by_name_kind(btf, program->name, BTF_KIND_FUNC);
		const struct btf_type *prototype =
			resolved(btf, id > 0 ? btf__type_by_id(btf, id)->type : 0);

		if (btf_is_func_proto(prototype) && btf_vlen(prototype) &&
		    target_of(btf, btf_params(prototype)) == target)
			return true;
	}
	return false;
}

/*
 * The verifier checks a global function by its signature alone, and then refuses to pass it such a
 * context, which most of weir's helpers need. It checks a static one as part of each caller.
 */
static void make_static_if_given_context(const struct linked *linked)
{
	const struct btf *btf = bpf_object__btf(linked->linker.libbpf);

	for (u32 id = 1; btf && id < btf__type_cnt(btf); id++) {
		struct btf_type *function = (struct btf_type *)btf__type_by_id(btf, id);

		if (!btf_is_func(function) || btf_vlen(function) != BTF_FUNC_GLOBAL ||
		    bpf_object__find_program_by_name(linked->linker.libbpf,
						     btf__name_by_offset(btf, function->name_off)
							     ?: ""))
			continue;

		const struct btf_type *prototype = resolved(btf, function->type);

		for (u32 i = 0; btf_is_func_proto(prototype) && i < btf_vlen(prototype); i++) {
			const struct btf_type *target = target_of(btf, &btf_params(prototype)[i]);

			if (target && may_hide_context(linked->object, btf, target))
				function->info = BTF_KIND_FUNC << 24 | BTF_FUNC_STATIC;
		}
	}
}

static struct error *check_sizes(const struct scriptlet_object *object)
{
	vector_each(map, &object->maps)
		if (has_entries(map) && !value_size_of(map))
			return error_hint(error_new("the map %s leaves its size to a loader",
						    map->symbol->name),
					  "give it a key and a value, or their sizes");
	return NULL;
}

static struct error *set_zeroed_globals(const struct linked *linked)
{
	const struct scriptlet_object *object = linked->object;

	if (!object->bss)
		return NULL;

	struct bpf_map *map = bpf_object__find_map_by_name(linked->linker.libbpf, ".bss");
	u64 size = image_section(&object->image, ".bss")->header.sh_size;

	if (!map || bpf_map__set_initial_value(map, object->bss, size))
		return error_new("libbpf cannot set its globals");
	return NULL;
}

static struct error *load_with_libbpf(struct linked *linked, u32 cpu_count)
{
	const struct scriptlet_object *object = linked->object;

	TRY(check_sizes(object));
	vector_each(program, &object->programs)
		linker_claim(&linked->linker, program->section);
	TRY(linker_open(
		&linked->linker, "scriptlet",
		(struct bytes){(const u8 *)object->image.file.data, object->image.file.size},
		NULL));
	make_static_if_given_context(linked);
	vector_each(program, &object->programs)
		if (program->is_tail_target || !program->is_optional)
			bpf_program__set_autoload(bpf_object__find_program_by_name(
							  linked->linker.libbpf, program->name),
						  true);
	vector_each(map, &object->maps) {
		if (map->is_legacy)
			continue;

		struct bpf_map *own =
			bpf_object__find_map_by_name(linked->linker.libbpf, map->symbol->name);

		bpf_map__set_max_entries(own, entries_of(map, cpu_count));
		if (value_size_of(map) != map->value_size)
			bpf_map__set_value_size(own, value_size_of(map));
		bpf_map__set_pin_path(own, NULL); /* nothing may outlast the run */
	}
	TRY(set_zeroed_globals(linked));
	return linker_link(&linked->linker);
}

static struct error *open_map(struct linked *linked, const struct object_map *map, u32 cpu_count)
{
	const char *name = map->symbol->name;
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = map->flags);
	int fd = map->is_legacy
			 ? bpf_map_create(map->type, name, map->key_size, value_size_of(map),
					  entries_of(map, cpu_count), &options)
			 : fcntl(bpf_object__find_map_fd_by_name(linked->linker.libbpf, name),
				 F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (fd < 0)
		return privilege_explain(error_errno(errno, "cannot create the map %s", name));
	vector_push(&linked->maps, fd);
	linked->largest_value = MAX(linked->largest_value, map->value_size);
	return NULL;
}

static void replace_functions(struct routine *routine, const struct btf *btf)
{
	vector_each(function, &routine->functions) {
		const char *name =
			btf__name_by_offset(btf, btf__type_by_id(btf, function->type_id)->name_off);

		for (size_t i = 0; i < ARRAY_SIZE(replaced_functions); i++) {
			if (!text_is(name, replaced_functions[i].name))
				continue;
			vector_each(call, &routine->code)
				if (call->code == (BPF_JMP | BPF_CALL) &&
				    instruction_names_function(*call) &&
				    call - routine->code.items + 1 + call->imm ==
					    function->insn_off)
					*call = (struct bpf_insn){
						BPF_JMP | BPF_CALL,
						.imm = WEIR_STUB(replaced_functions[i].operation,
								 0)};
		}
	}
}

static char *string_in_data(const struct linked *linked, const struct known *pointer)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, linked->linker.libbpf) {
		size_t size;
		const char *data = bpf_map__initial_value(map, &size);

		if (data && bpf_map__fd(map) == pointer->data_map && (u64)pointer->value < size)
			return xstrndup(data + pointer->value, size - pointer->value);
	}
	return NULL;
}

static struct error *freeze(const struct buffer *contents, int *fd)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_RDONLY_PROG);

	*fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "formats", sizeof(u32), contents->size, 1,
			     &options);
	if (*fd < 0 || bpf_map_update_elem(*fd, &(u32){0}, contents->data, BPF_ANY) ||
	    bpf_map_freeze(*fd))
		return privilege_explain(error_errno(errno, "cannot create a map for its formats"));
	return NULL;
}

/* bpf_trace_printk() takes a format from anywhere, but bpf_snprintf() only from a frozen map. */
static struct error *gather_formats(const struct linked *linked, struct routine *routine)
{
	SCOPED(buffer_deinit) struct buffer formats = {};

	vector_each(call, &routine->calls) {
		struct known *pointer = &call->arguments[0];

		if (call->operation != OPERATION_PRINTK && call->operation != OPERATION_VPRINTK)
			continue;
		if (pointer->kind == KNOWN_DATA)
			call->format = string_in_data(linked, pointer);
		if (call->format) {
			*pointer = (struct known){KNOWN_DATA, .value = (s64)formats.size};
			buffer_add(&formats, call->format, strlen(call->format) + 1);
		} else if (pointer->kind == KNOWN_STACK) {
			log_warning(
				"%s builds a format for bpf_trace_printk() as it runs, so that text "
				"goes to the kernel's trace pipe; bpf_printk() avoids this",
				routine->name);
		}
	}
	return formats.size ? freeze(&formats, &routine->formats_map) : NULL;
}

static struct error *finish_routine(const struct linked *linked, struct routine *routine)
{
	replace_functions(routine, bpf_object__btf(linked->linker.libbpf));
	routine_find_calls(routine);
	return gather_formats(linked, routine);
}

struct error *linked_init(struct linked *linked, const struct scriptlet_object *object,
			  u32 cpu_count)
{
	struct bpf_map *data;

	linked->object = object;
	TRY(load_with_libbpf(linked, cpu_count));
	vector_each(map, &object->maps)
		TRY(open_map(linked, map, cpu_count));
	bpf_object__for_each_map(data, linked->linker.libbpf)
		linked->largest_value = MAX(linked->largest_value, bpf_map__value_size(data));
	vector_each(routine, &linked->linker.routines)
		TRY(finish_routine(linked, routine));
	return NULL;
}

void linked_deinit(struct linked *linked)
{
	vector_each(fd, &linked->maps)
		close(*fd);
	vector_deinit(&linked->maps);
	linker_deinit(&linked->linker);
}
