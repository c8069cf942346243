#include "probe/kernel/tracepoint.h"

#include "base/file.h"
#include "base/text.h"
#include "event/format_text.h"
#include "probe/kernel/syscall.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>

#define TRACEFS_FILE_MAX (16 * MIB)

static struct error *tracefs_read(struct resolver *resolver, const char *path,
				  struct buffer *contents)
{
	int root;

	TRY(kernel_tracefs(resolver->kernel, &root));

	AUTO_CLOSE int fd = openat(root, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_errno(errno, "cannot read %s in tracefs", path);
	return file_read_fd(fd, path, TRACEFS_FILE_MAX, contents);
}

int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

struct error *tracefs_read_names(struct resolver *resolver, const char *path, string_vector *names)
{
	SCOPED(buffer_deinit) struct buffer text = {};

	if (names->count)
		return NULL;
	TRY(tracefs_read(resolver, path, &text));
	for (char *rest = (char *)buffer_text(&text), *line; (line = strsep(&rest, "\n"));)
		if (*line)
			vector_push(names, xstrndup(line, strcspn(line, " \t")));
	vector_sort(names, compare_names);
	return NULL;
}

struct error *tracepoints_read(struct resolver *resolver)
{
	return tracefs_read_names(resolver, "available_events", &resolver->tracepoints);
}

/* Newer kernels add the strings behind a call's pointers, but only after BPF has run. */
static void drop_dynamic_fields(struct format **format)
{
	AUTO(format_free) struct format *whole = TAKE(*format);

	*format = format_new();
	vector_each(field, &whole->fields)
		if (field->place == FIELD_INLINE)
			format_add(*format, field);
	if ((*format)->fields.count == whole->fields.count)
		format_set_print_fmt(*format, whole->print_fmt);
}

static char *event_file(const char *name, const char *file)
{
	const char *colon = strchr(name, ':');

	return xasprintf("events/%.*s/%s/%s", (int)(colon - name), name, colon + 1, file);
}

struct error *tracepoint_format(struct resolver *resolver, const char *name, struct format **format,
				u32 *id)
{
	SCOPED(buffer_deinit) struct buffer text = {};
	AUTO_FREE char *path = event_file(name, "format");

	TRY(tracefs_read(resolver, path, &text));
	TRY(error_prefix(format_parse(buffer_text(&text), format, id), "in the format of %s",
			 name));
	if (text_after(name, "syscalls:"))
		drop_dynamic_fields(format);
	return NULL;
}

static const struct type *sized_integer(u32 size, bool is_signed)
{
	return type_integer(size <= sizeof(u64) && __builtin_popcount(size) == 1 ? size : 1,
			    is_signed);
}

const struct type *tracepoint_field_type(const struct probe *probe, const struct field *field)
{
	struct pool *pool = &probe->resolver->pool;
	u32 size = field->place == FIELD_INLINE ? field->size : 0;

	if (field->kind == FIELD_STRING)
		return type_array(pool, &type_char, size);
	if (field->kind > FIELD_STRING || field->element_size) {
		const struct type *element = sized_integer(field->element_size, field->is_signed);

		return type_array(pool, element, size / element->size);
	}

	const struct type *declared = field->c_type ? probe_find_type(probe, field->c_type) : NULL;

	if (declared && type_is_number(declared) && declared->size <= size)
		return declared;
	return field->kind == FIELD_POINTER ? &type_address : sized_integer(size, field->is_signed);
}

static struct value_location field_location(const struct field *field, const struct type *type)
{
	struct value_location location = {LOCATION_CONTEXT, field->offset};

	if (field->place != FIELD_INLINE)
		location.kind =
			field->place == FIELD_DATA_LOC ? LOCATION_DATA_LOC : LOCATION_REL_LOC;
	else if (type->kind == TYPE_ARRAY)
		location.kind = LOCATION_IN_CONTEXT;
	return location;
}

static struct error *add_tracepoint(struct resolver *resolver, const char *name, struct wish wish,
				    probe_vector *probes)
{
	const struct syscall *call = syscall_of_tracepoint(name);
	bool is_exit = text_after(name, "syscalls:sys_exit_");
	struct format *format;
	struct site site = {
		HOOK_TRACEPOINT,
		.target = (char *)name,
		.is_syscall = text_after(name, "syscalls:") || text_after(name, "raw_syscalls:"),
	};

	if (call && !wish.is_section)
		return syscall_add_probe(resolver, call, is_exit, xstrdup(name), probes);
	TRY(tracepoint_format(resolver, name, &format, &site.id));

	struct probe *probe = probe_add(resolver, probes, xstrdup(name), xstrdup(name));

	format_free(probe->format);
	probe->format = format;
	probe->is_user = site.is_syscall;
	probe_add_site(probe, &site);
	vector_each(field, &format->fields) {
		const struct type *type = tracepoint_field_type(probe, field);

		probe_set_value(probe, field->name, type, field_location(field, type));
	}
	if (!call)
		return NULL;
	TRY(syscall_add_probe(resolver, call, is_exit, xstrdup(name), &probe->shortcuts));
	probe->shortcuts.items[0]->imitated_id = site.id;
	return NULL;
}

static bool is_tracepoint(struct resolver *resolver, const char *name)
{
	AUTO_FREE char *path =
		strchr(name, ':') && !strchr(name, '/') ? event_file(name, "enable") : NULL;
	int root;
	AUTO(error_free) struct error *error = kernel_tracefs(resolver->kernel, &root);

	return path && !error && !faccessat(root, path, F_OK, 0);
}

struct error *resolve_tracepoint(struct resolver *resolver, const char *name, struct wish wish,
				 probe_vector *probes)
{
	struct suggestion suggestion = {name};
	size_t before = probes->count;

	/* Listing all of them takes longer than anything else that a short run does. */
	if (is_tracepoint(resolver, name))
		return add_tracepoint(resolver, name, wish, probes);
	TRY(tracepoints_read(resolver));
	vector_each(known, &resolver->tracepoints)
		if (text_matches(*known, name))
			TRY(add_tracepoint(resolver, *known, wish, probes));
	if (probes->count > before)
		return NULL;
	if (text_is_glob(name))
		return error_unknown(NULL, "no tracepoint matches '%s'", name);
	vector_each(known, &resolver->tracepoints)
		suggestion_offer(&suggestion, *known);
	return error_unknown(suggestion.best, "there is no tracepoint '%s'", name);
}

/* The typedef of a tracepoint has no names for its arguments, but one of these functions has. */
static const struct btf_type *named_prototype(struct resolver *resolver, const struct btf *btf,
					      const char *tracepoint)
{
	static const char *const prefixes[] = {"__probestub_", "__traceiter_", "__bpf_trace_"};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		AUTO_FREE char *name = xasprintf("%s%s", prefixes[i], tracepoint);
		u32 id = resolver_find_btf(resolver, name);

		if (id)
			return btf__type_by_id(btf, btf__type_by_id(btf, id)->type);
	}
	return NULL;
}

static void add_raw_tracepoint(struct resolver *resolver, const struct btf *btf, struct site *site,
			       probe_vector *probes)
{
	const struct btf_type *pointer = btf__type_by_id(btf, btf__type_by_id(btf, site->id)->type);
	const struct btf_type *prototype =
		named_prototype(resolver, btf, site->target) ?: btf__type_by_id(btf, pointer->type);
	struct probe *probe = probe_add(
		resolver, probes, xasprintf("perf_bpf_probe:%s", site->target),
		xasprintf("%s:%s", site->hook == HOOK_TP_BTF ? "tp_btf" : "raw_tp", site->target));

	site->is_syscall = text_is(site->target, "sys_enter") || text_is(site->target, "sys_exit");
	probe_add_site(probe, site);
	/* The first parameter is the tracepoint's private data, which a program is not given. */
	for (u32 i = 0; i + 1 < btf_vlen(prototype); i++) {
		const struct btf_param *parameter = &btf_params(prototype)[i + 1];
		const struct type *type = type_from_btf(&resolver->pool, btf, parameter->type);
		const char *numbered = argument_name(resolver, i);
		const char *name = parameter->name_off
					   ? btf__name_by_offset(btf, parameter->name_off)
					   : numbered;

		if (!type_is_number(type))
			type = type_integer(sizeof(u64), false);
		probe_set_value(probe, name, type, in_typed_context(i, type));
		probe_set_value(probe, numbered, type, in_typed_context(i, type));
		probe_record_value(probe, name);
	}
}

struct error *resolve_raw_tracepoint(struct resolver *resolver, const char *name, struct wish wish,
				     probe_vector *probes)
{
	struct suggestion suggestion = {name};
	size_t before = probes->count;
	struct btf *btf;

	TRY(kernel_btf(resolver->kernel, &btf));
	for (u32 id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *known =
			text_after(btf__name_by_offset(btf, type->name_off), "btf_trace_");

		if (!known || !btf_is_typedef(type))
			continue;
		if (text_matches(known, name))
			add_raw_tracepoint(
				resolver, btf,
				&(struct site){wish.hook, .target = (char *)known, .id = id},
				probes);
		suggestion_offer(&suggestion, known);
	}
	if (probes->count == before)
		return error_unknown(suggestion.best, "there is no raw tracepoint '%s'", name);
	return NULL;
}
