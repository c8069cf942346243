#include "scriptlet/inference.h"

#include "event/field_meaning.h"

#include <bpf/btf.h>
#include <fnmatch.h>
#include <netinet/in.h>

#define SLOTS_MIN 8
#define SLOTS_MAX 64
#define BIG_ENDIAN_PORT "@(skc_dport|inet_[sd]port|sin?(6)_port)"
#define SWAP "@(ntohs|htons|bswap)"

/* The struct that ID stands for, or 0. */
static u32 as_struct(const struct btf *btf, u32 id)
{
	int bare = id ? btf__resolve_type(btf, id) : 0;

	return bare > 0 && btf_is_struct(btf__type_by_id(btf, bare)) ? bare : 0;
}

/* The arguments of a call that writes to a buffer. */
struct write {
	struct known data, size;
};

static bool is_write(const struct helper_call *call, struct write *write)
{
	const struct known *arguments = call->arguments;

	if (call->operation == OPERATION_PERF_OUTPUT)
		*write = (struct write){arguments[3], arguments[4]};
	else if (call->operation == OPERATION_RING_OUTPUT)
		*write = (struct write){arguments[1], arguments[2]};
	else if (call->operation == OPERATION_RING_RESERVE)
		*write = (struct write){.size = arguments[1]};
	else
		return false;
	return true;
}

static bool is_of_a_map(const struct scriptlet_object *object, u32 type)
{
	vector_each(map, &object->maps)
		if (type == as_struct(object->btf, map->key_type) ||
		    type == as_struct(object->btf, map->value_type))
			return true;
	return false;
}

static bool is_inside(const struct btf *btf, u32 type, u32 outer)
{
	const struct btf_type *whole = btf__type_by_id(btf, outer);

	for (u32 i = 0; i < btf_vlen(whole); i++)
		if (as_struct(btf, btf_members(whole)[i].type) == type)
			return true;
	return false;
}

/* The struct that a global is or points to, or 0. */
static u32 struct_of_global(const struct scriptlet_object *object,
			    const struct object_symbol *symbol)
{
	const struct btf *btf = object->btf;

	if (symbol->type != STT_OBJECT || !symbol->section || text_after(symbol->name, "__") ||
	    text_ends_with(symbol->section->name, "maps"))
		return 0;

	int id = btf__resolve_type(btf, object_variable_type(object, symbol->name));
	const struct btf_type *type = btf__type_by_id(btf, MAX(id, 0));

	return as_struct(btf, btf_is_ptr(type) ? type->type : (u32)MAX(id, 0));
}

/* A map's type can be the record's too, but that is known only if every struct is described. */
static u32 only_struct_of_size(const struct scriptlet_object *object, s64 size, bool of_maps_too)
{
	const struct btf *btf = object->btf;
	u32 found = 0;

	vector_each(symbol, &object->image.symbols) {
		u32 type = struct_of_global(object, symbol);

		if (!type || type == found || btf__resolve_size(btf, type) != size ||
		    (found && is_inside(btf, type, found)))
			continue;
		if (is_of_a_map(object, type) &&
		    !(of_maps_too && text_after(symbol->name, DESCRIBED_PREFIX)))
			continue;
		if (found && !is_inside(btf, found, type))
			return 0;
		found = type;
	}
	return found;
}

static const struct object_map *source_of(const struct scriptlet_object *object,
					  const struct write *write)
{
	return write->data.kind == KNOWN_VALUE && (u64)write->data.value < object->maps.count
		       ? &object->maps.items[write->data.value]
		       : NULL;
}

/* A record that is built in a map has its type. Any other is told by its size. */
u32 object_record_type(const struct scriptlet_object *object, const struct object_map *buffer)
{
	struct write write;
	u32 type = 0;
	s64 size = 0;

	vector_each(call, &object->calls) {
		if (!object->btf || !is_write(call, &write) ||
		    !call_may_use(call, buffer->type, buffer - object->maps.items))
			continue;

		const struct object_map *source = source_of(object, &write);
		u32 own = source ? as_struct(object->btf, source->value_type) : 0;
		bool has_size = write.size.kind == KNOWN_NUMBER;

		if ((!own && !has_size) || (own && type && own != type) ||
		    (has_size && size && write.size.value != size))
			return 0;
		type = own ?: type;
		size = has_size ? write.size.value : size;
	}
	if (type && (!size || size == btf__resolve_size(object->btf, type)))
		return type;
	if (!size)
		return 0;
	return only_struct_of_size(object, size, false) ?: only_struct_of_size(object, size, true);
}

bool object_builds_records_in(const struct scriptlet_object *object, const struct object_map *map)
{
	struct write write;

	vector_each(call, &object->calls)
		if (is_write(call, &write) && source_of(object, &write) == map)
			return true;
	return false;
}

/* BTF quotes each line of the source that has code. Whether one matches PATTERN. */
static bool source_has(const struct scriptlet_object *object, const char *pattern)
{
	const char *line;

	for (u32 offset = 0; (line = btf__name_by_offset(object->btf, offset));
	     offset += strlen(line) + 1)
		if (!fnmatch(pattern, line, FNM_EXTMATCH))
			return true;
	return false;
}

static bool swaps_two_bytes(const struct scriptlet_object *object)
{
	vector_each(section, &object->image.sections) {
		struct bpf_insn instruction;

		if (!(section->header.sh_flags & SHF_EXECINSTR) || !section->bytes)
			continue;
		for (size_t at = 0; at + sizeof(instruction) <= section->size;
		     at += sizeof(instruction)) {
			u8 class = BPF_CLASS(section->bytes[at]);

			memcpy(&instruction, section->bytes + at, sizeof(instruction));
			if ((class == BPF_ALU || class == BPF_ALU64) &&
			    BPF_OP(instruction.code) == BPF_END && instruction.imm == 16)
				return true;
		}
	}
	return false;
}

/* Whether a line has FIELD's name and, later on, something that matches PATTERN. */
static bool is_set_from(const struct scriptlet_object *object, const struct field *field,
			const char *pattern)
{
	AUTO_FREE char *line = xasprintf("*[!a-z_]%s[!a-z_]*%s*", field->name, pattern);

	return source_has(object, line);
}

/* It is, if the program takes it as it is from one of the kernel's that is, or turns one round. */
static bool is_big_endian_port(const struct scriptlet_object *object, const struct field *field)
{
	if (field->size != sizeof(u16) || field->element_size ||
	    !text_ends_with(field->name, "port") || strpbrk(field->name, "*?[\\()|"))
		return false;
	if (is_set_from(object, field, SWAP))
		return is_set_from(object, field, "skc_num") &&
		       !is_set_from(object, field, SWAP "*" BIG_ENDIAN_PORT);
	return is_set_from(object, field, BIG_ENDIAN_PORT) &&
	       (!swaps_two_bytes(object) || source_has(object, "*port*" SWAP "*"));
}

/* Inlined, the function for a logarithm may leave only the lines of its search for the top bit. */
static bool takes_logarithms(const struct scriptlet_object *object)
{
	return source_has(object, "*log2*") || source_has(object, "*> 0x[Ff][Ff]) << 3*");
}

static bool is_called(const struct field *field, const char *pattern)
{
	return !fnmatch(pattern, field->name, FNM_EXTMATCH);
}

static const char *meaning_of(const struct scriptlet_object *object, const struct field *field)
{
	static const char address[] = "?(*_)@(@([sdlr]|s_|src_|dst_|ip_|ip)addr|@(src|dst)_ip)*";
	u32 elements = field->element_size ? field->size / field->element_size : 0;

	if (field->kind == FIELD_STRING)
		return is_called(field, "*@(comm|task)*") ? NULL : MEANS_STRINGS;
	if (field->size == sizeof(struct in6_addr) && is_called(field, "*addr*") &&
	    field->element_size != sizeof(u64))
		return MEANS_IPV6;
	if (field->kind != FIELD_INTEGER || field->bit_size)
		return NULL;
	if (field->size == sizeof(struct in_addr) &&
	    (is_called(field, address) ||
	     (is_called(field, "*addr*") && field_means(field, MEANS_BIG_ENDIAN))))
		return MEANS_IPV4;
	if (elements >= SLOTS_MIN && elements <= SLOTS_MAX &&
	    is_called(field, "*@(slot|hist|bucket)*") && takes_logarithms(object))
		return MEANS_LOG2;
	return is_big_endian_port(object, field) ? MEANS_BIG_ENDIAN "16" : NULL;
}

void object_interpret_fields(const struct scriptlet_object *object, struct format *format)
{
	vector_each(field, &format->fields) {
		const char *meaning = meaning_of(object, field);

		if (!meaning)
			continue;
		free(field->c_type);
		field->c_type = xstrdup(meaning);
	}
}
