#include "capture/sources/map_dump.h"

#include "base/log.h"
#include "base/text.h"
#include "event/format_btf.h"
#include "scriptlet/inference.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fnmatch.h>
#include <linux/perf_event.h>

#define ENTRY_SIZE_MAX (32 * KIB)

/* A map, or a global in the map of its section. */
struct dumped {
	const struct stream *stream;
	int fd;
	u32 key_size, value_size;
	u32 value_at; /* in a sample */
	u32 copies;   /* of a value: one for each CPU, or the elements of a global */

	const struct object_symbol *global;
	u32 section_size;
	u8 *initial; /* the global's bytes */
};

struct map_dump {
	struct tracer *tracer;
	const struct scriptlet_object *object;
	u32 process; /* the only one in scope, or NO_TASK */
	VECTOR(struct dumped) all;
	int stacks; /* the one map of stacks, or -1 */
	u32 stack_size;
};

struct entry {
	u8 *raw;
	u32 cpu;
	u64 weight;
};

typedef VECTOR(struct entry) entry_vector;

static const struct btf_type *bare_type(const struct btf *btf, u32 id)
{
	return btf__type_by_id(btf, MAX(btf__resolve_type(btf, id), 0));
}

/* A struct's members have their own names. */
static struct error *add_fields(struct format *format, const struct btf *btf, u32 type,
				const char *name, u32 offset)
{
	return format_add_btf(format, btf, type,
			      btf_is_composite(bare_type(btf, type)) ? NULL : name, offset);
}

static bool is_stack_id(const struct field *field)
{
	return field->kind == FIELD_INTEGER && !field->element_size && field->size >= sizeof(u32) &&
	       !fnmatch("*stack?(?(_)id)", field->name, FNM_EXTMATCH);
}

static struct error *describe(struct format *format, const struct btf *btf,
			      const struct dumped *dumped, u32 key_type, u32 value_type)
{
	if (key_type)
		TRY(add_fields(format, btf, key_type, "key", FORMAT_PREFIX));
	else if (dumped->key_size)
		format_add(format, &(struct field){"key", "u32", FIELD_INTEGER,
						   .offset = FORMAT_PREFIX, .size = sizeof(u32)});
	TRY(add_fields(format, btf, value_type, dumped->global ? dumped->global->name : "value",
		       dumped->value_at));
	if (format->size != dumped->value_at + dumped->value_size || format->size > ENTRY_SIZE_MAX)
		return error_new("it is too large");
	return NULL;
}

/* NULL if it cannot be shown. */
static struct dumped *declare(struct map_dump *dump, struct dumped dumped, const char *name,
			      u32 key_type, u32 value_type)
{
	AUTO(format_free) struct format *format = format_new();
	AUTO_FREE char *stream_name = xasprintf(MAP_STREAM_PREFIX "%s", name);

	dumped.value_at = FORMAT_PREFIX + ROUND_UP(dumped.key_size, sizeof(u64));

	AUTO(error_free)
	struct error *error = describe(format, dump->object->btf, &dumped, key_type, value_type);

	if (error) {
		log_note("%s will not be shown: %s", name, error->message);
		return NULL;
	}
	object_interpret_fields(dump->object, format);

	struct stream *stream =
		recording_add_stream(dump->tracer->recording, stream_name, TAKE(format));

	stream->period = 1;
	stream->is_ungated = true;
	vector_each(field, &stream->format->fields)
		stream->has_stacks |= dump->stacks >= 0 && is_stack_id(field);
	dump->tracer->names_addresses |= stream->has_stacks;
	dumped.stream = stream;
	return vector_push(&dump->all, dumped);
}

/* The caller frees it. */
static u8 *read_global(const struct dumped *dumped)
{
	AUTO_FREE u8 *section = xcalloc(dumped->section_size, 1);

	bpf_map_lookup_elem(dumped->fd, &(u32){0}, section);
	return xmemdup(section + dumped->global->offset, dumped->global->size);
}

/*
 * An array of structs is shown as a map from their indexes. Returns the type of an entry's value.
 */
static u32 split_into_elements(const struct btf *btf, u32 type, struct dumped *global)
{
	const struct btf_type *whole = bare_type(btf, type);
	const struct btf_array *array = btf_is_array(whole) ? btf_array(whole) : NULL;

	if (!array || !array->nelems || !btf_is_composite(bare_type(btf, array->type)))
		return type;
	global->key_size = sizeof(u32);
	global->copies = array->nelems;
	global->value_size /= array->nelems;
	return array->type;
}

static void declare_global(struct map_dump *dump, const struct linked *linked,
			   const struct object_symbol *symbol)
{
	u32 type = object_variable_type(dump->object, symbol->name);
	const char *section = symbol->section ? symbol->section->name : "";

	if (!type || btf_is_ptr(bare_type(dump->object->btf, type)) ||
	    !(text_is(section, ".bss") || text_after(section, ".data")))
		return;

	const struct bpf_map *map = bpf_object__find_map_by_name(linked->linker.libbpf, section);
	u32 size = map ? bpf_map__value_size(map) : 0;

	if (symbol->offset >= size || !symbol->size || symbol->size > size - symbol->offset)
		return;

	struct dumped global = {.fd = bpf_map__fd(map),
				.value_size = symbol->size,
				.copies = 1,
				.global = symbol,
				.section_size = size};

	type = split_into_elements(dump->object->btf, type, &global);

	struct dumped *dumped = declare(dump, global, symbol->name, 0, type);

	if (dumped)
		dumped->initial = read_global(dumped);
}

static void declare_map(struct map_dump *dump, const struct object_map *map, int fd)
{
	struct dumped dumped = {
		.fd = fd,
		.key_size = map->key_size,
		.value_size = map->value_size,
		.copies = object_map_is_per_cpu(map) ? dump->tracer->runtime->cpu_count : 1};

	if (object_map_is_table(map) && map->key_type && map->value_type &&
	    !object_builds_records_in(dump->object, map))
		declare(dump, dumped, map->symbol->name, map->key_type, map->value_type);
}

/* With several, nothing says which one an id is of. */
static void find_stacks(struct map_dump *dump, const struct linked *linked)
{
	size_t found = 0;

	vector_each(map, &dump->object->maps) {
		if (map->type != BPF_MAP_TYPE_STACK_TRACE)
			continue;
		dump->stacks = found++ ? -1 : linked->maps.items[map - dump->object->maps.items];
		dump->stack_size = map->value_size ?: PERF_MAX_STACK_DEPTH * sizeof(u64);
	}
}

static u32 only_process(const struct runtime *runtime)
{
	if (runtime->scope->kind == SCOPE_COMMAND)
		return runtime->state->command_tid;
	return runtime->scope->ids.count == 1 ? runtime->scope->ids.items[0] : NO_TASK;
}

struct map_dump *map_dump_new(struct tracer *tracer, const struct running_scriptlet *scriptlet)
{
	const struct scriptlet_object *object = scriptlet->planned->object;

	if (!object->btf || !object_is_foreign(object))
		return NULL;

	struct map_dump *dump =
		NEW(struct map_dump, tracer, object, only_process(tracer->runtime), .stacks = -1);

	find_stacks(dump, &scriptlet->linked);
	vector_each(map, &object->maps)
		declare_map(dump, map, scriptlet->linked.maps.items[map - object->maps.items]);
	vector_each(symbol, &object->image.symbols)
		if (symbol->type == STT_OBJECT)
			declare_global(dump, &scriptlet->linked, symbol);
	return dump;
}

void map_dump_free(struct map_dump *dump)
{
	if (!dump)
		return;
	vector_each(dumped, &dump->all)
		free(dumped->initial);
	vector_deinit(&dump->all);
	free(dump);
}

static struct bytes raw_of(const struct dumped *dumped, const u8 *raw)
{
	return (struct bytes){raw, dumped->stream->format->size};
}

static size_t number_count(const struct field *field)
{
	return field->element_size ? field->size / field->element_size : 1;
}

/* What ranks an entry: the first number of its value that is no stack id. */
static u64 weight_of(const struct dumped *dumped, const u8 *raw)
{
	u64 weight = 0;

	vector_each(field, &dumped->stream->format->fields) {
		if (field->offset < dumped->value_at || field->kind != FIELD_INTEGER ||
		    is_stack_id(field))
			continue;
		for (size_t i = 0; i < number_count(field); i++)
			weight += field_number(field, raw_of(dumped, raw), i);
		break;
	}
	return weight;
}

static void add_entry(entry_vector *entries, const struct dumped *dumped, const void *key,
		      const u8 *value, u32 cpu)
{
	u8 *raw = xcalloc(dumped->stream->format->size, 1);

	memcpy(raw + FORMAT_PREFIX, key, dumped->key_size);
	memcpy(raw + dumped->value_at, value, dumped->value_size);
	vector_push(entries, {raw, cpu, weight_of(dumped, raw)});
}

static bool is_zero(const u8 *bytes, size_t size)
{
	return !size || (!*bytes && !memcmp(bytes, bytes + 1, size - 1));
}

static void read_changes(entry_vector *entries, const struct dumped *dumped)
{
	AUTO_FREE u8 *values = read_global(dumped);

	for (u32 index = 0; dumped->value_size && index < dumped->copies; index++) {
		size_t at = (size_t)index * dumped->value_size;

		if (memcmp(values + at, dumped->initial + at, dumped->value_size) != 0)
			add_entry(entries, dumped, &index, values + at, NO_TASK);
	}
}

/* Only a name can tell a count from a time or a maximum, so each CPU's copy is an entry. */
static void read_entries(entry_vector *entries, const struct dumped *dumped)
{
	size_t stride = ROUND_UP(dumped->value_size, sizeof(u64));
	AUTO_FREE u8 *key = xcalloc(dumped->key_size, 1), *values = xcalloc(dumped->copies, stride);

	for (const u8 *previous = NULL; !bpf_map_get_next_key(dumped->fd, previous, key);
	     previous = key) {
		if (bpf_map_lookup_elem(dumped->fd, key, values))
			continue;
		for (u32 copy = 0; copy < dumped->copies; copy++)
			if (!is_zero(values + copy * stride, dumped->value_size))
				add_entry(entries, dumped, key, values + copy * stride,
					  dumped->copies > 1 ? copy : NO_TASK);
	}
}

/* The addresses tell whether it is the kernel's stack. ROOM has space for two. */
static void add_stack(const struct map_dump *dump, s32 id, u64 *room, struct sample *sample)
{
	size_t depth = dump->stack_size / sizeof(u64), count = 0;
	u64 *addresses =
		room + (sample->kernel_frames.count || sample->user_frames.count ? depth : 0);

	if (id < 0 || (sample->kernel_frames.count && sample->user_frames.count) ||
	    bpf_map_lookup_elem(dump->stacks, &id, addresses))
		return;
	while (count < depth && addresses[count])
		count++;
	*((s64)addresses[0] < 0 ? &sample->kernel_frames : &sample->user_frames) =
		(struct frames){addresses, count};
}

/* Whose addresses a user stack has. A program's own ids are those of the root namespace. */
static u32 process_of(const struct map_dump *dump, const struct event *event)
{
	const struct format *format = event->stream->format;
	const struct field *field = format_find(format, "tgid") ?: format_find(format, "pid");

	if (field && field->size == sizeof(u32) && !dump->tracer->runtime->pid_level)
		return field_number(field, event->sample.raw, 0);
	return dump->process;
}

static void hand_over(const struct map_dump *dump, const struct dumped *dumped,
		      const struct entry *entry)
{
	struct outcome *outcome = &dump->tracer->outcome;
	AUTO_FREE u64 *room = xcalloc(2, dump->stack_size + sizeof(u64));
	struct event event = {EVENT_SAMPLE, entry->cpu, .time = outcome->stopped,
			      .stream = dumped->stream,
			      .sample = {.period = 1, .raw = raw_of(dumped, entry->raw)}};

	event.pid = event.tid = process_of(dump, &event);
	vector_each(field, &dumped->stream->format->fields)
		if (dumped->stream->has_stacks && is_stack_id(field))
			add_stack(dump, (s32)field_number(field, event.sample.raw, 0), room,
				  &event.sample);
	event.sample.in_kernel =
		!event.sample.user_frames.count || event.sample.kernel_frames.count;
	vector_push(&outcome->map_entries, event_copy(&event, xmalloc(event_copy_size(&event))));
}

static int by_weight(const void *one, const void *other)
{
	return COMPARE(((const struct entry *)other)->weight, ((const struct entry *)one)->weight);
}

void map_dump_read(const struct map_dump *dump)
{
	vector_each(dumped, &dump->all) {
		SCOPED(vector_deinit) entry_vector entries = {};

		if (dumped->global)
			read_changes(&entries, dumped);
		else
			read_entries(&entries, dumped);
		vector_sort(&entries, by_weight);
		vector_each(entry, &entries) {
			hand_over(dump, dumped, entry);
			free(entry->raw);
		}
	}
}
