#include "scriptlet/object.h"

#include "base/cursor.h"
#include "base/text.h"
#include "codegen/libbpf_log.h"
#include "scriptlet/object_maps.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#define COUNTER_MAP_PREFIX "__weir_map_"

DEFINE_AUTO(struct bpf_object *, bpf_object__close)

void scriptlet_object_free(struct scriptlet_object *object)
{
	if (!object)
		return;
	vector_each(program, &object->programs) {
		free(program->name);
		free(program->section);
	}
	vector_each(map, &object->maps)
		vector_deinit(&map->targets);
	vector_deinit(&object->programs);
	vector_deinit(&object->maps);
	vector_deinit(&object->channels);
	vector_deinit(&object->histograms);
	calls_deinit(&object->calls);
	btf__free(object->btf);
	free(object->bss);
	image_deinit(&object->image);
	free(object);
}

bool object_is_foreign(const struct scriptlet_object *object)
{
	vector_each(map, &object->maps)
		if (map->is_legacy || map->counter)
			return false;
	return !(object->operations & (OPERATION_BIT(OPERATION_PERF_OUTPUT) - 1));
}

u32 object_variable_type(const struct scriptlet_object *object, const char *name)
{
	s32 id = object->btf ? btf__find_by_name_kind(object->btf, name, BTF_KIND_VAR) : 0;

	return id > 0 ? btf__type_by_id(object->btf, id)->type : 0;
}

static u32 first_word(const struct object_symbol *symbol)
{
	struct cursor cursor = cursor_over(symbol->bytes, symbol->bytes ? symbol->size : 0);

	return cursor_read(&cursor, u32);
}

static struct error *check_version(const struct scriptlet_object *object)
{
	const struct object_symbol *version = image_variable(&object->image, "__weir_version");

	if (!version || first_word(version) <= WEIR_OBJECT_VERSION)
		return NULL;
	return error_hint(error_new("it is of version %u, and this weir loads up to version %u",
				    first_word(version), WEIR_OBJECT_VERSION),
			  "compile it with this weir, or use a newer one");
}

/* The code that weir adds calls helpers that the kernel keeps for programs under these licences. */
static struct error *check_licence(const struct scriptlet_object *object)
{
	static const char *const accepted[] = {
		"GPL",		"GPL v2",	"GPL and additional rights",
		"Dual BSD/GPL", "Dual MIT/GPL", "Dual MPL/GPL",
	};
	const struct image_section *section = image_section(&object->image, "license");

	if (!section || !section->size)
		return NULL;

	AUTO_FREE char *licence = xstrndup((const char *)section->bytes, section->size);

	for (size_t i = 0; i < ARRAY_SIZE(accepted); i++)
		if (text_is(licence, accepted[i]))
			return NULL;
	return error_hint(
		error_new("its licence is \"%s\", and the kernel lets only GPL-compatible "
			  "programs trace",
			  licence),
		"declare \"GPL\" or \"Dual BSD/GPL\", or no licence at all");
}

static struct error *read_btf(struct scriptlet_object *object)
{
	const struct image_section *section = image_section(&object->image, ".BTF");

	if (!section)
		return NULL;
	object->btf = btf__new(section->bytes, section->size);
	if (!object->btf || btf__endianness(object->btf) != BTF_LITTLE_ENDIAN)
		return error_new("its BTF is damaged");
	btf__set_pointer_size(object->btf, sizeof(u64));
	return NULL;
}

static struct error *add_channel(struct scriptlet_object *object,
				 const struct object_symbol *symbol, const char *name)
{
	u32 id = object_variable_type(object, symbol->name);
	const struct btf_type *type = id ? btf__type_by_id(object->btf, id) : NULL;

	if (!type || !btf_is_struct(type) || btf_vlen(type) != 2)
		return error_hint(error_new("it has no BTF for the channel %s", name),
				  "compile it with -g, as 'weir compile' does");
	vector_push(&object->channels, {name, first_word(symbol), btf_members(type)[1].type});
	return NULL;
}

static void add_counter(struct scriptlet_object *object, const struct object_symbol *symbol,
			const char *name)
{
	if (!symbol->bytes || !memchr(symbol->bytes, '\0', symbol->size))
		return;
	vector_each(map, &object->maps)
		if (text_is(text_after(map->symbol->name, COUNTER_MAP_PREFIX) ?: "", name))
			map->counter = (const char *)symbol->bytes;
}

static struct error *read_declarations(struct scriptlet_object *object)
{
	vector_each(symbol, &object->image.symbols) {
		const char *name;

		if (!symbol->section || !text_is(symbol->section->name, WEIR_SECTION))
			continue;
		if ((name = text_after(symbol->name, "__weir_channel_")))
			TRY(add_channel(object, symbol, name));
		else if ((name = text_after(symbol->name, "__weir_histogram_")))
			vector_push(&object->histograms, {name, first_word(symbol)});
		else if ((name = text_after(symbol->name, "__weir_counter_")))
			add_counter(object, symbol, name);
	}
	return NULL;
}

static struct error *read_with_libbpf(struct scriptlet_object *object)
{
	const struct buffer *file = &object->image.file;
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "scriptlet");
	AUTO(bpf_object__close)
	struct bpf_object *opened = bpf_object__open_mem(file->data, file->size, &options);
	struct bpf_program *program;

	if (!opened)
		return libbpf_log_error(errno, "libbpf cannot read it");
	bpf_object__for_each_program(program, opened)
		vector_push(&object->programs, {xstrdup(bpf_program__name(program)),
						xstrdup(bpf_program__section_name(program)),
						!bpf_program__autoload(program)});
	return object_describe_maps(object, opened);
}

static struct error *read_calls(struct scriptlet_object *object)
{
	vector_each(symbol, &object->image.symbols) {
		if (symbol->type != STT_FUNC || !symbol->bytes)
			continue;

		AUTO_FREE struct bpf_insn *code = xmemdup(symbol->bytes, symbol->size);

		calls_find(code, symbol->size / sizeof(*code), &object->calls);
	}
	vector_each(call, &object->calls) {
		object->operations |= OPERATION_BIT(call->operation);
		vector_each(map, &object->maps)
			if (call_may_use(call, map->type, map - object->maps.items))
				map->operations |= OPERATION_BIT(call->operation);
	}
	if (object->operations & OPERATION_BIT(OPERATION_RING_RESERVE_DYNPTR))
		return error_hint(error_new("weir cannot record from bpf_ringbuf_reserve_dynptr()"),
				  "use bpf_ringbuf_output() for records of varying size");
	return NULL;
}

struct error *scriptlet_object_open(struct buffer *file, struct scriptlet_object **opened)
{
	AUTO(scriptlet_object_free)
	struct scriptlet_object *object = NEW(struct scriptlet_object, .image.file = *file);

	*file = (struct buffer){};
	libbpf_log_begin();
	TRY(image_parse(&object->image));
	TRY(check_version(object));
	TRY(check_licence(object));
	TRY(read_btf(object));
	TRY(object_take_maps(object));
	TRY(read_with_libbpf(object));
	TRY(read_declarations(object));
	TRY(read_calls(object));
	*opened = TAKE(object);
	return NULL;
}
